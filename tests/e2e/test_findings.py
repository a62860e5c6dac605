"""Every rule on a job with its fault, on a near miss, and on data that cannot prove it."""

import re
import textwrap
import time
from pathlib import Path

import pytest
from finding_cases import (
    BUSY,
    CASES,
    CAUSES,
    FOUR_GPUS,
    TWO_GPUS,
    WRITER,
    computing,
    even,
    growing,
    in_cgroup,
    in_thirds,
    job,
    killed,
    opening,
    stopping,
    threads,
    throttled,
    with_shm,
    with_sms,
)
from made_job import GIB, NET, Host, MadeJob, stamp, with_counters, with_gpus
from made_steps import Rank, Step, with_steps
from tacc_writer import T0


@pytest.fixture
def make(jobstats, tmp_path_factory):
    return lambda hosts, columns: MadeJob(
        jobstats, tmp_path_factory.mktemp("job"), hosts, **columns
    )


def test_every_rule_has_its_cases(make):
    rules = {rule["rule"] for rule in make(*job()).objects("schema", "--rules")}
    assert rules - {"short_tasks", "large_task"} == set(CASES)  # test_arrays.py has those two


def test_a_sound_job_has_none(make):
    assert make(*job(with_counters(), with_counters())).findings() == {}


@pytest.mark.parametrize("rule", CASES)
def test_the_fault(make, rule):
    finding = make(*CASES[rule][0]).findings()[rule]
    assert finding["evidence"] and finding["core_hours"] >= 0
    assert finding["message"] and finding["advice"]
    assert "unknown" not in finding["message"] + finding["advice"]


@pytest.mark.parametrize("rule", CASES)
def test_near_misses(make, rule):
    assert [n for n, case in enumerate(CASES[rule][1]) if rule in make(*case).findings()] == []


@pytest.mark.parametrize("rule", CASES)
def test_data_that_cannot_prove_it(make, rule):
    assert [n for n, case in enumerate(CASES[rule][2]) if rule in make(*case).findings()] == []


@pytest.mark.parametrize(
    "rule, case",
    [
        ("idle_nodes", job(Host(), even(0), None)),
        ("stalled", job(stopping(35400), seconds=36000, State="CANCELLED")),
        ("idle_gpu", job(with_gpus(90, 0), None, **FOUR_GPUS)),
        ("metadata_storm", job(opening(200_000), None)),
        ("out_of_memory", job(None, State="OUT_OF_MEMORY", seconds=60)),
        ("excess_time", job(None, Timelimit="10:00:00")),
        ("imbalance", job(Host([1, 0.1, 0.1, 0.1]))),
    ],
)
def test_data_that_is_enough(make, rule, case):
    assert rule in make(*case).findings()


def test_the_nodes_kills_are_not_charged_to_a_job_that_is_counted_apart(make):
    host = killed(1).counters("job user,E system,E", "7", 1e6, 0)
    assert "out_of_memory" not in make(*job(host)).findings()


def test_evidence_stakes_and_advice(make):
    def finding(rule):
        return make(*CASES[rule][0]).findings()[rule]

    idle = finding("idle")
    assert idle["evidence"]["cpu_usage"] == {"value": pytest.approx(0.019), "unit": "ratio"}
    assert idle["core_hours"] == pytest.approx(8 * 0.981)
    nodes = finding("idle_nodes")
    assert nodes["message"].endswith(": n1.") and "--nodes=2" in nodes["advice"]
    assert nodes["core_hours"] == pytest.approx(4)
    stalled = finding("stalled")
    assert "20m after the start" in stalled["message"]
    assert stalled["core_hours"] == pytest.approx(8 * 40 / 60)
    assert "--mem=12G" in finding("excess_memory")["advice"]
    assert "--time=1:15:00" in finding("excess_time")["advice"]
    assert "--gpus=1" in finding("idle_gpu")["advice"]


@pytest.mark.parametrize(
    "rule, case, host, seconds",
    [
        ("stalled", job(stopping(1200), stopping(1200)), None, 1200),
        ("stalled", job(Host(), stopping(1500), stopping(1200), Host()), "n2", 1200),
        ("spinning", job(computing(1200)), "n0", 1200),
        ("idle_nodes", job(Host(), even(0), Host()), "n1", None),
        ("imbalance", job(even(0.1), even(0.1), Host(), even(0.1)), "n2", None),
        ("out_of_memory", job(killed(0), killed(1)), "n1", None),
        ("excess_memory", job(Host(memory=GIB), Host(memory=2 * GIB)), "n1", None),
        ("idle_gpu", job(with_gpus(90, 90), with_gpus(90, 0), **FOUR_GPUS), "n1", None),
        ("gpu_throttled", job(throttled((0, 0, 0)), throttled((0, 1, 40))), "n1", None),
        ("metadata_storm", job(opening(9), opening(lambda t: 2e5 * (t == 900))), "n1", 900),
        ("low_cpu", job(even(0.5), even(0.5)), None, None),
    ],
)
def test_a_finding_has_its_node_and_time(make, rule, case, host, seconds):
    finding = make(*case).findings()[rule]
    assert (finding.get("host"), finding.get("time")) == (host, seconds and T0 + seconds)


@pytest.mark.parametrize(
    "level",
    [
        lambda x: 6 * min(x / 0.2, 1) + 3.5 * x,
        lambda x: 2 + 6 * x + (x * 40 % 1),
        lambda x: 1 + int(12 * x) / 2,
        lambda x: 1 + 8 * x * x,
        lambda x: 1 + 9 * x if x < 0.8 else 0.1,
    ],
    ids=["after loading", "garbage collector", "in steps", "faster and faster", "script goes on"],
)
def test_shapes_of_a_leak(make, level):
    found = make(*job(growing(level), step=30, State="OUT_OF_MEMORY")).findings()
    assert list(found) == ["memory_leak", "out_of_memory"]
    assert found["out_of_memory"]["follows"] == "memory_leak"


def test_a_running_job_is_told_when_it_will_reach_its_limit(make, monkeypatch):
    for module in "tacc_writer", "made_job":
        monkeypatch.setattr(f"{module}.T0", int(time.time()) - 3600)

    def leak(limit, level=lambda x: 7 + x):
        host = growing(level, until=3600)
        columns = {"State": "RUNNING", "End": "Unknown", "Timelimit": limit}
        return make(*job(host, step=30, **columns)).findings().get("memory_leak")

    doomed = leak("10:00:00")
    assert doomed["evidence"]["time_to_memory_limit"]["value"] == pytest.approx(7200, rel=0.02)
    assert "1 GiB an hour" in doomed["message"] and "will reach its limit" in doomed["message"]
    assert leak("02:00:00") is None
    assert leak("9-00:00:00", lambda x: 1 + x / 10) is None


@pytest.mark.parametrize("interval", [1, 2])
def test_a_leak_that_kills_a_short_job_within_a_few_samples(make, interval):
    seconds = 7 * interval
    host = Host(memory=lambda t: (20 + 280 * t // seconds) * (t < seconds) << 20)
    made = make(*job(host, seconds=seconds, step=interval, State="OUT_OF_MEMORY"))
    made.add_schema_file("rules", "[figure shortest_job]\nformula = 2\n")
    assert list(made.findings()) == ["memory_leak", "out_of_memory"]


def test_files_that_pile_up_in_dev_shm_are_no_leak(make):
    found = make(
        *job(with_shm(lambda t: t * GIB // 400), step=30, State="OUT_OF_MEMORY")
    ).findings()
    assert [(rule, one.get("follows")) for rule, one in found.items()] == [
        ("full_shm", None),
        ("memory_leak", "full_shm"),
        ("out_of_memory", "full_shm"),
    ]


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_is_told_with_its_place(make, name):
    case, rule, place, words = CAUSES[name]
    made = make(*case)
    causes = [finding for finding in made.show("1")["findings"] if "follows" not in finding]
    assert [finding["rule"] for finding in causes] == [rule]
    assert tuple(map(causes[0].get, ("step", "rank", "host"))) == place
    assert words in f"{causes[0]['message']} {causes[0]['advice']}"


def test_the_place_is_in_the_text_and_outlasts_the_samples(make):
    made = make(*CASES["straggler"][0])
    assert "Where: step 0, rank 5, node n1. When: " in " ".join(made.run("show", "1").split())
    found = made.findings()
    made.run("prune", "--older-than", "1d")
    assert made.show("1")["pruned"] and made.findings() == found


def test_python_has_the_place_too(make, binding):
    made = make(*CASES["straggler"][0])
    [found] = binding.open(made.path).job("1").findings[:1]
    assert (found.step, found.rank, found.host, found.time) == ("0", "5", "n1", T0)


def test_faults_of_two_steps_do_not_explain_each_other(make):
    found = make(*job(in_thirds(BUSY, [threads(4, (0,))], [Rank(0.5)]))).findings()
    causes = {rule: one["step"] for rule, one in found.items() if "follows" not in one}
    assert causes == {"bad_pinning": "1", "underused_step": "2"}


def test_a_step_gets_its_own_findings_as_a_part_of_its_job(make):
    steps = Step(BUSY, 0, 3000), Step([threads(4, (0,))], 3000, 3300, 1), Step([threads(8)], 3300)
    made = make(*job(with_steps(*steps), Timelimit="10:00:00"))
    assert list(made.findings()) == ["excess_time"]
    causes = [[f["rule"] for f in made.show(f"1.{n}")["findings"]][:1] for n in range(3)]
    assert causes == [[], ["bad_pinning"], ["oversubscribed"]]


def test_a_site_writes_a_rule_about_steps_and_keeps_one_of_a_newer_name(make):
    made = make(*job(in_thirds(BUSY, [threads(8)], [WRITER] * 4)))
    made.add_schema_file(
        "rules",
        "[figure rank]\nformula = 7\n"
        "[rule oversubscribed]\nwhen = cpu_usage > 0\nmessage = Ours, {rank}.\n"
        "[rule writes]\nfor = step\nwhen = step_bytes > 1GiB\nmessage = Step {step} wrote.\n",
    )
    found = made.findings()
    assert (
        found["oversubscribed"]["message"] == "Ours, 7." and "step" not in found["oversubscribed"]
    )
    assert (found["writes"]["message"], found["writes"]["step"]) == ("Step 2 wrote.", "2")


def test_a_slow_gpu_is_told_with_its_cause_and_its_cost(make):
    for cause, words in enumerate(["by heat", "by its hardware", "by its power limit"]):
        finding = make(*job(throttled((cause, 2, 40), (0, 0, 0)))).findings()["gpu_throttled"]
        assert words in finding["message"] and "lost 40" in finding["message"]
        assert finding["gpu_hours"] == pytest.approx(0.4)
    assert make(*job(with_sms(90, 0.2, 0.4))).findings()["low_sm"]["gpu_hours"] == pytest.approx(
        1.2
    )


def test_no_more_gpus_are_idle_than_the_job_was_given(make):
    finding = make(*job(with_gpus(0, 90, 0, 0), **TWO_GPUS)).findings()["idle_gpu"]
    assert finding["message"] == "1 of the job's 2 GPUs did no work."
    assert "--gpus=1" in finding["advice"] and finding["core_hours"] == pytest.approx(2)


def test_a_finding_names_the_one_that_explains_it(make):
    found = make(*job(Host([1, 0, 0, 0]), Timelimit="10:00:00")).findings()
    assert {rule: finding.get("follows") for rule, finding in found.items()} == {
        "serial": None,
        "imbalance": "serial",
        "low_cpu": "serial",
        "excess_time": None,
    }
    assert list(found)[:2] == ["serial", "excess_time"]


def test_a_job_that_worked_and_then_hung_leads_with_that(make):
    for after, effect in (300, "idle"), (7200, "low_cpu"):
        found = make(*job(stopping(after), seconds=20 * 3600, Elapsed="20:00:00")).findings()
        assert next(iter(found)) == "stalled" == found[effect]["follows"]


def test_one_node_that_stops_is_named_with_the_time(make):
    hosts = [Host()] * 5 + [stopping(7200)] + [Host()] * 10
    [finding] = make(*job(*hosts, seconds=6 * 3600, step=600)).findings().values()
    assert finding["rule"] == "stalled" and finding["core_hours"] == pytest.approx(4 * 4)
    assert "2h 00m 00s after the start: n5." in finding["message"]


def test_a_timeout_says_whether_the_job_was_still_working(make):
    def timeout(host):
        return make(*job(host, State="TIMEOUT")).findings()["timeout"]

    working, hung, spinning, unseen = map(timeout, [Host(), stopping(900), computing(900), None])
    assert "still working." in working["message"] and "--time" in working["advice"]
    assert (hung["follows"], spinning["follows"]) == ("stalled", "spinning")
    assert "would not have helped" in hung["advice"] and spinning["advice"] == hung["advice"]
    assert "do not show" in unseen["message"]


def test_work_on_a_gpu_or_on_little_of_a_core_is_still_work(make):
    for host in with_gpus(90, host=computing(900)), Host([0.05, 0, 0, 0]):
        timeout = make(*job(host, State="TIMEOUT")).findings()["timeout"]
        assert "still working." in timeout["message"] and "--time" in timeout["advice"]


def test_the_time_of_a_script_whose_program_was_killed_is_no_guide(make):
    assert list(make(*job(killed(1), Timelimit="10:00:00")).findings()) == ["out_of_memory"]


def test_a_job_that_would_be_slower_on_one_core_gets_no_shorter_limit(make):
    in_phases = Host([lambda t: 0.95 if t < 1800 else 0.05] * 2 + [0, 0])
    for host in Host([1, 0.24, 0, 0]), in_phases:
        found = make(*job(host, Timelimit="10:00:00")).findings()
        assert "more time" in found["serial"]["advice"] and "excess_time" not in found


@pytest.mark.parametrize("state", ["TIMEOUT", "FAILED"])
@pytest.mark.parametrize("rule", ["idle_nodes", "idle_gpu", "low_cpu"])
def test_a_job_that_did_not_finish_may_have_needed_the_rest_later(make, rule, state):
    hosts, columns = job(Host([1, 1, 0, 0])) if rule == "low_cpu" else CASES[rule][0]
    finding = make(hosts, {**columns, "State": state}).findings()[rule]
    assert finding["sbatch"] == "" and not re.search(r"\d", finding["advice"])


def test_a_node_that_stopped_early_is_not_also_one_too_many(make):
    found = make(*job(Host(), stopping(300), seconds=36000)).findings()
    assert next(iter(found)) == "stalled" == found["idle_nodes"]["follows"]


def test_lines_that_would_clash_with_the_scripts_own_come_with_a_caution(make):
    for rule, caution in ("idle_gpu", "--gres=gpu"), ("idle_nodes", "no more tasks"):
        assert caution in make(*CASES[rule][0]).run("show", "1")


def test_fewer_cores_are_named_only_where_the_work_fits_on_them(make):
    def advice(*hosts, **columns):
        return make(*job(*hosts, **columns)).findings()["low_cpu"]["advice"]

    assert "(about 2)" in advice(Host([1, 1, 0, 0]))
    in_bursts = Host([lambda t: t % 600 == 0] * 4)
    for unsafe in advice(even(0.5)), advice(in_bursts), advice(Host([0.1]), NCPUS=1):
        assert "fewer" not in unsafe


def test_a_job_of_several_busy_tasks_is_not_serial(make):
    done_early = Host([lambda t: t < 300] * 2)
    for hosts in [Host([1, 0.05]), Host([0.05, 0.05])], [Host([1, lambda t: t < 300]), done_early]:
        assert "serial" not in make(*job(*hosts, NCPUS=4, seconds=7200)).findings()


def test_a_limit_that_cannot_be_much_shorter_is_left_alone(make):
    for limit, has_finding in ("00:01:00", False), ("00:02:00", False), ("00:10:00", True):
        made = make(*job(Host(), seconds=20, step=5, Timelimit=limit))
        made.add_schema_file("rules", "[figure shortest_job]\nformula = 5\n")
        assert ("excess_time" in made.findings()) == has_finding


def test_a_job_that_did_not_finish_gets_no_amount_of_memory(make):
    finding = make(*job(Host(memory=GIB), State="CANCELLED")).findings()["excess_memory"]
    assert finding["sbatch"] == "" and not re.search(r"\d", finding["advice"])


def test_waste_is_counted_once(make):
    host = with_gpus(90, 0, host=with_counters(cpi=30, vector_share=0))
    found = make(*job(host, **TWO_GPUS)).findings().values()
    assert {"idle_gpu", "high_cpi", "low_vectorisation"} == {one["rule"] for one in found}
    assert sum(one["core_hours"] for one in found) == pytest.approx(4)
    assert [one["gpu_hours"] for one in found if one["gpu_hours"]] == [pytest.approx(1)]


def test_a_threshold_can_differ_by_partition_or_cluster(make):
    rules = (
        "[figure low_core_usage]\nformula = 0.4\nwhen = partition == 'bigmem'\n"
        "[figure low_core_usage]\nwhen = cluster == 'b'\nformula = 0.9\n"
    )
    for usage, columns, is_low in [
        (0.5, {}, True),
        (0.7, {}, False),
        (0.5, {"Partition": "bigmem"}, False),
        (0.3, {"Partition": "bigmem"}, True),
        (0.7, {"Partition": "bigmem", "Cluster": "b"}, True),
    ]:
        made = make(*job(even(usage), **columns))
        made.add_schema_file("rules", rules)
        assert ("low_cpu" in made.findings()) == is_low, (usage, columns)


def test_a_site_keeps_its_own_rules_and_figures_of_newer_names(make):
    made = make(*job(even(0), State="TIMEOUT"))
    made.add_schema_file(
        "rules",
        "[figure core_usage]\nformula = 7\n[figure io_wait]\nformula = core_usage\n"
        "[rule spinning]\nwhen = io_wait == 7\nmessage = Ours.\nfollows = idle\n"
        "[rule timeout]\nadvice = Write to us.\n",
    )
    found = made.findings()
    own = found["spinning"]
    assert "waited" not in found["low_cpu"]["message"]
    assert (own["message"], own["advice"], own["core_hours"]) == ("Ours.", "", None)
    assert own["follows"] == found["timeout"]["follows"] == "idle"
    assert found["timeout"]["advice"] == "Write to us." and "limit" in found["timeout"]["message"]


def test_a_sites_rules_keep_its_own_metrics_of_newer_names(make):
    made = make(*job(Host()))
    names = "[metric io_wait]\nformula = {0}\n[metric confined]\nformula = {0}\n"
    made.add_schema_file("metrics", names.format("sum(rate(cpu_time))"))
    made.add_schema_file(
        "rules", "[rule ours]\nwhen = busiest(io_wait) > 3 and confined > 3\nmessage = Ours.\n"
    )
    assert list(made.findings()) == ["ours"]


def test_a_suspended_job_is_judged_by_the_time_that_it_ran(make):
    for working in (lambda t: not 1800 <= t < 5400, lambda t: t < 3600):
        made = make(*job(even(working), seconds=7200, Elapsed="01:00:00", Timelimit="01:10:00"))
        run = made.show("1")
        assert run["metrics"]["cpu_usage"]["value"] == pytest.approx(1)
        assert run["quality"]["suspended"] == 3600 and run["findings"] == []
        assert "suspended" in made.run("show", "1")


def test_a_job_that_was_found_under_way_was_not_idle_until_then(make):
    hosts = [in_cgroup(2 * GIB, host=Host())] * 2
    run = make(*job(*hosts, Start=stamp(-3600), Elapsed="02:00:00", Timelimit="02:10:00")).show("1")
    assert run["metrics"]["cpu_usage"]["bound"] == "lower" and run["findings"] == []
    assert run["quality"]["coverage"] == pytest.approx(0.5)


def test_no_finding_rests_on_a_shared_node(make):
    made = make(*job(with_counters(cpi=3, host=even(0.3, memory=GIB))))
    assert {"low_cpu", "high_cpi", "excess_memory"} <= set(made.findings())
    [path] = made.path.glob("*/*")
    path.write_text(path.read_text().replace("0 1\n", "0 1,2\n"))
    assert made.metrics()["cpu_usage"]["shared"] and made.findings() == {}


def test_a_bound_proves_only_its_own_side(make):
    rebooted = with_counters(host=even(lambda t: -1 if t == 1800 else 0.3))
    made = make(*job(rebooted))
    assert made.metrics()["cpu_usage"]["bound"] == "lower"
    made.add_schema_file("rules", "[rule some_work]\nwhen = cpu_usage > 0.1\nmessage = Work.\n")
    found = made.findings()
    assert (
        "low_cpu" not in found and found["some_work"]["evidence"]["cpu_usage"]["bound"] == "lower"
    )


def test_memory_is_judged_without_its_ends_but_not_across_a_hole(jobstats, tmp_path):
    def findings(name, is_read):
        host = Host().gauges(
            "job anon,U=B shmem,U=B limit,U=B",
            "1",
            lambda t: GIB if is_read(t) else None,
            0,
            8 * GIB,
        )
        return MadeJob(jobstats, tmp_path / name, [host], accounting=False).findings()

    assert "--mem=1300M" in findings("ends", lambda t: 0 < t < 3600)["excess_memory"]["advice"]
    assert findings("hole", lambda t: not 600 < t < 3000) == {}


def test_a_site_changes_adds_and_removes_rules(make):
    made = make(*job(even(0.7), Timelimit="10:00:00"))
    made.add_schema_file(
        "rules",
        "[rule low_cpu]\nwhen = cpu_usage < 0.8 AND NOT partition = 'debug'\n"
        "[rule excess_time]\nenabled = no\n"
        "[figure per_core]\nformula = memory_peak / cores\nunit = B\n"
        "[rule fat]\nwhen = per_core > 2e9\nmessage = {user} used {per_core} a core.\n",
    )
    found = made.findings()
    assert list(found) == ["low_cpu", "fat"]
    assert found["fat"]["message"] == "ada used 2.25 GiB a core."
    assert found["fat"]["core_hours"] is None


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("[rule a]\nwhen = cpu_usge < 1", "nearest: cpu_usage"),
        ("[rule a]\nwhen = cpu_usage", "expected a comparison"),
        ("[rule a]\nwhen = state > 1", "expected a number"),
        ("[rule a]\nwhen = 1 < 2 < 3", "at character 7"),
        ("[rule a]\nwhen = total(flops) > 1", "must lie inside"),
        ("[rule a]\nwhen = busiest(cores) > 1", "values over time"),
        ("[rule a]\nmessage = {cpi", "has no '}'"),
        ("[rule a]\nmessage = {if cpi > 1}High.", "has no {end}"),
        ("[rule a]\nmessage = High.{else}Low.", "has no {if}"),
        ("[rule a]\nfor = node", "job, step, rank or kill"),
        ("[rule a]\nthreshold = 1", "a rule has when"),
        ("[figure a]\nformula = a + 1", "earlier figure"),
    ],
)
def test_a_mistake_in_a_rule_is_named(make, text, complaint):
    made = make(*job(Host()))
    made.add_schema_file("rules", text + "\n")
    made.run("show", "1", status=1)
    assert "site.ini" in made.stderr and "2" in made.stderr and complaint in made.stderr


def test_the_manuals_examples_work(make):
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    host = Host().counters("vm pswpin,E pswpout,E", "-", 1, 1).counters(NET, "data0", 1, 2)
    host.counters("hw_core FLOPS,E", 0, lambda t: 1e9 * (t < 900))
    made = make(*job(host, seconds=7200, Timelimit="20:00:00"))
    for group in "metrics", "rules":
        example = re.search(rf"{group}/site.ini`.*\n((?:\n|    .*\n)+)", page)[1]
        made.add_schema_file(group, textwrap.dedent(example))
    assert made.metrics()["swap_traffic"]["value"] == pytest.approx(8192)
    assert "bound" not in made.metrics()["ethernet_traffic"]
    assert [found["message"] for found in made.findings().values()] == [
        "The job did no arithmetic in its last 1h 45m 00s."
    ]
