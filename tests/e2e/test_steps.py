"""Steps, ranks and programs: in a job's summary, from accounting, and as JOB.STEP."""

import csv
import gzip
import io
import json
import pickle

import pytest
from steady_node import GIB
from stepped_job import Step, SteppedJob
from tacc_writer import Answers

STEPS = [
    Step("batch", "bash", 0.5, 1799, (0.001,), 2**23),
    Step("0", "prep", 10, 22, (1,), cpus=1),
    Step("1", "lmp_mpi", 40, 1040, (1, 1, 1, 0.5), 3 * GIB),
    Step("10", "python3", 1085, 1785, (0.25,), 2 * GIB, kills=1),
]
PARTS = ("steps", "ranks", "programs")
COLUMNS = "JobID|User|JobName|State|ExitCode|Start|End|NNodes|NTasks|AllocCPUS|TotalCPU|MaxRSS"


class Site(Answers):
    def __init__(self, jobstats, folder):
        super().__init__(jobstats, folder / "archive")
        self.path.mkdir()
        self.config, self.sacct = folder / "jobstats.conf", folder / "sacct.txt"
        self.config.write_text("")
        self.sacct.write_text(COLUMNS + "\n")

    def run(self, *args, **options):
        return super().run(*args, "--config", self.config, "--accounting", self.sacct, **options)

    def book(self, *rows):
        with self.sacct.open("a") as out:
            out.writelines("|".join(map(str, row)) + "\n" for row in rows)

    def map_programs(self, text):
        folder = self.config.parent / "schemas/programs"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "site.ini").write_text(text)

    def steps(self, job="3"):
        return {step["step"]: step for step in self.show(job)["steps"]}

    def prune(self):
        self.run("prune", "--older-than=1h")
        assert self.show("3")["pruned"]


@pytest.fixture
def site(jobstats, tmp_path):
    return Site(jobstats, tmp_path)


@pytest.fixture
def job(site):
    return SteppedJob(site.path, STEPS, 1800, hosts=2).write()


def value(run, metric):
    return run["metrics"][metric]["value"]


def test_a_job_has_its_steps_ranks_and_programs(site, job):
    run, steps = site.show("3"), site.steps()
    assert list(steps) == ["batch", "0", "1", "10"]
    assert (run["program"], run["application"]) == ("lmp_mpi", "LAMMPS")
    main = steps["1"]
    assert (main["start"], main["end"]) == (job.start + 40, job.start + 1040)
    assert (main["nodes"], main["ranks"], main["cpus"], main["cpu_usage"]) == (2, 8, 8, 0.875)
    assert (main["cpu_seconds"], main["memory_peak"]) == (7000, 3 * GIB)
    assert "cpu_wait_seconds" not in main and "program" not in steps["batch"]
    assert (steps["0"]["cpu_seconds"], steps["10"]["oom_kills"]) == (24, 2)
    slow = [(r["rank"], r["host"]) for r in run["ranks"] if r["io_wait_seconds"] == 500]
    assert slow == [("3", "n0"), ("7", "n1")]
    programs = [(one["name"], one["launcher"]) for one in run["programs"]]
    assert programs == [("lmp_mpi", False), ("python3", False), ("prep", False), ("bash", True)]
    text = site.run("show", "3")
    assert "program lmp_mpi (LAMMPS)" in text and "OOM kill" in text and "Ranks" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_script_with_one_program_lists_nothing(site):
    SteppedJob(site.path, [Step("batch", "vasp_std", 1, 290)], 300).write()
    text = site.run("show", "3")
    assert "vasp_std (VASP)" in text and "Steps" not in text and "Programs" not in text
    assert "Steps" in site.run("show", "3", "--verbose")


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.id)
def test_a_step_has_its_own_figures(site, job, step):
    run = site.show(f"3.{step.id}")
    assert (run["job"], run["subject"], run["user"]) == (f"3.{step.id}", "step", "ada")
    assert (run["start"], run["end"]) == (job.start + step.start, job.start + step.end)
    assert run["hosts"] == ["n0", "n1"][: 1 + step.id.isdigit()]
    assert value(run, "cpu_usage") == pytest.approx(sum(step.loads) / step.cpus)
    assert value(run, "memory_peak") == step.memory
    assert run["steps"] == [site.steps()[step.id]]
    assert {rank["step"] for rank in run["ranks"]} <= {step.id}
    own = {name for name, m in run["metrics"].items() if m["value"] and not m.get("shared")}
    assert "cpu_usage" in own and not any("ethernet" in name for name in own)
    rules = [finding["rule"] for finding in run["findings"] if "follows" not in finding]
    assert rules == ["out_of_memory"] * step.kills
    assert not any(finding["sbatch"] for finding in run["findings"])


def test_every_command_takes_a_step(site, job, tmp_path):
    text = site.run("series", "3.0", "job", "user", "--host=n0", "--align=none", "--format=csv")
    rows = [(float(r["time"]) - job.start, r["value"]) for r in csv.DictReader(io.StringIO(text))]
    assert rows == [(10, "0"), (22, "12000000")]
    assert "3/10/" not in site.run("series", "3.1", "rank", "cpu_time")
    site.run("series", "3.1", "net", "rx_bytes")
    assert "not the step's alone" in site.stderr
    assert "3.1" in site.run("plot", "3.1", "cpu_usage")
    for command, name in (("report", "a.html"), ("export", "a.json")):
        site.run(command, "3.1@1", "-o", tmp_path / name)
        assert "3.1" in (tmp_path / name).read_text()
    site.run("show", "3.2", status=1)
    assert "its steps are batch, 0, 1, 10" in site.stderr


def test_packing_threads_and_pruning_change_nothing(site, job, tmp_path):
    def answers(archive, *options):
        [run, step] = archive.objects("show", "3", "3.1", *options)
        figures = [value(step, name) for name in ("cpu_usage", "memory_peak")]
        return [run[part] for part in PARTS], step["steps"], step["ranks"], figures

    before = answers(site, "--threads=1")
    assert answers(site, "--threads=4") == before
    site.jobstats("pack", site.path, "-o", tmp_path / "packed")
    assert answers(Answers(site.jobstats, tmp_path / "packed")) == before
    site.prune()
    assert answers(site) == before
    for words in (("series", "3.1", "job", "user"), ("plot", "3.1", "cpu_usage")):
        site.run(*words, status=1)
        assert "pruned" in site.stderr


def test_a_running_job_goes_on_from_its_saved_state(binding, site):
    job = SteppedJob(site.path, STEPS, 1800, ago=0)
    for seconds in (1620, 1680, 1770):
        job.write(until=seconds)
        site.jobstats("index", "-a", site.path)
    fresh = site.show("3")
    assert [step["running"] for step in fresh["steps"]] == [True, False, False, True]
    assert site.show("3.10")["running"] and not site.show("3.1")["running"]
    library, whole = binding._library, binding.open(site.path).job("3")
    summary = library.Handle(library.lib.js_summary_free)
    summarize = library.lib.js_run_summarize_recent
    summarize.argtypes = library.lib.js_run_summarize.argtypes
    library.call(summarize, whole._source._run, summary)
    assert binding._steps.read_steps(summary) == {part: getattr(whole, part) for part in PARTS}


def test_of_very_many_steps_and_ranks_those_that_matter_are_kept(site):
    brief = [Step(str(n), "a.out", n / 4 + 0.01, n / 4 + 0.2, (1,)) for n in range(1200)]
    brief[7].kills = 1
    loads = [1 - n % 10 / 100 for n in range(300)]
    loads[123] = 0.25
    SteppedJob(site.path, [*brief, Step("1200", "big", 5, 295, tuple(loads))], 300).write()
    site.prune()
    run = site.show("3")
    assert (len(run["steps"]), run["quality"]["steps"]) == (100, 1201)
    assert (len(run["ranks"]), run["quality"]["ranks"]) == (64, 1500)
    assert {"7", "1200"} <= set(site.steps()) and site.steps()["1200"]["ranks"] == 300
    assert ("1200", "123") in [(rank["step"], rank["rank"]) for rank in run["ranks"]]
    assert "and 1196 more" in site.run("show", "3")


def booked(step, start, end, name="a.out", state="COMPLETED", nodes=1, tasks=1, used=("", "")):
    user = "" if "." in step else "ada"
    code = "1:0" if state == "FAILED" else "0:0"
    return [step, user, name, state, code, start, end, nodes, tasks, 4 * nodes, *used]


def test_steps_come_from_accounting_without_samples(site):
    at = 1_700_000_000
    site.book(booked("7", at, at + 200), booked("7.batch", at, at + 200, "batch"))
    assert list(site.steps("7")) == ["batch"]
    site.book(  # sacct's rows for one job may arrive in two parts
        booked("7.0", at, at + 100, "gmx\tx", used=("05:00.500", "2048K")),
        booked("7.1", at + 100, at + 200, state="FAILED", tasks=4, used=("00:00:00", "1G")),
        booked("7.2", "never", at),
    )
    steps = site.steps("7")
    assert list(steps) == ["batch", "0", "1"] and not site.stderr
    assert "cpu_seconds" not in steps["batch"] and not steps["0"]["sampled"]
    assert (steps["0"]["cpu_seconds"], steps["0"]["memory_peak"]) == (300.5, 2**21)
    assert (steps["1"]["exit_code"], steps["1"]["largest_task"]) == ("1:0", GIB)
    assert "memory_peak" not in steps["1"]
    assert "FAILED 1:0" in site.run("show", "7")
    step = site.show("7.0")
    assert (step["name"], step["elapsed"]) == ("gmx x", 100)
    assert value(step, "cpu_usage") == pytest.approx(300.5 / 400)
    assert [run["job"] for run in site.objects("list")] == ["7"]


def test_accounting_is_joined_with_samples(site, job):
    at = job.start
    site.book(
        booked("3", at, at + 1800, nodes=3),
        booked("3.1", at + 40, at + 1040, "melt", nodes=2, tasks=8),
        booked("3.2", at + 1050, at + 1051, "hostname"),
        booked("3.10", at + 1085, at + 1785, state="FAILED", nodes=3, used=("08:45.000", "1G")),
    )
    steps = site.steps()
    assert list(steps) == ["batch", "0", "1", "2", "10"]
    main = steps["1"]
    assert (main["name"], main["program"], main["cpu_seconds"]) == ("melt", "lmp_mpi", 7000)
    assert (steps["2"]["program"], steps["2"]["sampled"]) == ("hostname", False)
    assert steps["10"]["cpu_seconds"] == 525  # one of its nodes has no samples
    assert site.show("3.10")["state"] == "FAILED"
    site.prune()
    site.sacct.write_text(COLUMNS + "\n")
    assert site.steps() == steps


def test_sacct_json_and_text_tell_the_same_steps(jobstats, data, tmp_path):
    def steps(name):
        runs = Answers(jobstats, tmp_path).objects("show", "3", "7", "--accounting", name)
        return [[(s["step"], s["name"], s["state"]) for s in run["steps"]] for run in runs]

    from_json = steps(data / "accounting/sacct.json.gz")
    assert sorted(from_json[0]) == sorted(steps(data / "accounting/sacct-P.txt")[0])
    assert ("0", "sleep", "COMPLETED") in from_json[0]


@pytest.mark.parametrize("step_id", [0, "7.0", {"job_id": 7, "step_id": "0"}])
def test_each_version_of_sacct_json(site, step_id):
    times = {"start": 1_700_000_000, "end": 1_700_000_100}
    step = {
        "step": {"id": step_id, "name": "x"},
        "state": ["COMPLETED"],
        "time": times | {"user": {"seconds": 4000, "microseconds": 250_000}},
        "tres": {"requested": {"max": [{"type": "mem", "count": 9 * GIB}]}},
    }
    jobs = {"jobs": [{"job_id": 7, "time": times, "steps": [step]}]}
    site.sacct.write_bytes(gzip.compress(json.dumps(jobs).encode()))
    found = site.steps("7")["0"]
    assert (found["cpu_seconds"], found["largest_task"]) == (4000.25, 9 * GIB)


def test_a_changed_map_applies_to_pruned_runs(site, job):
    def listed(application):
        return [
            r["application"] for r in site.objects("list", f"--where=application=='{application}'")
        ]

    assert listed("LAMMPS") == ["LAMMPS"]
    site.prune()
    site.map_programs("[application Our MD]\nprograms = other, lmp_m*\n")
    assert (listed("LAMMPS"), listed("Our MD")) == ([], ["Our MD"])
    assert "Our MD" in site.run("list", "--sort=application")
    site.map_programs("[launchers]\nprograms = lmp_mpi\n")
    assert site.show("3")["program"] == "python3"
    site.map_programs("[application X]\nprogram = x\n")
    site.run("show", "3", status=1)
    assert "site.ini" in site.stderr and "programs" in site.stderr
    site.map_programs("[application X]\nprograms = a\u00a0b\n")
    site.run("show", "3", status=1)
    assert "site.ini" in site.stderr and "no-break space" in site.stderr


def test_python_has_what_json_has(binding, site, job):
    archive, shown = binding.open(site.path), site.show("3")
    for found in (archive.job("3"), pickle.loads(pickle.dumps(archive.job("3")))):
        assert (found.program, found.application) == ("lmp_mpi", "LAMMPS")
        for part in PARTS:
            assert getattr(found, part) == [pytest.approx(one) for one in shown[part]]
    step = archive.job("3.1")
    assert step.metrics["cpu_usage"].value == pytest.approx(0.875)
    assert step.hosts["n0"].get_stats("job", "3", "user")[-1] == 3500 * 10**6
