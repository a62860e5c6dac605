"""The tarball and the packages, built and installed as a site would."""

import os
import re
import shutil

import pytest
from conftest import SOURCE, Program

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
PACKAGES = {"jobstats", "jobstats-node", "libjobstats1", "libjobstats-dev", "python3-jobstats"}
PACKAGES |= {"jobstats-serve"}


def run(*command, **options):
    return Program(command[0])(*command[1:], timeout=900, **options).stdout


def test_every_recipe_has_the_version_of_the_programs(jobstats):
    version = jobstats("--version").stdout.split()[1]
    assert f"jobstats ({version})" in (SOURCE / "debian/changelog").read_text().splitlines()[0]
    assert re.search(r"^Version: +(.*)", (SOURCE / "jobstats.spec").read_text(), re.M)[1] == version


@pytest.mark.parametrize("installed", [True, False])
def test_setup_asks_dnf_for_what_is_missing(tmp_path, installed):
    for tool in ("dirname", "sed", "tr", "sort"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    mocks = {
        "id": "echo 0",
        "dnf": 'echo dnf "$@"',
        "rpm": f'[ "$3" != gcc ] || {installed}'.lower(),
    }
    for name, script in mocks.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    said = run(SOURCE / "scripts/setup", env={"PATH": str(tmp_path)})
    assert said == ("" if installed else "setup: installing gcc\ndnf install -y -q gcc\n")


@pytest.mark.system
def test_distcheck_with_a_program_prefix(build):
    """It builds outside the sources, runs make check, installs, and does the main job."""
    flags = "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0"
    assert "main-job: passed" in run("make", "-C", build, f"-j{os.cpu_count()}", "distcheck", flags)
    [tarball] = build.glob("jobstats-*.tar.gz")
    shipped = {name.partition("/")[2] for name in run("tar", "-tf", tarball).splitlines()}
    if (SOURCE / ".git").exists():
        tracked = set(run("git", "-C", SOURCE, "ls-files").splitlines())
        assert tracked - shipped == {".ci/run", ".gitignore"}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    quick = {"DEB_BUILD_OPTIONS": "nocheck noopt noautodbgsym"}
    run(SOURCE / "scripts/build-packages", folder, env=os.environ | quick)
    assert {path.name.split("_")[0] for path in folder.glob("*.deb")} == PACKAGES
    return folder


@pytest.mark.system
@as_root
def test_the_packages_on_a_clean_debian(packages, tmp_path):
    root = tmp_path / "root"
    suite = run("sh", "-c", '. /etc/os-release && echo "$VERSION_CODENAME"').strip()
    keep_lists = ["--skip=cleanup/apt/lists", "--dpkgopt=force-unsafe-io"]
    run("unshare", "-m", "mmdebstrap", "--variant=apt", *keep_lists, suite, root)
    shutil.copytree(packages, root / "packages")
    shutil.copy(SOURCE / "tests/packages/main-job", root)

    def inside(script):
        private = ["unshare", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc"]
        environment = {name: value for name, value in os.environ.items() if "proxy" in name.lower()}
        environment |= {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "DEBIAN_FRONTEND": "noninteractive",
        }
        return run(*private, "chroot", root, "sh", "-ec", script, env=environment)

    def installed():
        return set(
            inside("dpkg-query -W -f '${db:Status-Abbrev}${Package}\n' | sed -n s/^ii.//p").split()
        )

    install = "apt-get install -y -qq --no-install-recommends"
    bare = installed()
    inside(f"{install} /packages/jobstats-node_*.deb; jobstatsd collect; jobstats-ship")
    for_the_node = installed() - bare - {"jobstats-node"}
    assert all(name.startswith("lib") for name in for_the_node), for_the_node
    assert not re.search("sqlite|microhttpd|archive|libdw|python|jobstats", " ".join(for_the_node))
    assert inside("stat -c %a /var/spool/jobstats") == "751\n"
    assert not list(root.glob("etc/systemd/system/*/jobstats*"))

    inside(f"{install} /packages/*.deb")
    assert inside("dpkg -S jobstats-upkeep.timer").startswith("jobstats:")
    assert not list(root.glob("etc/systemd/system/*/jobstats*"))
    assert "passed" in inside("/main-job /usr/bin/jobstats /usr/libexec/jobstats")
    inside("jobstatsd begin 9; sleep 1; jobstatsd end 9")
    python = "import jobstats; print(jobstats.open().job('9').rate('cpu', 'idle').ndim)"
    assert inside(f'python3 -c "{python}"') == "3\n"
    assert "Job 9" in inside("jobstats 9")
    assert "Job 9" in inside(
        "jobstats-serve & until [ -S /run/jobstats-serve.socket ]; do kill -0 $!; sleep 0.1; done;"
        "jobstats 9 -a unix:/run/jobstats-serve.socket; kill $!"
    )

    [library] = root.glob("usr/lib/*/libjobstats.so")
    linking = [library, f"-Wl,-rpath-link,{library.parent}", "-idirafter", root / "usr/include"]
    run("cc", root / "usr/share/jobstats/mean_rate.c", *linking, "-o", root / "mean_rate")
    assert inside("/mean_rate /var/spool/jobstats 9 cpu idle")

    inside(
        "mkdir /etc/slurm; echo Prolog=/usr/libexec/jobstats/slurm-prolog >/etc/slurm/slurm.conf"
    )
    assert "Slurm drains" in inside(f"apt-get purge -y -qq {' '.join(PACKAGES)} 2>&1")
    assert not installed() & PACKAGES and not (root / "etc/jobstats").exists()
    assert list(root.glob("var/spool/jobstats/*/*.js[lp]"))
    shutil.rmtree(root)
