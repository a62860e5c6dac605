"""jobstatsd on a real PMU driver, in an arm64 guest, against a loop of known length."""

import base64
import io
import json
import shutil
import subprocess
import tarfile

import cross
import live_file
import pytest
from conftest import SOURCE

pytestmark = pytest.mark.system

LOOP = 200_000_000


@pytest.fixture(scope="module")
def initrd(build, tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    root = work / "root"
    for folder in ["bin", "lib", "etc", "proc", "sys", "dev", "tmp", "run"]:
        (root / folder).mkdir(parents=True)
    sources = ["daemon/**/*.c", "record/*.c", "base/*.c"]
    libraries = ["inih", "msgpackc", "deflate", "pcre2-8"]
    cross.compile_program("arm64", build, work / "jobstatsd", sources, libraries)
    shutil.copy(work / "jobstatsd", root / "bin")
    user = SOURCE / "tests/hardware/pmu_user.c"
    cross.run("aarch64-linux-gnu-gcc", "-O1", "-static", "-o", root / "bin/pmu-user", user)
    shutil.copy(cross.sysroot("arm64") / "bin/busybox", root / "bin")
    shutil.copy(cross.libraries("arm64") / "libpfm.so.4", root / "lib")
    for name in ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6"]:
        shutil.copy(f"/usr/aarch64-linux-gnu/lib/{name}", root / "lib")
    shutil.copy(SOURCE / "tests/hardware/guest-init", root / "init")
    (root / "init").chmod(0o755)
    (root / "etc/passwd").write_text("user:x:1000:1000::/:/bin/sh\n")
    (root / "etc/group").write_text("user:x:1000:\n")
    for folder in root.iterdir():
        folder.chmod(0o755)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    cross.run("cpio", "-o", "-Hnewc", "-R0:0", "-O", work / "initrd", cwd=root, input=names)
    return work / "initrd"


def boot(initrd, results, cpu, scenes):
    """With shift=1 an instruction takes two cycles, so swapped columns would show."""
    (kernel,) = cross.sysroot("arm64").glob("boot/vmlinuz-*")
    machine = f"-M virt -cpu {cpu} -smp 2 -m 512 -icount shift=1,sleep=off -nic none -no-reboot"
    output = cross.run(
        *f"qemu-system-aarch64 {machine} -display none -monitor none -serial stdio".split(),
        *("-kernel", kernel, "-initrd", initrd),
        *("-append", f"console=ttyAMA0 loglevel=0 panic=-1 scenes={','.join(scenes)}"),
        stdin=subprocess.DEVNULL,
    )
    assert "END-RESULTS" in output, output
    before, packed = output.split("END-RESULTS")[0].split("BEGIN-RESULTS")
    assert "jobstatsd:" not in before, before
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as archive:
        archive.extractall(results)
    return results


class Scene:
    def __init__(self, folder):
        self.folder = folder
        files = sorted(folder.glob("spool/*/*.jsl"))
        self.samples = [sample for file in files for sample in live_file.read(file)]

    def text(self, name):
        return (self.folder / name).read_text()

    def marked(self, kind, subject):
        return next(s for s in self.samples if subject in [m[0] for m in s.marked(kind)])

    def rise(self, job, key):
        """On CPU 1, where the loop runs."""
        begin, end = (self.marked(kind, job).values["hw_core"]["1"] for kind in ("begin", "end"))
        return end[key] - begin[key]

    def coverage(self, job, key="USER"):
        facts = self.marked("end", job).types["hw_core"].key_facts[key]
        return self.rise(job, facts["running"]) / self.rise(job, facts["enabled"])

    def shown(self, jobstats, job):
        return json.loads(
            jobstats("show", job, "-a", self.folder / "spool", "--format=json").stdout
        )

    def total(self, jobstats, job, key, device="1"):
        """As the reader gives it, from the guest's own file."""
        words = ["series", job, "hw_core", key, f"--device={device}", "--format=csv"]
        return int(jobstats(*words, "-a", self.folder / "spool").stdout.split(",")[-1])

    def count(self, job, key="USER"):
        return self.rise(job, key) / self.coverage(job, key)


@pytest.fixture(scope="module")
def guest(initrd, tmp_path_factory):
    scenes = [
        "plain",
        "multiplexed",
        "bad_event",
        "some_held",
        "all_held",
        "offline",
        "opt_out",
        "no_permission",
    ]
    scenes.append("command")
    results = boot(initrd, tmp_path_factory.mktemp("results"), "neoverse-n1", scenes)
    return {name: Scene(results / name) for name in scenes}


def test_a_loop_of_known_length(guest):
    scene = guest["plain"]
    assert scene.text("log") == ""
    assert scene.coverage("1") == 1
    assert scene.count("1") == pytest.approx(LOOP, rel=0.01)
    assert scene.count("1", "INSTRUCTIONS") == pytest.approx(LOOP, rel=0.06)
    assert scene.count("1", "CYCLES") == pytest.approx(2 * LOOP, rel=0.06)
    last = scene.samples[-1]
    assert last.values["hw_core"]["0"]["USER"] < LOOP / 50
    assert last.types["hw_core"].facts["events"] == "neoverse_n1"
    assert "has no event" in last.types["hw_core"].facts["missing.FLOPS"]


def test_more_events_than_counters_take_turns(guest):
    scene = guest["multiplexed"]
    for n in range(1, 13):
        assert scene.coverage("1", f"COPY_{n}") == pytest.approx(1 / 3, abs=0.03)
        assert scene.count("1", f"COPY_{n}") == pytest.approx(LOOP, rel=0.04)


def test_an_event_that_fails_takes_its_sum_with_it(guest):
    scene = guest["bad_event"]
    table = scene.samples[-1].types["hw_core"]
    assert "BAD is not counted" in scene.text("log")
    assert "NO_SUCH_EVENT" in table.facts["missing.FLOPS"]
    assert "BAD" not in table.keys and "adds" not in table.key_facts["GOOD"]
    for key in "GOOD", "RAW", "KERNELS":
        assert scene.count("1", key) == pytest.approx(LOOP, rel=0.06)


def test_a_group_that_never_runs_is_split_and_later_joined(guest):
    scene = guest["some_held"]
    assert 0.3 < scene.coverage("1") < 0.7
    assert scene.count("1") == pytest.approx(LOOP, rel=0.04)
    assert scene.marked("begin", "both").marked("programmed") == [("hw_core", "")]
    assert scene.coverage("2") == 1
    assert "enabled_1" not in scene.samples[-1].types["hw_core"].keys


def test_with_every_counter_held_nothing_is_claimed(guest):
    scene = guest["all_held"]
    assert scene.coverage("1") == 0
    assert "holds hardware counters of CPU 1" in scene.marked("end", "1").marked("note")[0][1]
    assert scene.count("2") == pytest.approx(LOOP, rel=0.01)


def test_a_cpu_counts_again_after_being_offline(guest):
    scene = guest["offline"]
    assert list(scene.marked("text", "").values["hw_core"]) == ["0"]
    assert scene.marked("end", "1").marked("programmed") == [("hw_core", "1")]
    assert scene.count("2") == pytest.approx(LOOP, rel=0.01)
    # This time no sample saw it offline.
    assert scene.marked("begin", "3").marked("programmed") == [("hw_core", "1")]
    assert scene.count("3") == pytest.approx(LOOP, rel=0.01)


def test_a_job_can_have_the_counters(guest):
    scene = guest["opt_out"]
    assert [int(scene.text(when)) for when in ("before", "during", "marked")] == [0, 100, 100]
    assert scene.coverage("1") == 0
    assert scene.marked("begin", "1").marked("note")[0][0] == "1"
    others = [scene.marked(kind, "1").values["hw_core"]["0"] for kind in ("begin", "end")]
    assert others[1]["running_0"] == others[1]["enabled_0"] > others[0]["enabled_0"]
    assert 0.8 < scene.coverage("2") < 0.95
    assert scene.rise("2", "USER") == pytest.approx(LOOP, rel=0.01)


def test_without_permission_it_says_so_once(guest):
    scene = guest["no_permission"]
    (line,) = scene.text("log").splitlines()
    assert "perf_event_paranoid" in line
    assert "no permission" in scene.samples[-1].types["hw_core"].facts["missing.FLOPS"]
    assert not scene.samples[-1].values["hw_core"]


def test_the_reader_scales_and_sums_what_the_guest_wrote(guest, jobstats):
    scene = guest["multiplexed"]
    weights = sum(range(1, 13))
    assert scene.total(jobstats, "1", "FLOPS") == pytest.approx(weights * LOOP, rel=0.02)
    metrics = scene.shown(jobstats, "1")["metrics"]
    assert metrics["cpi"]["value"] == pytest.approx(2, rel=0.02)
    assert metrics["flops"]["bound"] == "estimate"


def test_the_reader_follows_a_change_of_groups(guest, jobstats):
    assert guest["some_held"].total(jobstats, "both", "USER") == pytest.approx(2 * LOOP, rel=0.04)


@pytest.mark.parametrize("name", ["all_held", "opt_out", "no_permission"])
def test_the_reader_calls_what_was_not_counted_unknown(guest, jobstats, name):
    metrics = guest[name].shown(jobstats, "1")["metrics"]
    assert metrics["cpi"]["value"] is None and metrics["flops"]["value"] is None


def test_a_user_counts_a_command_and_its_children(guest, jobstats):
    scene = guest["command"]
    assert scene.total(jobstats, "1", "INSTRUCTIONS", "command") == pytest.approx(LOOP, rel=0.03)
    assert scene.samples[-1].types["hw_core"].key_facts["CYCLES"]["event"] == "CPU_CYCLES:u"


def test_without_a_pmu_it_counts_software_events(initrd, tmp_path):
    scene = Scene(boot(initrd, tmp_path, "neoverse-n1,pmu=off", ["plain"]) / "plain")
    (line,) = scene.text("log").splitlines()
    assert "no PMU" in line
    assert "no PMU" in scene.samples[-1].types["hw_core"].facts["missing.FLOPS"]
    assert scene.count("1", "CPU_CLOCK") == pytest.approx(2 * LOOP, rel=0.06)
    assert scene.count("1", "PAGE_FAULTS") > 0
