"""Archives on servers, and live files in segments: the answers must be those of a plain folder."""

import errno
import os
import random
import shutil
import subprocess
import tarfile
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from faults import Allocations, SystemCalls, each_failure, named_as_missing, says_why_it_failed
from made_job import stamp
from tacc_writer import CPU, MEM, T0, Answers, job_records, write

system = pytest.mark.system
SYNC = bytes.fromhex("94ce4a5300f5")
OLD = (T0, T0)  # what has only just changed is not cached


def host_records(jobs, seed, n_samples=7, n_cpus=2):
    """Each job takes `n_samples` minutes, with noise that does not compress."""
    noise, totals = random.Random(seed), [0] * n_cpus

    def lines(_row, _time):
        for cpu in range(n_cpus):
            totals[cpu] += noise.randrange(1000, 6000)
            yield f"cpu {cpu} {totals[cpu]} 0 0 0"
        yield f"mem 0 9000000 {noise.randrange(10**6)} 0 0"

    minutes = [range(n * n_samples, (n + 1) * n_samples) for n in range(len(jobs))]
    return "".join(
        job_records(j, (60 * m for m in ms), lines) for j, ms in zip(jobs, minutes, strict=True)
    )


@pytest.fixture(scope="module")
def make_live(build, tmp_path_factory):
    def make(host, records):
        source = write(tmp_path_factory.mktemp("source"), host, [CPU, MEM], records)
        live = source.with_suffix(".jsl")
        subprocess.run(
            [build / "tests/helper-convert", source, live], check=True, capture_output=True
        )
        return live.read_bytes()

    return make


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, OLD)
    return path


def frame_starts(data):
    return [at for at in range(len(data)) if data.startswith(SYNC, at)] + [len(data)]


def save_segments(folder, data, *spans):
    """A span is from one frame to another, which may be -1 for the end."""
    at = frame_starts(data)
    return [save(folder / f"{T0}.{at[a]}.jsl", data[at[a] : at[b]]) for a, b in spans]


def packed(jobstats, data, tmp_path):
    folder = tmp_path / f"packing-{len(data)}"
    jobstats("pack", save(folder / f"{T0}.jsl", data), "-o", folder / "out")
    [path] = folder.glob("out/*/*.jsp")
    return path.read_bytes()


@pytest.fixture(scope="module")
def live(make_live):
    return make_live("n0", host_records(["1"], 0, n_samples=200))


@pytest.fixture
def whole(jobstats, live, tmp_path):
    """Job 1's values, from the live file in one piece."""
    save(tmp_path / f"whole/n0/{T0}.jsl", live)
    return Answers(jobstats, tmp_path / "whole").rows("1", "cpu", "user")


# ---- Segments ----


def test_segments_are_joined_and_overlaps_count_once(answers, live, whole):
    folder = answers.path / "n0"
    save_segments(folder, live, (0, 9), (9, 40), (20, 30), (35, 120), (120, -1))
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr
    assert answers.run("check") == "1 file with 200 samples: all sound\n"
    (folder / f"{T0}.0.jsl").rename(folder / f"{T0}.jsl")
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr


def test_a_hole_is_reported_and_invents_nothing(answers, live, whole):
    save_segments(answers.path / "n0", live, (0, 20), (30, -1))
    rows, at = answers.rows("1", "cpu", "user", "--align", "none"), frame_starts(live)
    assert {row for row in rows if row[3] is not None} < set(whole) and rows[-1] == whole[-1]
    hole = f"{T0}.*.jsl: byte {at[20]}: a hole: no segment holds the {at[30] - at[20]} bytes"
    assert hole in answers.stderr and hole in answers.run("check", status=1)
    save_segments(answers.path / "n0", live, (20, 30))
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr


def test_segments_are_not_read_where_a_packed_file_covers_them(answers, live, whole, tmp_path):
    [_, last] = save_segments(answers.path / "n0", live, (0, 50), (50, -1))
    path = answers.path / f"n0/{T0}.jsp"
    save(path, packed(answers.jobstats, live[: frame_starts(live)[90]], tmp_path))
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr
    save(path, packed(answers.jobstats, live, tmp_path))
    save(last, bytes(last.stat().st_size))
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr
    assert answers.run("check") == "1 file with 200 samples: all sound\n"


@pytest.mark.parametrize("n_shared", [0, 20])
def test_a_larger_packed_file_of_other_samples_hides_no_segments(
    answers, make_live, live, tmp_path, n_shared
):
    """They are another file's, or go on in another way."""
    shared = host_records(["1"], 0, n_samples=200).split("\n\n")[:n_shared]
    own = job_records("2", [20000, 20060], lambda row, _: [f"cpu 0 {row} 0 0 0"])
    other = make_live("n0", "".join(record + "\n\n" for record in shared) + own)
    save_segments(answers.path / "n0", other, (0, -2), (-2, -1))
    save(answers.path / f"n0/{T0}.jsp", packed(answers.jobstats, live, tmp_path))
    assert sorted(run["job"] for run in answers.objects("list")) == ["1", "2"]


def test_the_index_of_a_large_archive_follows_segments(answers, live, whole, tmp_path):
    for number in range(450):
        write(answers.path, f"m{number % 3}", [CPU], job_records("2", [number], lambda *_: []))
    write(answers.path, "n0", [CPU], job_records("3", [-9000], lambda *_: []))
    n_rows = 0
    for span in [None, (0, 20), (20, 60), (0, 90), (90, -1)]:
        if span:
            save_segments(answers.path / "n0", live, span)
        time.sleep(0.03)  # so that the index trusts the times of files and folders
        for _ in range(2):
            rows = answers.rows("1", "cpu", "user", "--align", "none") if span else []
            answers.run("index")
        assert not span or (n_rows < len(rows) and set(rows) <= set(whole))
        n_rows = len(rows)
    assert rows == whole
    save(answers.path / f"n0/{T0}.jsp", packed(answers.jobstats, live, tmp_path))
    for path in answers.path.glob("n0/*.jsl"):
        path.unlink()
    assert answers.rows("1", "cpu", "user") == whole and not answers.stderr


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_a_failing_call_never_loses_a_segment_silently(answers, live, build, tmp_path, injector):
    save_segments(answers.path / "n0", live, (0, 50), (50, 90), (90, -1))
    command = [
        answers.jobstats.path,
        "series",
        "1",
        "cpu",
        "user",
        "--format=csv",  # short of memory, a text table is only padded otherwise
        "--index=none",
        "-a",
        answers.path,
    ]
    right = answers.jobstats(*command[1:]).stdout
    for point, done in each_failure(injector(build, tmp_path), command, lambda: None, 6):
        if done.returncode:
            assert says_why_it_failed(done), point
        else:
            assert done.stdout == right or named_as_missing(done, answers.path), point


def test_python_reads_on_after_segments_were_packed(binding, answers, live, whole, tmp_path):
    segments = save_segments(answers.path / "n0", live, (0, 50), (50, -1))
    time.sleep(0.03)
    answers.run("index")
    job = binding.open(answers.path).job(1)
    save(answers.path / f"n0/{T0}.jsp", packed(answers.jobstats, live, tmp_path))
    for path in segments:
        path.unlink()
    assert list(job.hosts["n0"].stats["cpu"]["0"][:, 0]) == [v for *_, d, v in whole if d == "0"]


def test_python_finds_the_archive_in_the_config_file(binding, whole, tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text(f"JobID|User|Start|End\n1|ada|{stamp(0)}|{stamp(11940)}\n")
    config = tmp_path / "jobstats.conf"
    config.write_text(f"[archive]\npath = {tmp_path}/whole\naccounting = {tmp_path}/sacct\n")
    monkeypatch.setenv("JOBSTATS_CONFIG", str(config))
    assert binding.open().path == f"{tmp_path}/whole"
    assert [job.id for job in binding.open().jobs(user="ada")] == ["1"]


def test_a_folder_needs_no_network_library(jobstats, whole, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    loaded = jobstats("show", "1", "-a", tmp_path / "whole").stderr
    assert "libjobstats" in loaded and "libcurl" not in loaded and "libcrypto" not in loaded


# ---- Servers ----


@pytest.fixture(scope="module")
def site(jobstats, make_live, tmp_path_factory):
    """Every kind of file, with accounting and a list of hosts beside archive/."""
    root, scratch = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("scratch")
    archive = root / "archive"
    records = [host_records(["1", "2"], seed) for seed in range(5)]
    write(archive, "n0", [CPU, MEM], records[0], name=f"{T0}.gz")
    save(archive / f"n1/{T0}.jsl", make_live("n1", records[1]))
    save(archive / f"n2/{T0}.jsp", packed(jobstats, make_live("n2", records[2]), scratch))
    save_segments(archive / "n3", make_live("n3", records[3]), (0, 8), (6, 12), (12, -1))
    with tarfile.open(root / "day.tar.gz", "w:gz") as tar:
        tar.add(write(scratch, "n4", [CPU, MEM], records[4]), f"n4/{T0}")
    save(archive / f"n1/{T0 + 9000}", b"damaged")
    rows = [f"{job}|ada|{stamp(420 * job - 420)}|{stamp(420 * job - 60)}\n" for job in (1, 2, 3)]
    save(root / "accounting/november", ("JobID|User|Start|End\n" + "".join(rows)).encode())
    save(root / "2023/11/14/hostlist.3", b"n7\nn8\n")
    for path in root.rglob("*"):
        os.utime(path, OLD)
    return root


def upload(request, kind, folder):
    server = request.getfixturevalue("minio" if kind == "s3" else "nginx")
    return server.upload(folder, server.place() if kind == "s3" else server.place(kind))


QUESTIONS = [
    "show 1 --format json",
    "show 2",
    "show 3 --format json",
    "series 2 cpu user --format csv --index none",
    "list --format json",
    "audit --format json",
    "usage --format csv",
    "plot 1 cpu user",
    "schema 1",
    "top --format csv",
    "check",
    "export 1 -o OUT.json",
    "report 2 -o OUT.html",
]


def ask_all(jobstats, location, folder):
    """All that the commands print and write, with the archive's name taken out."""
    folder.mkdir()
    answers = []
    for question in QUESTIONS:
        done = jobstats(*question.split(), "-a", location, status=None, cwd=folder)
        answers += [question, str(done.returncode), done.stdout, done.stderr]
    answers += [path.read_text() for path in sorted(folder.iterdir())]
    return [text.replace(str(location), "ARCHIVE") for text in answers]


@system
@pytest.mark.parametrize("kind", ["s3", "index", "webdav", "rangeless"])
def test_every_command_answers_as_from_a_folder(request, jobstats, site, tmp_path, kind):
    url, expected = upload(request, kind, site), ask_all(jobstats, site, tmp_path / "folder")
    assert expected[1::4][: len(QUESTIONS)] == ["1" if q == "check" else "0" for q in QUESTIONS]
    assert '"hosts":["n0","n1","n2","n3","n4"]' in expected[2].replace(" ", "")
    assert "n7,n8" in expected[10] and '"ada"' in expected[2]
    assert ask_all(jobstats, url, tmp_path / "url") == expected
    assert jobstats("index", "-a", url).stdout.startswith(f"{url}/.jobstats/index: ")
    assert "14 samples" in jobstats("check", f"{url}/archive/n2/{T0}.jsp").stdout
    for accounting in [url, f"{url}/accounting", f"{url}/accounting/november"]:
        listed = jobstats("list", "-a", f"{url}/archive", "--accounting", accounting).stdout
        assert listed.count("ada") == 3
    assert f"{url}/typo" in jobstats("list", "-a", f"{url}/typo", status=1).stderr


@system
def test_pack_and_summarize_take_a_url(jobstats, site, minio, tmp_path):
    url = minio.upload(site, minio.place())
    jobstats("pack", url, "-o", tmp_path / "out", status=None)
    rows = Answers(jobstats, site).rows("1", "cpu", "user")
    assert Answers(jobstats, tmp_path / "out").rows("1", "cpu", "user") == rows
    jobstats("summarize", "-a", url, "--since", stamp(0))
    assert any(name.startswith("archive/_summaries/") for name in minio.names(url))
    assert Answers(jobstats, url).rows("1", "cpu", "user") == rows


@system
def test_over_a_thousand_objects(request, jobstats, tmp_path):
    folder = tmp_path / "archive"
    for host in range(35):
        for day in range(30):
            times = [day * 86400, day * 86400 + 600]
            records = job_records(
                str(day + 1), times, lambda row, _, n=host: [f"cpu 0 {row * n} 0 0 0"]
            )
            write(folder, f"n{host}", [CPU], records)
    expected = Answers(jobstats, folder).objects("list")
    assert [len(run["hosts"]) for run in expected] == [35] * 30
    for kind in ["s3", "index", "webdav"]:
        assert Answers(jobstats, upload(request, kind, folder)).objects("list") == expected


@system
def test_python_takes_a_url_even_after_a_fork(binding, site, nginx, proxy):
    url = nginx.upload(site, nginx.place("basic"))
    login = f"//{nginx.user}:{urllib.parse.quote(nginx.password, safe='')}@"
    archive = binding.open(url.replace("//", login))
    assert archive.path == url and url in repr(archive)

    def values(archive):
        return [host.stats["cpu"]["0"].tolist() for host in archive.job(2).hosts.values()]

    expected = values(binding.open(site))
    assert values(archive) == expected
    if (child := os.fork()) == 0:
        try:
            os._exit(values(archive) != expected)
        finally:
            os._exit(2)
    assert values(archive) == expected and os.waitpid(child, 0)[1] == 0
    with pytest.raises(binding.Error, match="HTTP 401") as failure:
        binding.open(url)
    assert failure.value.errno == errno.EREMOTEIO and not isinstance(failure.value, KeyError)


@system
def test_an_untrusted_certificate_is_refused(jobstats, site, nginx, monkeypatch):
    url = nginx.upload(site, nginx.place())
    monkeypatch.delenv("JOBSTATS_STORE_CA_FILE")
    done = jobstats("show", "1", "-a", url, status=1)
    assert "certificate is not trusted" in done.stderr and not done.stdout


@system
def test_no_secret_is_printed_or_stored(jobstats, site, nginx, minio, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBSTATS_HTTP_TOKEN", nginx.token)
    password = urllib.parse.quote(nginx.password, safe="")
    texts = []
    for number, url in enumerate(
        [
            nginx.upload(site, nginx.place("bearer")),
            nginx.upload(site, nginx.place("basic")).replace("//", f"//{nginx.user}:{password}@"),
            nginx.upload(site, nginx.place("signed")) + f"?sig={nginx.token}",
            minio.upload(site, minio.place()),
        ]
    ):
        folder = tmp_path / str(number)
        folder.mkdir()
        more = [
            "index",
            "export 1 -o OUT.pickle",
            "export 1 -o OUT.sqlite",
            "report -o OUT",
            "show 9",
        ]
        for question in ["show 1", "check", "report 2 -o OUT.html", *more]:
            status = int(question in ["check", "show 9"])
            done = jobstats(*question.split(), "-a", url, status=status, cwd=folder)
            texts += [done.stdout, done.stderr]
        texts.append(jobstats("list", "-a", url.replace("0123", "01230") + "x", status=1).stderr)
    files = [*tmp_path.rglob("*"), *Path(os.environ["XDG_CACHE_HOME"]).rglob("*")]
    texts += [path.read_text("latin-1") for path in files if path.is_file()]
    secrets = [nginx.token, nginx.password, password, minio.secret]
    assert not [text for text in texts for secret in secrets if secret[:-6] in text]


@pytest.fixture
def served(jobstats, nginx, proxy, monkeypatch):
    """An empty archive behind a proxy, which is `relay`; `folder` holds its files."""
    monkeypatch.setenv("JOBSTATS_STORE_RETRIES", "0")
    url, relay = nginx.place("webdav"), proxy(nginx)
    made = Answers(jobstats, relay.url(url))
    made.relay, made.folder = relay, nginx.path(url)
    return made


def take_fetched(relay):
    fetched, relay.log = (
        [e for e in relay.log if e.method == "GET" and "/.jobstats/" not in e.path],
        [],
    )
    return fetched


@system
@pytest.mark.parametrize("question", ["show 3", "audit --index none"])
def test_any_request_that_fails_fails_the_command(served, site, question, monkeypatch):
    shutil.copytree(site, served.folder, dirs_exist_ok=True)
    monkeypatch.setenv("JOBSTATS_STORE_CACHE_SIZE", "0")
    words = question.split()
    expected = served.run(*words)
    paths = {exchange.path for exchange in served.relay.log if exchange.status != 404}
    assert len(paths) > 15
    for number, path in enumerate(sorted(paths)):
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "jobstats"), ignore_errors=True)
        fault = [500, 403, "cut"][number % 3]
        served.relay.fault = lambda e, path=path, fault=fault: fault if e.path == path else None
        served.run(*words, status=1)
        assert served.path in served.stderr
    served.relay.fault = lambda _: None
    assert served.run(*words) == expected


@system
def test_a_failure_after_the_index_has_the_job_still_fails(served, site, monkeypatch):
    shutil.copytree(site, served.folder, dirs_exist_ok=True)
    monkeypatch.setenv("JOBSTATS_STORE_CACHE_SIZE", "0")
    served.run("list")
    for name in [".gz", ".jsp", "0.jsl"]:
        served.relay.fault = lambda e, name=name: 403 if e.path.endswith(name) else None
        for question in [
            "show 1",
            "list --where cpi>0",
            "list --sort cpu_usage",
            "audit",
            "usage",
        ]:
            assert "n0" not in served.run(*question.split(), status=1)
            assert "HTTP 403" in served.stderr


@system
@pytest.mark.parametrize("change", ["packed", "merged", "live file packed", "live file grown"])
def test_files_may_change_between_listing_and_reading(served, live, whole, tmp_path, change):
    folder, at = served.folder / "n0", frame_starts(live)
    if change.startswith("live"):
        old = [save(folder / f"{T0}.jsl", live[: at[50]])]
    else:
        old = save_segments(folder, live, (0, 50), (50, 90))
    name = {"merged": f"{T0}.0.jsl", "live file grown": f"{T0}.jsl"}.get(change, f"{T0}.jsp")
    new = packed(served.jobstats, live, tmp_path) if name.endswith("p") else live
    lock = ThreadPoolExecutor(1)

    def replace():
        while old:
            old.pop().unlink()
            if not old:
                save(folder / name, new)

    served.relay.fault = lambda e: lock.submit(replace).result() if e.method == "GET" else None
    assert served.rows("1", "cpu", "user") == whole and not served.stderr


@system
def test_the_cache_spares_fetching_until_a_file_changes(served, live, whole, make_live):
    save_segments(served.folder / "n0", live, (0, 50), (50, 90))
    served.rows("1", "cpu", "user")
    assert len(take_fetched(served.relay)) == 2
    [last] = save_segments(served.folder / "n0", live, (90, -1))
    assert served.rows("1", "cpu", "user") == whole
    assert [Path(e.path).name for e in take_fetched(served.relay)] == [last.name]
    assert served.rows("1", "cpu", "user") == whole and not take_fetched(served.relay)

    cache = Path(os.environ["XDG_CACHE_HOME"], "jobstats")
    private = [cache, cache / "objects-1", *cache.glob("objects-1/*")]
    assert not [path for path in private if path.stat().st_mode & 0o077]
    for path in cache.glob("objects-1/*"):
        path.write_bytes(path.read_bytes()[::-1])
    assert served.rows("1", "cpu", "user") == whole and not served.stderr
    assert len(take_fetched(served.relay)) == 3

    last.write_bytes(bytes(last.stat().st_size))
    os.utime(last, (T0 + 1, T0 + 1))
    assert len(served.rows("1", "cpu", "user")) < len(whole) and "checksum" in served.stderr


@system
def test_the_cache_is_bounded_and_keeps_what_was_used_last(served, monkeypatch):
    monkeypatch.setenv("JOBSTATS_STORE_CACHE_SIZE", "64K")
    for job in range(40):
        os.utime(write(served.folder, f"n{job}", [CPU, MEM], host_records([str(job)], job)), OLD)

    def show(job):
        return served.jobstats("show", job, "--format", "json", "-a", served.path).stdout

    def count_entries():
        return len(list(Path(os.environ["XDG_CACHE_HOME"]).glob("jobstats/objects-1/" + "?" * 16)))

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(show, [7] * 4))) == 1
    assert 0 < count_entries() <= 16

    def is_cached(job):
        take_fetched(served.relay)
        assert "7 samples" in served.jobstats("check", f"{served.path}/n{job}/{T0}").stdout
        time.sleep(0.01)  # a tick of the file system's clock
        return not take_fetched(served.relay)

    is_cached(0)
    for job in range(1, 20):
        is_cached(job)
        assert is_cached(0) and count_entries() <= 16
    assert is_cached(19) and not is_cached(1)


@system
def test_one_job_fetches_only_its_own_chunks(served, make_live, tmp_path):
    jobs = [str(job) for job in range(1, 13)]
    data = make_live("n0", host_records(jobs, 0, n_samples=240, n_cpus=64))
    size = len(
        save(served.folder / f"n0/{T0}.jsp", packed(served.jobstats, data, tmp_path)).read_bytes()
    )
    assert served.show("5") == Answers(served.jobstats, served.folder).show("5")
    fetched = take_fetched(served.relay)
    assert sum(exchange.n_answered for exchange in fetched) < size / 4
    assert len(fetched) <= 5
    served.rows("5", "cpu", "user")
    served.rows("9", "mem", "MemUsed")
    assert sum(exchange.n_answered for exchange in take_fetched(served.relay)) < size / 4
