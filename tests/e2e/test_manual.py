"""The man pages, the completions and the generated pages."""

import os
import pty
import re
import select
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
MAN_PAGES = ["jobstats.1", "libjobstats.3", "jobstats.conf.5", "jobstatsd.8", "jobstats-ship.8"]
MAN_PAGES += ["jobstats-serve.8"]


def test_generated_files_are_current(prefix):
    words = [SOURCE / "scripts/generate-manual", "--check", prefix / "bin"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def man(prefix, name):
    done = subprocess.run(
        ["man", "--warnings", "-E", "UTF-8", "-l", prefix / f"share/man/man{name[-1]}" / name],
        env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("name", MAN_PAGES)
def test_man_pages_are_installed_and_clean(prefix, name):
    text = man(prefix, name)
    assert "SEE ALSO" in text and not re.search(r"@\w+@|`|\\f", text)


def test_the_man_pages_leave_nothing_out(prefix, jobstats):
    header = (prefix / "include/jobstats.h").read_text()
    assert set(re.findall(r"js_\w+", header)) <= set(re.findall(r"\w+", man(prefix, MAN_PAGES[1])))
    words = set(re.findall(r"[\w-]+", man(prefix, "jobstats.1")))
    for command in re.findall(r"^  ([a-z]+) ", jobstats("--help").stdout, re.M):
        assert {command, *re.findall(r"--[\w-]+", jobstats(command, "--help").stdout)} <= words


def test_the_sample_config_has_every_key_of_the_code():
    patterns = {
        "daemon/**/*.c": r'source_setting\(source, "(\w+)"',
        "daemon/config/config.c": r'\{"(\w+)", set_\w+\}',
        "ship/config.c": r'\{"(\w+)", set_\w+\}',
        "serve/config.c": r'\{"(\w+)", offsetof',
        "store/settings.c": r'\{"(\w+)", \.',
    }
    sample = (SOURCE / "etc/jobstats.conf.in").read_text()
    for files, pattern in patterns.items():
        keys = {key for path in SOURCE.glob(files) for key in re.findall(pattern, path.read_text())}
        assert keys and keys <= set(re.findall(r"^(?:# )?(\w+) =", sample, re.M))


def test_help_leaves_out_the_options_that_a_command_ignores(jobstats):
    assert "--accounting" in jobstats("list", "--help").stdout
    assert "--accounting" not in jobstats("profile", "--help").stdout


def test_durations_and_sizes_are_spelt_one_way(node, jobstats):
    node("collect", "--interval", "2m")
    assert node.samples()[0].header["interval"] == 120 * 10**9
    jobstats("run", "--interval", "0.5s", "true")
    # The others are read before the one that is wrong.
    words = ["profile", "--after=1m", "--for=0.5s", "--stack-size=8K", "--limit=x", "true"]
    assert "--limit must be" in jobstats(*words, status=2).stderr
    assert "to 62 KiB" in jobstats("profile", "--stack-size=1M", "true", status=2).stderr
    assert "from 1 MiB" in jobstats("sched", "--max-size=2048", "true", status=2).stderr


class Shell:
    """An interactive one, on a terminal."""

    def __init__(self, name, prefix, folder):
        self.terminal, side = pty.openpty()
        self.process = subprocess.Popen(
            {"bash": ["bash", "--norc", "--noprofile", "-i"], "zsh": ["zsh", "-f", "-i"]}[name],
            stdin=side,
            stdout=side,
            stderr=side,
            cwd=folder,
            start_new_session=True,
            env={
                "PATH": f"{prefix}/bin:/usr/bin:/bin",
                "HOME": str(folder),
                "TERM": "xterm",
                "JOBSTATS_CONFIG": "/dev/null",
            },
        )
        os.close(side)
        start = {
            "bash": f"for f in {prefix}/share/bash-completion/completions/*; do . $f; done",
            "zsh": f"fpath=({prefix}/share/zsh/site-functions $fpath); bindkey -e;"
            " autoload compinit; compinit -u -D",
        }
        self.type(f"{start[name]}; PS1=ready$((6*7))\n", rb"ready42")

    def type(self, keys, answer):
        os.write(self.terminal, keys.encode())
        seen, deadline = b"", time.monotonic() + 120
        while not (found := re.search(answer, seen, re.S)):
            assert select.select([self.terminal], [], [], max(0, deadline - time.monotonic()))[0]
            seen += os.read(self.terminal, 65536)
        return found

    def complete(self, line):
        """Presses Tab, and then turns the line into one that prints it."""
        found = self.type(f"{line}\t\x01echo line$((6*7)) \n", rb"line42 ([^\r\n]*).*ready42")
        return found[1].decode().rstrip("/ ")


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shell")
    (folder / "some.conf").touch()
    (folder / "somewhere").mkdir()
    made = Shell(request.param, prefix, folder)
    yield made
    made.process.kill()
    made.process.wait()
    os.close(made.terminal)


@pytest.mark.parametrize(
    "typed, added",
    [
        ("jobstats aud", "it"),
        ("jobstats --form", "at"),
        ("jobstats -a list gpu", "trace"),
        ("jobstats --archive=s3://b/p list --runn", "ing"),
        ("jobstats list --since yes", "terday"),
        ("jobstats series 1 cpu user --align ne", "arest"),
        ("jobstats export 1 --format=sq", "lite"),
        ("jobstats export 1 --type cpu,tmp", "fs"),
        ("jobstats audit --rule idle_g", "pu"),
        ("jobstats plot 1 memory_b", "andwidth"),
        ("jobstats series -a x 1 mem MemU", "sed"),
        ("jobstats show --config some.", "conf"),
        ("jobstats pack x -o some", "where"),
        ("jobstats check some.", "conf"),
        ("jobstats ship st", "atus"),
        ("jobstats run --job 1 -- jobstats-sh", "ip"),
        ("jobstats profile --accou", ""),
        ("jobstatsd --spool x rot", "ate"),
        ("jobstatsd --sources cpu,hw", "_core"),
        ("jobstats-ship status --format j", "son"),
    ],
)
def test_completion(shell, typed, added):
    assert shell.complete(typed).removesuffix("=") == typed + added
