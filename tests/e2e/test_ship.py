"""jobstats-ship, with a folder as the archive. test_ship_servers.py has the network."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from conftest import SOURCE
from sampled_node import eventually, proc_stat
from shipped_spool import answers_of, has_ended, joined, names_in, segments_in

DAY = 86400


def receipts(folder):
    return sorted(file.name[1:].removesuffix(".shipped") for file in folder.glob(".*.shipped"))


def test_with_no_destination_finished_files_are_packed(spool, recording, jobstats):
    spool.complete()
    (spool.folder / "notes.txt").write_text("mine")
    first = spool.folder / f"{recording.starts[0]}.jsl"
    first.chmod(0o604)
    modified = first.stat().st_mtime_ns
    done = jobstats("ship", "--config", spool.config, "--spool", spool.path)
    assert done.stdout.startswith("packed 3 files; sent nothing")
    assert names_in(spool.folder) == [
        *spool.packed_names(),
        f"{max(spool.written)}.jsl",
        "notes.txt",
    ]
    status = first.with_suffix(".jsp").stat()
    assert (status.st_mode & 0o777, status.st_mtime_ns) == (0o604, modified)
    (spool.folder / "notes.txt").unlink()
    assert answers_of(jobstats, spool.path) == recording.answers
    assert not receipts(spool.folder)


def test_the_last_file_is_finished_only_once_its_day_is_over(spool):
    spool.grow(5).ship()
    (file,) = spool.folder.glob("*.jsl")
    os.utime(file, (0, time.time() - 2 * DAY))
    with file.open("ab") as daemon:
        fcntl.flock(daemon, fcntl.LOCK_EX)
        spool.ship()
        assert file.exists()
    spool.ship()
    assert names_in(spool.folder) == names_in(spool.archive / "n01") == [f"{file.stem}.jsp"]


def test_a_growing_file_arrives_in_few_segments_that_the_packed_file_replaces(spool, recording):
    start, there = recording.starts[0], spool.archive / "n01"
    sent, known = 0, {}
    for end in recording.ends[start][:60]:
        spool.grow().ship()
        segments = segments_in(there, start)
        assert joined(segments) == recording.live[start][:end]
        assert sum(map(len, segments.values())) == end
        sent += sum(len(data) for offset, data in segments.items() if known.get(offset) != data)
        known = segments
    assert end < sent <= 3 * end and len(segments) < 45
    assert "sent 0 files and 0 segments" in spool.ship().stdout
    assert all(file.stat().st_mode & 0o777 == 0o640 for file in there.iterdir())
    spool.complete().ship()
    spool.assert_arrived()
    assert receipts(spool.folder) == spool.packed_names()


def test_only_whole_samples_are_sent(spool, recording):
    start = recording.starts[0]
    first, second = recording.ends[start][:2]
    spool.rotate()
    for written, sent in [
        (first - 1, 0),
        (first + 3, first),
        (second - 1, first),
        (second, second),
    ]:
        spool.write_to(written)
        spool.ship()
        assert joined(segments_in(spool.archive / "n01", start)) == recording.live[start][:sent]


def test_a_pass_reads_little_of_a_large_file(spool, recording):
    start = recording.starts[0]
    file = spool.folder / f"{start}.jsl"
    data = recording.live[start] * (10**7 // len(recording.live[start]))
    file.write_bytes(data)
    spool.ship()
    with file.open("ab") as more:
        more.write(recording.live[start][: recording.ends[start][0]])
    # A shell's count includes its children's.
    script = '"$@" >/dev/null && cat /proc/$$/io'
    command = ["sh", "-c", script, "sh", spool.shipper.path, *spool.arguments()]
    counts = dict(
        line.split(": ") for line in subprocess.check_output(command, text=True).splitlines()
    )
    assert int(counts["rchar"]) + int(counts["wchar"]) < len(data) / 10
    assert joined(segments_in(spool.archive / "n01", start)) == file.read_bytes()


@pytest.mark.parametrize("harm", ["flip", "cut", "noise"])
def test_a_damaged_file_is_shipped_as_it_is(spool, recording, harm):
    start = recording.starts[0]
    spool.grow(3).ship()
    spool.complete()
    file = spool.folder / f"{start}.jsl"
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= harm == "flip"
    data = {"flip": data, "cut": data[:-5], "noise": data + b"no frame at all"}[harm]
    file.write_bytes(data)
    assert f"{file}: it is " in spool.ship().stderr
    assert spool.ship().stderr == ""
    spool.ship("--keep=0")
    assert not file.exists() and (spool.archive / "n01" / file.name).read_bytes() == data
    assert names_in(spool.archive / "n01") == [file.name, *spool.packed_names()[1:]]


def test_segments_go_on_past_damage(spool, recording):
    start = recording.starts[0]
    data, ends = recording.live[start], recording.ends[start]
    file = spool.folder / f"{start}.jsl"
    file.write_bytes(data[: ends[3] + 20])
    spool.ship()
    file.write_bytes(data[: ends[3] + 20] + data[: ends[1]])
    spool.ship()
    assert joined(segments_in(spool.archive / "n01", start)) == file.read_bytes()


def test_files_stay_for_as_long_as_keep_says(spool, node):
    spool.complete().ship()
    for keep, days, left in [("7d", 6, 3), ("forever", 4000, 3), ("7d", 8, 0)]:
        later = node.shimmed(SHIM_CLOCK=days * DAY)
        spool.ship(f"--keep={keep}", env=later)
        assert len(list(spool.folder.glob("*.jsp"))) == len(receipts(spool.folder)) == left
    spool.assert_arrived()


def test_a_file_is_compared_once_more_before_it_leaves_the_node(spool):
    spool.complete().ship()
    first, second, _ = (spool.archive / "n01" / name for name in spool.packed_names())
    first.unlink()
    data = bytearray(second.read_bytes())
    data[len(data) // 2] ^= 1
    second.write_bytes(data)
    assert "sent 2 files" in spool.ship("--keep=0").stdout
    spool.assert_arrived()


def test_nothing_is_deleted_without_an_archive(spool):
    spool.complete()
    for to, cause in [
        (spool.path, "is the spool itself"),
        (spool.config, "is not a folder"),
        (spool.archive / "unmounted", "No such file"),
    ]:
        spool.to = to
        assert cause in spool.ship("--keep=0", "--scheduled", status=1).stderr
        assert names_in(spool.folder)[:3] == spool.packed_names() and not receipts(spool.folder)
        assert cause in spool.status()["last_error"]


@pytest.mark.parametrize("keep", ["0", "7d"])
@pytest.mark.parametrize("to", ["archive", "archive/inside", "link/inside"])
def test_a_missing_mount_is_not_taken_for_the_archive(spool, tmp_path, to, keep):
    mount, spool.to = spool.archive, tmp_path / to
    (tmp_path / "link").symlink_to(mount)
    spool.rotate()
    spool.rotate()
    spool.ship(f"--keep={keep}")
    mount.rename(tmp_path / "unmounted")
    mount.mkdir()
    spool.complete()
    for how in [[], ["--scheduled"], []]:
        assert "mounted?" in spool.ship("--keep=0", *how, status=1).stderr
        assert not os.listdir(mount)
    assert set(spool.packed_names()[keep == "0" :]) <= set(names_in(spool.folder))
    (tmp_path / "unmounted").rename(mount)
    assert "sent 2 files" in spool.ship().stdout
    spool.assert_arrived(names_in(spool.to / "n01"))


def test_a_state_from_an_earlier_release_shows_a_missing_mount_too(spool):
    spool.complete().ship()
    state = json.loads((spool.folder / ".ship-state").read_text())
    del state["sent_to"]
    (spool.folder / ".ship-state").write_text(json.dumps(state))
    shutil.rmtree(spool.archive)
    assert "mounted?" in spool.ship("--keep=0", status=1).stderr
    assert not spool.archive.exists() and len(receipts(spool.folder)) == 3


@pytest.mark.parametrize("state", [None, b"{", b'{"jobstats_ship_state": 2}'])
def test_lost_state_is_found_again_from_the_archive(spool, recording, state):
    spool.rotate()
    spool.rotate()
    for _ in range(3):
        spool.grow(2).ship()
    spool.lose_state()
    if state:
        (spool.folder / ".ship-state").write_bytes(state)
    done = spool.grow().ship()
    assert "sent 0 files and 1 segment" in done.stdout
    assert ("version 2, but" in done.stderr) == (len(state or b"") > 1)
    assert len(segments_in(spool.archive / "n01", recording.starts[1])) == 4
    spool.complete().shipper("--config", spool.config, "--spool", spool.path)
    spool.lose_state()
    spool.ship()
    spool.assert_arrived()


def test_a_state_of_version_1_is_read(spool):
    sample = json.loads((SOURCE / "tests/formats/ship-state-1.json").read_text())
    shutil.copy(SOURCE / "tests/formats/ship-state-1.json", spool.folder / ".ship-state")
    (spool.folder / "1700000000.jsp").write_bytes(bytes(sample["files"][0]["size"]))
    os.utime(spool.folder / "1700000000.jsp", ns=(0, sample["files"][0]["modified"]))
    (spool.folder / "1700086400.jsl").write_bytes(bytes(sample["files"][1]["sent"] + 100))
    spool.to = sample["destination"]
    status = spool.status(status=None)
    assert (status["waiting_files"], status["waiting_bytes"]) == (1, 100)
    assert status["last_success"] == sample["last_success"] > 0


@pytest.mark.parametrize("change", ["another", "emptied"])
def test_a_new_or_emptied_archive_gets_everything(spool, recording, change):
    spool.rotate()
    spool.rotate()
    spool.grow(4).ship()
    shutil.rmtree(spool.archive)
    if change == "another":
        spool.to = spool.archive = spool.archive.with_name("another")
        spool.ship("--scheduled", status=1)
        assert not receipts(spool.folder)
    else:
        assert f"make the folder {spool.archive}/n01" in spool.ship(status=1).stderr
        (spool.archive / "n01").mkdir(parents=True)
    spool.grow().ship()
    start = recording.starts[1]
    assert names_in(spool.archive / "n01") == [spool.packed_names()[0], f"{start}.0.jsl"]
    assert len(joined(segments_in(spool.archive / "n01", start))) == spool.written[start]


@pytest.mark.parametrize("finished", [False, True])
def test_a_reinstalled_node_overwrites_nothing_of_its_former_self(spool, recording, finished):
    start, there = recording.starts[0], spool.archive / "n01"
    spool.grow(5)
    if finished:
        spool.rotate()
    spool.ship()
    former = {file: file.read_bytes() for file in there.iterdir()}

    shutil.rmtree(spool.folder)
    spool.folder.mkdir()
    other = recording.starts[2]
    (spool.folder / f"{start}.jsl").write_bytes(recording.live[other])
    assert f"ours is named {start + 1}" in spool.ship().stderr
    assert joined(segments_in(there, start + 1)) == recording.live[other]
    spool.lose_state()
    (spool.folder / f"{start + 9}.jsl").touch()
    spool.ship("--keep=0")
    former[there / f"{start + 1}.jsp"] = recording.packed[other]
    assert {file: file.read_bytes() for file in there.iterdir()} == former


def test_segments_with_more_than_the_file_are_left(spool, recording):
    start, there = recording.starts[0], spool.archive / "n01"
    spool.grow(5).ship()
    spool.grow(5).ship()
    os.truncate(spool.folder / f"{start}.jsl", recording.ends[start][6])
    (spool.folder / f"{start + 9}.jsl").touch()
    spool.ship("--keep=0")
    assert joined(segments_in(there, start)) == recording.live[start][: recording.ends[start][9]]


@pytest.mark.parametrize("tail", [b"", b"damage"])
def test_a_live_file_beside_another_s_packed_file_is_kept_too(spool, recording, tail):
    first, second, _ = recording.starts
    spool.complete()
    (spool.folder / f"{first}.jsp").write_bytes(recording.packed[second])
    (spool.folder / f"{first}.jsl").write_bytes(recording.live[first] + tail)
    spool.ship()
    spool.ship("--keep=0")
    assert len(names_in(spool.archive / "n01")) == 4
    assert answers_of(spool.jobstats, spool.archive) == recording.answers


def test_a_file_that_cannot_be_packed_for_now_is_shipped_all_the_same(spool, recording):
    (spool.complete().folder / ".ship-draft").mkdir()
    spool.ship(status=1)
    assert answers_of(spool.jobstats, spool.archive) == recording.answers
    (spool.folder / ".ship-draft").rmdir()
    spool.ship()
    spool.assert_arrived()


def test_links_in_the_spool_are_not_followed(spool, recording, tmp_path):
    secret = tmp_path / "elsewhere/1.jsl"
    secret.parent.mkdir()
    secret.write_text("secret")
    spool.complete()
    (spool.path / "n02").symlink_to(secret.parent)
    (spool.folder / "1.jsl").symlink_to(secret)
    (spool.folder / ".ship-state").symlink_to(secret)
    os.link(secret, spool.folder / "2.jsl")
    assert "2.jsl: is not a plain file" in spool.ship("--keep=0", status=1).stderr
    assert secret.read_text() == "secret" and names_in(spool.archive) == ["n01"]
    spool.assert_arrived()


def test_one_shipper_at_a_time(spool):
    spool.complete()
    with (spool.path / ".ship-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = [spool.launch("--keep=0") for _ in range(3)]
        time.sleep(0.2)
        assert not names_in(spool.archive) and not list(spool.folder.glob("*.jsp"))
    for shipper in waiting:
        assert (shipper.communicate(timeout=60)[1], shipper.returncode) == (b"", 0)
    spool.assert_arrived()


def test_after_midnight_the_nodes_take_turns_to_pack(spool, recording, node):
    spool.config.write_text("[ship]\nspread = 12h\n")
    spool.to = ""
    midnight = (recording.starts[-1] // DAY + 2) * DAY

    def has_packed(host, hours):
        spool.clear()
        spool.rotate()
        spool.rotate()
        os.utime(min(spool.folder.iterdir()), (0, midnight - 10))
        shift = midnight + hours * 3600 - int(time.time()) + 1
        spool.ship("--scheduled", env=node.shimmed(SHIM_CLOCK=shift, SHIM_HOSTNAME=host))
        return any(spool.folder.glob("*.jsp"))

    hosts = [f"c401-10{number}" for number in range(8)]
    assert not has_packed(hosts[0], 0) and has_packed(hosts[0], 12)
    assert 2 <= sum(has_packed(host, 6) for host in hosts) <= 6


# ---- With the daemon ----


def configure(node, tmp_path, daemon="", ship=""):
    archive = tmp_path / "archive"
    archive.mkdir(exist_ok=True)
    node.config.write_text(
        f"[daemon]\nspool = {node.spool}\n{daemon}\n[ship]\nto = {archive}\nspread = 0\n{ship}\n"
    )
    return archive


@pytest.mark.parametrize("with_daemon", [True, False])
def test_packing_never_takes_a_sample_from_the_sampler(
    node, shipper, jobstats, tmp_path, with_daemon
):
    archive = configure(node, tmp_path, "rotate_size = 4K", "keep = 0")
    if with_daemon:
        node.start(interval=86400)
    node("begin", "1")
    # Its clock is so far ahead that it takes every file for finished.
    script = 'until [ -e "$0" ]; do "$@" || exit; done'
    ahead = node.shimmed(SHIM_CLOCK=3 * DAY)
    shim = [f"{name}={ahead[name]}" for name in ("LD_PRELOAD", "ASAN_OPTIONS", "SHIM_CLOCK")]
    command = ["sh", "-c", script, tmp_path / "stop", "env", *shim, shipper.path]
    with subprocess.Popen([*command, f"--config={node.config}"], stdout=subprocess.DEVNULL) as loop:
        try:
            for number in range(30):
                node("mark", f"mark {number}")
            node("end", "1")
        finally:
            (tmp_path / "stop").touch()
    assert loop.returncode == 0
    shipper("--config", node.config)
    marks = json.loads(jobstats("show", "1", "-a", archive, "--format=json").stdout)["marks"]
    texts = [mark["text"] for mark in marks if mark["kind"] == "text"]
    assert texts == [f"mark {number}" for number in range(30)]


def test_the_cron_line_ships_a_job_as_it_ends(node, jobstats, prefix, tmp_path):
    archive = configure(node, tmp_path, ship="period = 1d")
    node("begin", "1")
    lines = (prefix / "share/jobstats/jobstats.cron").read_text().splitlines()
    (line,) = [line.split(" root ")[1] for line in lines if " root " in line and "-ship" in line]

    def cron():
        environment = {"PATH": "/usr/bin:/bin", "JOBSTATS_CONFIG": node.config}
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, timeout=60)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

    cron()
    with (node.spool / ".ship-watch").open() as lock:
        try:
            cron()
            for job in "123":
                node("begin", job)
                node("end", job)
            eventually(lambda: has_ended(jobstats, archive, "3"))
        finally:
            # A watcher whose lock is gone ends after its next run.
            (node.spool / ".ship-watch").unlink()
            (node.spool / ".ship-now").touch()
            fcntl.flock(lock, fcntl.LOCK_EX)


def test_a_watcher_runs_once_a_period_and_outlasts_failures(spool, recording):
    spool.config.write_text("[ship]\nspread = 0\nperiod = 1s\n")
    spool.archive.rmdir()
    with spool.complete().launch("--watch") as watcher:
        try:
            assert b"No such file" in watcher.stderr.readline()
            assert "already watching" in spool.ship("--watch", status=1).stderr
            spool.archive.mkdir()
            eventually(lambda: receipts(spool.folder) == spool.packed_names())
        finally:
            watcher.terminate()
    assert watcher.returncode == -signal.SIGTERM
    spool.assert_arrived()


def fill(node):
    """Samples until one is refused, and gives the reason."""
    for _ in range(40):
        if (done := node("rotate", status=None)).returncode:
            return done.stderr
    return None


def test_the_cap_takes_shipped_files_and_stops_for_the_rest(node, shipper, tmp_path):
    archive = configure(node, tmp_path, "max_size = 16K")
    node.put("proc/stat", proc_stat(dict.fromkeys(range(30), 1000)))
    node("rotate")
    node("rotate")
    shipper("--config", node.config)
    (shipped,) = node.folder.glob("*.jsp")
    older = node.folder / "1000.jsp"
    older.write_bytes(bytes(5000))
    assert "max_size with files that are not shipped" in fill(node)
    assert older.exists() and not shipped.exists() and not receipts(node.folder)
    assert sum(file.stat().st_size for file in node.folder.glob("[0-9]*")) <= 16384
    before = {file.stem for file in node.files() if file.stat().st_size}

    shipper("--config", node.config)
    assert "were lost" in node.collect().marked("note")[0][1]
    assert before <= {name.split(".")[0] for name in names_in(archive / "n01")}


def test_the_cap_can_be_told_to_delete_and_then_says_so(node, tmp_path):
    configure(node, tmp_path, "max_size = 16K\nwhen_full = delete")
    node.folder.mkdir(parents=True)
    (node.folder / "1000.jsp").write_bytes(bytes(16000))
    node.start()
    node("collect")
    assert "1 files were deleted before they were shipped" in node.collect().marked("note")[0][1]
    assert "never shipped" in node.log.read_text()


def test_under_min_free_only_shipped_files_go(node, shipper, tmp_path):
    configure(node, tmp_path)
    node("rotate")
    node("rotate")
    shipper("--config", node.config)
    node("rotate")
    live = node.files()
    configure(node, tmp_path, "min_free = 900000T")
    assert "under min_free" in node("collect", status=1).stderr
    assert names_in(node.folder) == [file.name for file in live]


# ---- What an admin sees ----


def test_status_and_doctor_say_when_shipping_is_behind(node, jobstats, tmp_path):
    archive = configure(node, tmp_path)
    node.spool.mkdir(exist_ok=True)
    config, later = f"--config={node.config}", node.shimmed(SHIM_CLOCK=1200)

    def diagnosis(**how):
        done = jobstats("doctor", config, "--sources=cpu", "--format=json", status=None, **how)
        (check,) = [
            c for c in map(json.loads, done.stdout.splitlines()) if c["check"] == "shipping"
        ]
        assert done.returncode == 1 or check["verdict"] != "fault"
        return check

    assert "no records yet" in diagnosis()["finding"]
    node("collect")
    assert diagnosis()["verdict"] == "warning"
    assert "BEHIND" in jobstats("ship", "status", config, env=later, status=1).stdout
    jobstats("ship", config)
    assert diagnosis()["verdict"] == "ok"
    assert "waiting       nothing" in jobstats("ship", "status", config, env=later).stdout

    node("collect")
    assert "jobstats-ship.timer" in diagnosis(env=later)["remedy"]
    shutil.rmtree(archive)
    jobstats("ship", "--scheduled", config, status=1)
    check = diagnosis(env=later)
    assert check["verdict"] == "fault" and f"{archive}: No such file" in check["finding"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("keep = 7", "keep: '7' needs a unit"),
        ("keep = soon", "keep: 'soon' is not a time"),
        ("period = 0", "period: '0' is not a time from 1s"),
        ("spread = 2d", "spread: '2d' is not a time from 0"),
        ("to = archive", "to: it is neither a URL nor a path that starts with /"),
        ("too = /a", "too: [ship] has no such key; nearest: to"),
    ],
)
def test_a_bad_config_names_file_line_and_key(spool, line, message):
    spool.config.write_text(f"[ship]\n{line}\n")
    assert f"{spool.config}:2: {message}" in spool.complete().ship(status=1).stderr
    assert f"shipping\tfault\t{spool.config}:2" in spool.ship("doctor", status=1).stdout


@pytest.mark.parametrize(
    "words",
    [
        "--keep=x",
        "https://a:hush@127.0.0.1/",
        "--too=hush",
        "--to=hush:/as/for/rsync",
        "--format=json",
        "status --watch",
    ],
)
def test_wrong_usage(spool, words):
    assert "hush" not in spool.ship(*words.split(), status=2).stderr


def test_an_archive_that_leads_back_to_the_spool_confirms_nothing(spool):
    (spool.archive / "n01").symlink_to(spool.folder)
    assert "is the spool itself" in spool.complete().ship("--keep=0", status=1).stderr
    assert names_in(spool.folder)[:3] == spool.packed_names() and not receipts(spool.folder)


def test_the_further_packed_files_of_a_start_are_shipped(spool, recording, jobstats):
    first = recording.starts[0]
    for suffix, data in zip(["", "-2", "-3"], recording.packed.values(), strict=True):
        (spool.folder / f"{first}{suffix}.jsp").write_bytes(data)
    assert "sent 3 files" in spool.ship("--keep=0").stdout and not names_in(spool.folder)
    assert answers_of(jobstats, spool.archive) == recording.answers


def test_the_folder_above_an_archive_is_no_spool(spool):
    (spool.path / "archive").mkdir()
    spool.complete().folder.rename(spool.path / "archive/n01")
    assert f"--spool {spool.path}/archive" in spool.ship(status=1).stderr
