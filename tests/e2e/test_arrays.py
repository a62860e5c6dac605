"""array:ID: all the tasks of an array, and advice that is safe for each of them."""

import csv
import io
import pickle
import re
import subprocess

import pytest
from faults import STRACE
from made_job import GIB, Host, clock
from tacc_writer import T0, Answers, write

DAY = 86400
COLUMNS = "JobID|JobIDRaw|User|Account|Cluster|JobName|State|Submit|Start|End|Elapsed|Timelimit"
COLUMNS += "|NNodes|NCPUS|ReqMem|NodeList"


class Site(Answers):
    """Each task has a node of its own, and asks for 4 CPUs, 40 GiB and 10 hours."""

    def __init__(self, jobstats, folder):
        super().__init__(jobstats, folder / "site")
        (self.path / "archive").mkdir(parents=True)
        self.config = folder / "jobstats.conf"
        self.config.write_text("")
        self.accounting = self.path / "accounting/sacct.txt"
        self.accounting.parent.mkdir()
        self.accounting.write_text(COLUMNS + "\n")
        self.n_runs = 0

    def run(self, *args, **options):
        return super().run(*args, "--config", self.config, **options)

    def add(self, job, gib=2, seconds=3600, start=0, usage=(1, 1, 1, 1), sampled=True, **cells):
        self.n_runs += 1
        host, end = f"n{self.n_runs}", start + seconds
        row = dict.fromkeys(COLUMNS.split("|"))
        row |= {"JobID": job, "JobIDRaw": 1000 + self.n_runs, "User": "ada", "Account": "bio"}
        row |= {"Cluster": "east", "JobName": "sweep", "State": "COMPLETED", "Submit": T0 + start}
        row |= {"Start": T0 + start, "End": T0 + end, "Elapsed": clock(seconds), "NNodes": 1}
        row |= {"Timelimit": "10:00:00", "NCPUS": 4, "ReqMem": "40G", "NodeList": host, **cells}
        with self.accounting.open("a") as file:
            file.write("|".join(map(str, row.values())) + "\n")
        if sampled:
            made = Host(usage, memory=int(gib * GIB))
            records = made.records([*range(start, end, 300), end], str(row["JobIDRaw"]))
            write(self.path / "archive", host, made.schemas.values(), records)

    def add_unstarted(self, job, state="PENDING", **cells):
        end = "Unknown" if state == "PENDING" else T0 + 60
        cells |= {"Start": "None", "End": end, "Elapsed": "00:00:00", "NodeList": "None assigned"}
        self.add(job, sampled=False, State=state, JobIDRaw=job.split("_")[0], **cells)

    def add_plain(self, count=5, array=9, **options):
        for index in range(1, count + 1):
            self.add(f"{array}_{index}", **options)

    def set_rules(self, text):
        rules = self.config.parent / "schemas/rules/site.ini"
        rules.parent.mkdir(parents=True)
        rules.write_text(text)

    def findings(self, name="array:9"):
        return {finding["rule"]: finding for finding in self.show(name)["findings"]}

    def options(self):
        return sorted(" ".join(one["sbatch"] for one in self.findings().values()).split())


@pytest.fixture
def site(jobstats, tmp_path):
    return Site(jobstats, tmp_path)


@pytest.fixture
def uneven(site):
    """Task 3 is large, and task 5, which has the array's own id, is small."""
    for index, gib in enumerate([2, 3, 20, 4, 1], 1):
        site.add(f"9_{index}", gib, 600 * (4 + index), **({"JobIDRaw": 9} if index == 5 else {}))
    site.add("90_1", 39)
    return site


def test_it_gives_the_spread_and_advice_for_the_largest_task(uneven):
    shown = uneven.show("array:9")
    assert (shown["job"], shown["subject"], shown["tasks"]) == ("array:9", "array", 5)
    peak, elapsed = shown["metrics"]["memory_peak"], shown["spread"]["elapsed"]
    assert [peak[name] / GIB for name in ("min", "median", "max", "value")] == [1, 3, 20, 20]
    assert [elapsed[name] for name in ("min", "median", "max")] == [3000, 4200, 5400]
    assert all({"min", "median", "max"} <= one.keys() for one in shown["metrics"].values())
    assert shown["metrics"]["flops"]["median"] is None
    assert [(one["job"], one["measure"]) for one in shown["outlying_tasks"]] == [
        ("9_3", "memory_peak")
    ]
    first = shown["findings"][0]
    assert first["rule"] == "large_task" and "9_3 used 20" in first["message"]
    assert "--array=3 --mem=24G" in first["advice"] and "5000M" in first["advice"]
    assert uneven.options() == ["--mem=24G", "--time=1:50:00"]

    text = uneven.run("show", "array:9")
    assert re.findall("^#SBATCH (.*)", text, re.M) == ["--mem=24G", "--time=1:50:00"]
    rows = csv.DictReader(io.StringIO(uneven.run("show", "array:9", "--format=csv")))
    values = {row["metric"]: row["value"] for row in rows}
    assert (values["tasks"], values["elapsed.max"]) == ("5", "5400")
    assert "--mem=24G" in uneven.run("report", "array:9", "-o", "-")


def test_an_array_that_follows_the_advice_gets_it_no_more(site):
    site.add_plain(gib=20, seconds=5400, ReqMem="24G", Timelimit="1:50:00")
    assert site.findings() == {}


def test_usage_is_weighted_by_what_each_task_held(site):
    site.add("9_1", seconds=3000)
    site.add("9_2", seconds=9000, usage=(0.2,) * 4)
    assert site.show("array:9")["metrics"]["cpu_usage"]["value"] == pytest.approx(0.4)
    found = site.findings()["low_cpu"]
    assert "1 of 2 tasks, 9_2" in found["message"] and "fewer cores" not in found["advice"]


def test_advice_that_every_task_gets_is_made_to_fit_the_largest(site):
    for index, gib in enumerate([9, 10, 8], 1):
        site.add(f"9_{index}", gib, usage=(1, 0, 0, 0))
    site.set_rules("[rule serial]\nadvice = Use {sbatch}--ntasks=1 --mem={memory_peak:mem}.\n")
    assert "--mem" not in site.findings("9_3")["serial"]["advice"]
    assert site.findings()["serial"]["advice"] == "Use --ntasks=1 --mem=12G."


def test_one_task_points_to_its_array_and_gives_no_request_of_its_own(uneven, binding):
    shown = uneven.show("9")
    assert shown["findings"] and "--mem" not in str(shown["findings"])
    assert binding.open(uneven.path, config=uneven.config).job("9").findings == shown["findings"]
    assert (shown["job"], shown["array"]) == ("9_5", "9") and "tasks" not in shown
    assert "min" not in shown["metrics"]["memory_peak"]
    text = uneven.run("show", "9")
    assert "5 tasks: 5 completed" in text and set(re.findall(r"--mem=(\w+)", text)) == {"24G"}
    text = uneven.run("show", "9_1")
    assert "array:9" in text and "excess_memory" in text and "--mem" not in text


def test_python_gives_the_same(uneven, binding):
    shown = uneven.show("array:9")
    archive = binding.open(uneven.path, config=uneven.config)
    array = archive.job("array:9")
    for job in array, pickle.loads(pickle.dumps(array)):
        for name in "tasks", "task_counts", "failed_tasks", "outlying_tasks", "findings":
            assert getattr(job, name) == shown[name], name
        assert job.spread == {name: pytest.approx(one) for name, one in shown["spread"].items()}
        assert job.metrics["memory_peak"].median == 3 * GIB
        assert "array:9" in repr(job) and "array:9" in job._repr_html_()
    assert [job.acct["array"] for job in archive.jobs(array=9)] == ["9"] * 5
    assert archive.job("9").tasks is None
    with pytest.raises(binding.Error, match="such as 9_1"):
        array.history("cpu_usage")


DOUBTS = {
    "unsampled": {"sampled": False},
    "running": {"State": "RUNNING", "End": "Unknown"},
    "out of memory": {"State": "OUT_OF_MEMORY"},
    "timeout": {"State": "TIMEOUT"},
    "failed": {"State": "FAILED"},
    "requeued": {"State": "REQUEUED"},
    "pending": None,
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_there_is_no_number_if_one_task_is_in_doubt(uneven, doubt):
    if DOUBTS[doubt]:
        uneven.add("9_6", **DOUBTS[doubt])
    else:
        uneven.add_unstarted("9_[6]", Submit="")
    shown = uneven.show("array:9")
    assert shown["tasks"] == 6 and shown["findings"]
    assert not any(re.search("--(mem|time)=", one["advice"]) for one in shown["findings"])
    assert uneven.options() == []
    failed = ["9_6"] if doubt in ("out of memory", "timeout", "failed") else []
    assert [task["job"] for task in shown["failed_tasks"]] == failed


def test_ranges_count_each_task_once(site):
    site.add_unstarted("9_[1-20%1]")
    site.add_unstarted("9_[3-20%1]")
    site.add_unstarted("9_[10-20:2,19]", "CANCELLED")
    site.add_plain(2)
    counts = site.show("array:9")["task_counts"]
    assert (counts["completed"], counts["pending"], counts["cancelled"]) == (2, 11, 7)


def test_a_requeued_task_counts_once_with_all_its_time(site):
    site.add_plain(3)
    site.add("9_4", gib=3, State="PREEMPTED", JobIDRaw=77)
    site.add("9_4", start=DAY, Submit=T0 + 3600, JobIDRaw=77)
    shown = site.show("array:9")
    assert (shown["tasks"], shown["runs"], shown["task_counts"]["requeued"]) == (4, 1, 1)
    assert site.options() == ["--mem=3700M", "--time=2:25:00"]


@pytest.mark.parametrize("other", [{"start": 9 * DAY}, {"Cluster": "west", "start": 600}])
def test_arrays_that_share_an_id_stay_apart(site, other):
    site.add_plain(3)
    site.add_plain(4, gib=30, **other)
    old, new = site.show("array:9@1"), site.show("array:9")
    assert [(one["run"], one["runs"], one["tasks"]) for one in (old, new)] == [(1, 2, 3), (2, 2, 4)]
    assert old["metrics"]["memory_peak"]["max"] == 2 * GIB
    if "Cluster" in other:
        assert site.objects("show", "array:9", "-M", "east")[0]["tasks"] == 3


def test_many_brief_tasks_should_be_bundled(site):
    site.add_plain(50, seconds=20, sampled=False)
    site.add_plain(50, array=10, seconds=900, sampled=False)
    site.add_plain(5, array=11, seconds=20, sampled=False)
    assert [list(site.findings(f"array:{n}")) for n in (9, 10, 11)] == [["short_tasks"], [], []]
    assert "array:9" in site.run("audit", "--rule", "short_tasks")
    site.set_rules("[figure short_task_time]\nformula = 1000\n")
    assert "short_tasks" in site.findings("array:10")


def test_a_sites_rule_for_jobs_judges_the_tasks_and_not_the_array(site):
    site.add_plain()
    site.set_rules("[rule sparse]\nwhen = samples < 3\nmessage = Few samples.\n")
    assert "sparse" not in site.findings()


def test_audit_has_one_row_for_an_array_but_only_in_text(uneven):
    uneven.add("12", JobIDRaw=12)
    ids = re.findall(r"^(\S+) +ada", uneven.run("audit"), re.M)
    assert sorted(ids) == ["12", "array:9", "array:90"]
    tasks = [f"9_{index}" for index in range(1, 6)]
    assert sorted(one["job"] for one in uneven.objects("audit")) == ["12", "90_1", *tasks]
    assert [one["job"] for one in uneven.objects("list", "--array", "9")] == tasks


def test_it_needs_no_samples_once_they_are_summarized(uneven):
    before = uneven.show("array:9")
    uneven.run("summarize")
    for file in uneven.path.glob("archive/n*/*"):
        file.unlink()
    after = uneven.show("array:9")
    assert after["task_counts"]["pruned"] == 5
    assert (after["findings"], after["spread"]) == (before["findings"], before["spread"])


def test_it_opens_no_file_of_samples(uneven, tmp_path, monkeypatch):
    uneven.run("index")
    uneven.run("summarize")
    log = tmp_path / "calls"
    command = [uneven.jobstats.path, "show", "array:9", "-a", uneven.path]
    command += ["--config", uneven.config]
    subprocess.run([*STRACE, "-f", "-e", "trace=open,openat", "-o", log, *command], check=True)
    opened = log.read_text()
    assert "index" in opened and not re.search(r'[/"]17000\d{5}"', opened)


def test_other_schedulers_have_arrays_too(jobstats, tmp_path):
    times = f"start={T0} end={T0 + 900} Exit_status=0"
    pbs = [f"11/14/2023 22:35:00;E;7[{i}].head;user=ada {times}\n" for i in ("1", "2", "")]
    sge = [f"q:n1:g:ada:a:8:sge:0:{T0}:{T0}:{T0 + 900}" + ":0" * 24 + f":{i}" for i in (1, 2, 3)]
    (tmp_path / "accounting").mkdir()
    (tmp_path / "accounting/pbs").write_text("".join(pbs))
    (tmp_path / "accounting/sge").write_text("".join(f"{row}{':NONE' * 9}\n" for row in sge))
    (tmp_path / "archive").mkdir()
    answers = Answers(jobstats, tmp_path)
    assert [answers.show(f"array:{name}")["tasks"] for name in ("7", "7[].head", "8")] == [2, 2, 3]
    answers.run("show", "7", status=1)
    assert "array:7" in answers.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("series", "array:9", "cpu", "user"), "such as 9_1"),
        (("plot", "array:9", "cpu_usage"), "such as 9_1"),
        (("export", "array:9", "--format", "json"), "such as 9_1"),
        (("show", "array:9_2"), "its array is array:9"),
        (("show", "array:9@2"), "array:9@1"),
        (("show", "array:8"), "only accounting"),
    ],
)
def test_errors_say_what_to_ask_instead(uneven, words, said):
    uneven.run(*words, status=1)
    assert said in uneven.stderr
