"""Figures for Prometheus, with the real promtool, node_exporter and VictoriaMetrics."""

import contextlib
import http.client
import itertools
import json
import re
import shutil
import subprocess
import urllib.parse

import pytest
from conftest import SOURCE, Program
from faults import Allocations, SystemCalls, each_failure
from sampled_node import OS_SOURCES, eventually
from servers import Server, find_program, run_server
from steady_node import GIB, STEP, SteadyNode, counters, event, gauges, steady, with_devices
from tacc_writer import Answers

HOSTS = (f"n{number}" for number in itertools.count())
FORMATS = SOURCE / "tests/formats"
ODD_TEXT = 'a"} 1\nb\\'


class Dashboards:
    def __init__(self, prefix, folder):
        self.program = Program(prefix / "bin/jobstats-ship")
        self.spool, self.pages, self.config = folder / "spool", folder / "pages", folder / "conf"
        self.pages.mkdir()
        self.configure(textfile=self.pages)

    def configure(self, **keys):
        lines = [f"{name} = {value}\n" for name, value in keys.items()]
        self.config.write_text("[store]\nretries = 0\n[prometheus]\n" + "".join(lines))

    def add_metrics(self, text, name="site.ini"):
        folder = self.config.parent / "schemas/prometheus"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    def node(self, count=-100):
        """By default its samples lie ahead, so that they stay fresh however slow the test is."""
        return SteadyNode(self.spool, next(HOSTS), count)

    def ship(self, **options):
        return self.program("--config", self.config, "--spool", self.spool, **options)

    def page(self, host):
        self.ship()
        return (self.pages / f"jobstats-{host}.prom").read_text()

    def values(self, node):
        return parse(self.page(node.host), node.host)


def parse(page, host):
    """NAME{LABELS} to its value, without the prefix and the host."""
    pairs = [line.rsplit(" ", 1) for line in page.splitlines() if line.startswith("jobstats_")]
    return {
        re.sub(f',?host="{host}"', "", name[9:]).replace("{,", "{").replace("{}", ""): float(value)
        for name, value in pairs
    }


@pytest.fixture
def dashboards(prefix, tmp_path):
    return Dashboards(prefix, tmp_path)


def test_the_figures_of_a_node_and_its_jobs(dashboards):
    node = dashboards.node()
    node.samples(4)
    dashboards.ship()
    node.samples(3)
    node.rotate()
    node.samples(4)
    values, t = dashboards.values(node), 10 * STEP
    expected = {
        "sample_timestamp_seconds": node.time(10),
        'node_cpu_seconds_total{mode="user"}': 1.6 * t,
        "node_memory_used_bytes": 4 * GIB,
        "node_flops_total": 24e9 * t,
        'node_fabric_receive_bytes_total{port="mlx5_0/1"}': 160e6 * t,
        'job_cpu_seconds_total{jobid="7"}': 1.5 * t,
        'job_flops_total{jobid="8"}': 6e9 * t,
        'job_info{jobid="7",user="ada",account="physics"}': 1,
        'job_memory_limit_bytes{jobid="7"}': 4 * GIB,
        'corrections_total{kind="wrap"}': 3,
        'corrections_total{kind="unknown"}': 0,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    for absent in ('limit_bytes{jobid="8"', 'ratio{gpu="GPU-c"', '"lo"', "nfs", '"8",gpu='):
        assert not any(absent in name for name in values)

    node.sample(marks=[["end", "7", ""]])
    assert dashboards.values(node)['job_cpu_seconds_total{jobid="7"}'] == 1.5 * (t + STEP)
    node.sample(jobs={})
    assert not any(name.startswith("job_") for name in dashboards.values(node))


def test_memory_counts_tmpfs_and_used_huge_pages_but_not_gpus(dashboards):
    node = dashboards.node()
    keys = gauges("MemTotal MemUsed FilePages Slab Shmem HugeFree", "B", GIB)
    memory = {"0": [100, 80, 30, 1, 20, 40], "gpu255": [16, 15, 0, 0, 0, 0]}
    job = gauges("anon shmem hugetlb", "B", GIB), {"7": [1, 2, 4], "8": [1, 2, None]}
    node.sample({"mem": (keys, memory), "job": job})
    values = dashboards.values(node)
    names = ["node_memory_size_bytes", "node_memory_used_bytes"]
    names += [f'job_memory_used_bytes{{jobid="{job}"}}' for job in "78"]
    assert [values[name] / GIB for name in names] == [100, 29, 7, 3]


M = 10**6


@pytest.mark.parametrize(
    ("width", "readings", "totals", "kind"),
    [
        (32, [2**32 - 10, 5, 25], [0, 15, 35], "wrap"),
        (32, [0, 3 * 10**9, 6 * 10**9 % 2**32], [0, 3e9, 6e9], "wrap"),
        (32, [2**31, 1000, 2000], [0, None, 1000], "unknown"),
        (64, [M, 0, 0, M + 30], [0, None, None, 30], "dropout"),
        (64, [M, 2**64 - 1, M - 5, M + 30], [0, None, None, 30], "dropout"),
        (64, [M, None, M + 30], [0, None, 30], None),
        (64, [M, M + 10, 7, 17], [0, 10, 17, 27], "reset"),
        (64, [M, 0, 0, 0, 0, 5], [0, None, None, None, 0, 5], "reset"),
        (64, [M, M - 4, M - 3, M - 2, M - 1, M + 4], [0, None, None, None, 0, 5], "dip"),
        (64, [0, 10**17, 10**17 + 5], [0, None, 5], "unknown"),
        (64, [M, M + 10**14, M + 10**14 + 5], [0, 10**14, 10**14 + 5], "unknown"),
    ],
)
def test_corrections(dashboards, width, readings, totals, kind):
    node = dashboards.node()
    for reading, total in zip(readings, totals, strict=True):
        node.sample({"net": (counters("rx_bytes", "B", 1, width), {"eth0": [reading]})})
        values = dashboards.values(node)
        assert values.get('node_network_receive_bytes_total{device="eth0"}') == total
    assert not kind or values[f'corrections_total{{kind="{kind}"}}']


# Steps whose verdict needs no later reading than the dashboards wait for.
ALL_ONES = 2**32 - 1
STEPS = {
    ("net", "rx_bytes", 64): {
        "rise": [M, M + 1, M + 1, 2 * M, 3 * M, 4 * M, 5 * M],
        "impossible_rise": [M, 2 * M, 10**14, 10**14 + 5, 10**14 + 9, 10**14 + 9, 10**14 + 20],
        "impossible_reset": [10**15, 10**15 + 1, *range(10**14, 10**14 + 5)],
        "first_zeros": [0, 0, *range(10**14, 10**14 + 5)],
        "too_many_first_zeros": [0, 0, 0, 0, *range(10**14, 10**14 + 3)],
        "reset": [M, M + 10, 7, 17, 0, 3, 4],
        "dropouts": [M, 0, M - 5, 2**64 - 1, M + 30, None, M + 40],
        "long_failure": [M, *[2**64 - 1] * 5, M + 30],
    },
    ("net", "rx_bytes", 32): {
        "wrap": [ALL_ONES - 9, 5, 25, ALL_ONES - 1, ALL_ONES, 3, 4],
        "fast_wraps": [n * 3 * 10**9 % 2**32 for n in range(7)],
        "reset": [M, 2 * M, 3 * M, 9, 19, 29, 39],
        "stuck": [M, *[ALL_ONES] * 6],
    },
    ("ib", "port_xmit_wait", 32): {
        "saturated": [M, *[ALL_ONES] * 4, 7, 17],
        "no_wrap": [ALL_ONES - 20, ALL_ONES - 9, 5, 25, 26, 27, 28],
    },
}


@pytest.mark.parametrize(("kind", "key", "width"), STEPS)
def test_the_reader_counts_the_same(jobstats, dashboards, kind, key, width):
    steps, node, shown = STEPS[kind, key, width], dashboards.node(), []
    dashboards.add_metrics(
        f"[metric jobstats_x_total]\nhelp = x\ndevice_label = d\nfrom = {kind}: {key}\n"
    )
    for row in zip(*steps.values(), strict=True):
        devices = {name: [value] for name, value in zip(steps, row, strict=True)}
        node.sample({kind: (counters(key, "", 1, width), devices)})
        shown.append(dashboards.values(node))
    rows = Answers(jobstats, dashboards.spool).rows("7", kind, key)
    for name in steps:
        read = [value for _, _, device, value in rows if device == name]
        totals = [values.get(f'x_total{{d="{name}"}}') for values in shown]
        assert totals[-1] == read[-1] is not None, name
        assert all(a == b for a, b in zip(totals, read, strict=True) if None not in (a, b)), name


def test_the_reader_scales_a_shared_counter_the_same(jobstats, dashboards):
    node, keys = dashboards.node(), [event("cyc", "CYCLES", 0), *counters("enabled_0 running_0")]
    for row in [1000, 100, 100], [1100, 200, 130], [1100, 300, 130], [1207, 400, 170]:
        node.sample({"hw_core": (keys, {"0": row})})
    read = Answers(jobstats, dashboards.spool).values("7", "hw_core", "CYCLES")
    assert dashboards.values(node)["node_cycles_total"] == read[-1] == 333 + 268


def test_hardware_counters_that_are_shared_or_start_anew(dashboards):
    node = dashboards.node()

    def total(count, enabled, running, name="cyc", other=0, **how):
        keys = [event(name, "CYCLES", 0), *counters("enabled_0 running_0")]
        rows = {"0": [count, enabled, running], "1": [other, 0, 0]}
        node.sample({"hw_core": (keys, rows)}, **how)
        return dashboards.values(node).get("node_cycles_total")

    assert total(1000, 100, 100) == 0
    assert total(1100, 200, 125) == 400
    assert total(1100, 300, 125) is None
    assert total(1200, 400, 225) == 500
    assert total(5000, 500, 500, marks=[["programmed", "hw_core", ""]]) == 5500
    assert total(6000, 600, 600, boot="second") == 11500
    assert total(7000, 700, 700, boot="second", other=None) is None
    assert total(9000, 800, 800, boot="second", name="another") is None
    assert total(9001, 900, 900, boot="second", name="another") == 12501


def test_jobs_that_share_a_node_in_an_unknown_way_get_no_cpus(dashboards):
    node = dashboards.node()
    node.sample(jobs={"1": {}})
    assert dashboards.values(node)['job_cpus{jobid="1"}'] == 4
    node.sample(jobs={"1": {}, "2": {}})
    of_jobs = [name for name in dashboards.values(node) if name.startswith("job_")]
    assert of_jobs == ['job_info{jobid="1"}', 'job_info{jobid="2"}']


def test_a_node_that_is_no_longer_sampled_has_only_its_time(dashboards):
    node = dashboards.node(100)
    node.samples(2)
    assert dashboards.values(node) == {"sample_timestamp_seconds": node.time(1)}


def test_the_number_of_series_is_bounded(dashboards):
    node = dashboards.node()
    devices = {f"eth{number}": [1] for number in range(100)}
    node.sample({"net": (counters("rx_bytes"), devices)}, jobs={str(n): {} for n in range(300)})
    values = dashboards.values(node)
    assert sum("eth" in name for name in values) == 64
    assert sum("jobid" in name for name in values) == 256
    assert values["left_out"] == 36 + 44


def test_a_sites_own_metrics(dashboards):
    node = dashboards.node()
    node.samples(2)
    own = "[metric jobstats_vector_total]\nhelp = x\nfrom = hw_core: VECTOR_FLOPS\n"
    dashboards.add_metrics(own + "[metric jobstats_node_cpus]\nenabled = no\n")
    values = dashboards.values(node)
    assert values["vector_total"] == 16e9 * STEP and "node_cpus" not in values
    for text, complaint in [
        (own.replace("_total", ""), "ends in _total"),
        (own.replace("hw_core: VECTOR_FLOPS", "cpu: usr"), "no such key"),
        (own.replace("VECTOR_FLOPS", "2 *"), "site.ini"),
        (own.replace("hw_core", ""), "needs a type"),
        (own + "device_label = job\n", "name of a label"),
    ]:
        dashboards.add_metrics(text)
        assert complaint in dashboards.ship(status=1).stderr


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("net (eth* !lo): rx_bytes + 2*tx_bytes", {"x_total": 1002 * STEP}),
        ("im* hw_*: CYCLES", {"x_total": 8e9 * STEP}),
        ("n?t (lo): -1*RxBytes + 3*tx_bytes", {"x_total": 2 * STEP}),
        ("osc: read_bytes | upper: a-b", {'x_total{bound="upper"}': 500 * STEP}),
        # As release 0.1.0 allowed it.
        ("net :rx_bytes+2e-0 * tx_bytes-1E+0*rx_errors?\nexcept = lo", {"x_total": 1002 * STEP}),
    ],
)
def test_a_metric_takes_the_recipes_of_signals(dashboards, recipe, expected):
    node = dashboards.node()
    node.samples(2)
    dashboards.add_metrics(f"[metric jobstats_x_total]\nhelp = x\nfrom = {recipe}\n")
    values = dashboards.values(node)
    assert {name: values[name] for name in values if name.startswith("x_")} == expected


@pytest.mark.parametrize(
    ("line", "devices"),
    [
        ("except = eth*", ["lo"]),
        ("except =", ["eth0", "lo"]),
        ("from = net: tx_bytes", ["eth0"]),
        ("from = net (*): tx_bytes", ["eth0", "lo"]),
    ],
)
def test_devices_stay_left_out_until_a_site_names_others(dashboards, line, devices):
    node, name = dashboards.node(), "jobstats_node_network_receive_bytes_total"
    node.sample()
    dashboards.add_metrics(f"[metric {name}]\n{line}\n")
    assert re.findall(name + '{.*device="(.*)"', dashboards.page(node.host)) == devices


def test_the_figures_of_gpfs_power_and_gpus(dashboards):
    node = dashboards.node()
    for t in 0, STEP:
        node.sample(with_devices(t))
    values = dashboards.values(node)
    expected = {
        "node_power_watts": 900,
        "node_gpfs_read_bytes_total": 100 * STEP,
        "node_gpfs_written_bytes_total": STEP,
        'node_gpu_throttled{gpu="GPU-a",cause="throttled_heat"}': 1,
        'node_gpu_sm_seconds_total{gpu="GPU-a"}': 0.6 * STEP,
        'job_gpu_sm_seconds_total{jobid="7",gpu="GPU-b"}': 0.2 * STEP,
        'job_gpu_tensor_seconds_total{jobid="7",gpu="GPU-a"}': 0.2 * STEP,
        'job_gpu_dram_seconds_total{jobid="7",gpu="GPU-a"}': 0,
        'job_energy_joules_total{jobid="8"}': 150 * STEP,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_counters_that_failed_calibration_have_a_series(dashboards):
    node = dashboards.node()
    node.sample({"calibration": (gauges("flops_error traffic_error"), {"-": [2, 0]})})
    values = dashboards.values(node)
    assert values['node_calibration_error{check="flops_error"}'] == 2
    assert values['node_calibration_error{check="traffic_error"}'] == 0


def test_every_kind_of_fabric_port_has_a_series(dashboards):
    node = dashboards.node()
    keys = counters("rx_bytes tx_bytes soft_rx_bytes soft_tx_bytes", "B")
    for t in 0, STEP:
        rdma = {"efa_0/1": [2 * t, 0, None, None], "rxe0/1": [None, None, 3 * t, 0]}
        node.sample(steady(t) | {"slingshot": (keys[:2], {"cxi0": [t, 0]}), "rdma": (keys, rdma)})
    page = dashboards.page(node.host)
    found = re.findall(r'jobstats_node_fabric_receive_bytes_total{.*port="(.*)"} (\S+)', page)
    assert {port: float(count) / STEP for port, count in found} == {
        **{"mlx5_0/1": 160e6, "cxi0": 1},
        **{"efa_0/1": 2, "rxe0/1": 3},
    }


def test_the_released_metrics_give_the_same_as_todays(dashboards):
    nodes = dashboards.node(), dashboards.node()
    nodes[1].start = nodes[0].start
    nodes[0].samples(5)
    today = dashboards.values(nodes[0])
    dashboards.add_metrics((FORMATS / "prometheus-0.1.0.ini").read_text())
    nodes[1].samples(5)
    assert dashboards.values(nodes[1]) == today


def test_the_released_state_is_counted_on_from(dashboards):
    """It is of a node's first three samples, which began at this time."""
    node, start = dashboards.node(), 1_700_000_010
    node.start, node.n_samples = start, (node.start - start) // STEP
    shutil.copy(FORMATS / "prometheus-state-1", node.folder / ".prometheus-textfile")
    seconds = node.n_samples * STEP
    node.sample()
    values = dashboards.values(node)
    assert values['node_network_receive_bytes_total{device="eth0"}'] == 1000 * seconds
    assert values['job_flops_total{jobid="8"}'] == pytest.approx(6e9 * seconds, rel=1e-12)


@pytest.mark.parametrize("keys", [{"push": "s3://a"}, {"textfile": "a"}, {"text_file": "/a"}])
def test_bad_settings(dashboards, keys):
    dashboards.node().sample()
    dashboards.configure(**keys)
    assert next(iter(keys)) in dashboards.ship(status=1).stderr


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_no_failure_spoils_the_totals(injector, build, dashboards, tmp_path):
    node = dashboards.node()
    node.samples(2)
    old = dashboards.page(node.host)
    node.samples(2)
    saved = shutil.copytree(dashboards.spool, tmp_path / "saved")
    right = dashboards.page(node.host)

    def prepare():
        shutil.rmtree(dashboards.spool)
        shutil.copytree(saved, dashboards.spool)

    with dashboards.config.open("a") as config:
        config.write(f"[daemon]\nspool = {dashboards.spool}\n")
    command = [dashboards.program.path, "--config", dashboards.config]
    for point, _ in each_failure(injector(build, tmp_path), command, prepare, 8):
        assert [page.read_text() for page in dashboards.pages.glob("*.prom")] in ([old], [right])
        assert dashboards.page(node.host) == right, point


class WebServer(Server):
    def start(self):
        self.endpoint = f"http://{self.address}:{self.port}"
        return self.launch(self.command(f"{self.address}:{self.port}"))

    def get(self, path, **query):
        with contextlib.closing(http.client.HTTPConnection(self.address, self.port)) as connection:
            connection.request("GET", f"{path}?{urllib.parse.urlencode(query)}")
            answer = connection.getresponse()
            text = answer.read().decode()
        assert answer.status == 200, text
        return text


class NodeExporter(WebServer):
    def command(self, address):
        words = ["--collector.disable-defaults", "--collector.textfile"]
        words += [
            f"--collector.textfile.directory={self.folder}",
            f"--web.listen-address={address}",
        ]
        return [find_program("prometheus-node-exporter"), *words]


class Victoria(WebServer):
    options = ()

    def command(self, address):
        words = [f"-httpListenAddr={address}", f"-storageDataPath={self.folder}/data"]
        words += ["-search.disableCache", "-search.latencyOffset=1s", "-memory.allowedBytes=200MB"]
        return [find_program("victoria-metrics"), *words, *self.options]

    def stop(self):
        if self.process:  # it has answered for points that are only in memory
            self.process.terminate()
            self.process.wait(timeout=120)
        super().stop()

    def points(self, selector):
        self.get("/internal/force_flush")
        lines = map(json.loads, self.get("/api/v1/export", **{"match[]": selector}).splitlines())
        pairs = (zip(line["timestamps"], line["values"], strict=True) for line in lines)
        return sorted((stamp / 1000, value) for stamp, value in itertools.chain(*pairs))

    def await_points(self, selector, count):
        eventually(lambda: len(self.points(selector)) >= count, timeout=60)
        return self.points(selector)


class DeduplicatingVictoria(Victoria):
    options = ("-dedup.minScrapeInterval=1ms",)


@pytest.fixture(scope="module")
def victoria(tmp_path_factory):
    yield from run_server(Victoria, tmp_path_factory)


@pytest.fixture
def deduplicating(tmp_path_factory):
    yield from run_server(DeduplicatingVictoria, tmp_path_factory)


@pytest.mark.system
def test_promtool_and_node_exporter_take_the_pages(dashboards, node):
    node.options["sources"] = OS_SOURCES
    node("begin", "42")
    node("collect")
    made = dashboards.node()
    for _ in range(2):
        made.sample(jobs={"7": {"user": ODD_TEXT, "account": "\udcff" + "é" * 200}, ODD_TEXT: {}})
    pages = {host: dashboards.page(host) for host in ("n01", made.host)}
    for page in pages.values():
        command = [find_program("promtool"), "check", "metrics"]
        checked = subprocess.run(command, input=page, text=True, capture_output=True)
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

    exporter = NodeExporter(dashboards.pages)
    try:
        scraped = exporter.start().get("/metrics")
    finally:
        exporter.stop()
    assert "node_textfile_scrape_error 0" in scraped
    for host, page in pages.items():
        lines = "\n".join(line for line in scraped.splitlines() if f'host="{host}"' in line)
        assert sorted(parse(lines, host).values()) == sorted(parse(page, host).values())
    real = parse(pages["n01"], "n01")
    assert real['job_cpus{jobid="42"}'] == real["node_cpus"] >= 1
    assert 0 < real["node_memory_used_bytes"] < real["node_memory_size_bytes"]


def cpu_seconds(node):
    return f'jobstats_job_cpu_seconds_total{{host="{node.host}",jobid="7"}}'


def true_cpu_seconds(node):
    return [(node.time(n), 1.5 * STEP * n) for n in range(node.n_samples)]


@pytest.mark.system
def test_every_sample_arrives_once_through_outages(dashboards, victoria, proxy):
    relay, node = proxy(victoria), dashboards.node(500)
    dashboards.configure(push=relay.endpoint, textfile=dashboards.pages)
    node.samples(5)
    assert "pushed 5 samples" in dashboards.ship().stdout
    assert "pushed 0 samples" in dashboards.ship().stdout
    node.samples(200)
    node.rotate()
    node.samples(290)
    with victoria.stopped():
        assert relay.endpoint in dashboards.ship(status=1).stderr
    assert list(node.folder.glob("*.jsp"))
    assert f" {node.time(494)}\n" in next(dashboards.pages.iterdir()).read_text()
    for status in (403, 500):
        relay.fault = lambda exchange, status=status: status
        assert str(status) in dashboards.ship(status=1).stderr

    before = len(relay.log)
    relay.fault = lambda exchange: 503 if len(relay.log) > before + 1 else None
    dashboards.ship(status=1)
    relay.fault = lambda exchange: None
    node.samples(5)
    dashboards.ship()
    assert victoria.await_points(cpu_seconds(node), 500) == true_cpu_seconds(node)


@pytest.mark.system
def test_what_is_sent_again_is_the_same(dashboards, deduplicating, proxy):
    relay, node = proxy(deduplicating), dashboards.node(10)
    dashboards.configure(push=relay.endpoint)
    node.samples(5)
    relay.fault = lambda exchange: "lose"
    dashboards.ship(status=1)
    relay.fault = lambda exchange: None
    node.samples(5)
    dashboards.ship()
    assert relay.log[-1].body.startswith(relay.log[0].body)
    assert deduplicating.await_points(cpu_seconds(node), 10) == true_cpu_seconds(node)


@pytest.mark.system
def test_no_time_gets_two_values(dashboards, victoria):
    node = dashboards.node(12)
    dashboards.configure(push=victoria.endpoint)
    node.samples(3)
    for _ in range(4):  # the clock is set back by over two samples
        node.sample(clock_error=-70)
    dashboards.ship()
    (node.folder / ".prometheus-push").write_bytes(b"damaged")
    assert "damaged" in dashboards.ship().stderr
    node.samples(2)
    dashboards.ship()
    times = [stamp - node.start for stamp, _ in victoria.await_points(cpu_seconds(node), 7)]
    assert times == [0, 30, 60, 80, 110, 210, 240]


@pytest.mark.system
def test_text_stays_text_in_victoria(dashboards, victoria):
    node = dashboards.node(1)
    dashboards.configure(push=victoria.endpoint)
    user = 'a"} 1,b=\\'
    node.sample(steady(1), jobs={"7": {"user": user, "account": "é"}})
    dashboards.ship()
    labels = f'host="{node.host}",user={json.dumps(user)},account="é"'
    assert victoria.await_points(f"jobstats_job_info{{{labels}}}", 1) == [(node.start, 1)]


def on_both(*values):
    return [{"a": value, "b": value} for value in values]


TRUTH = {
    "Job CPU usage": [{"7": 0.75, "8": 0.25}],
    "Job memory, fullest node": [{"7": 3 * GIB, "8": GIB}, {"7": 4 * GIB}],
    "Job floating point": [{"7": 36e9, "8": 12e9}],
    "Job cycles per instruction": [{"7": 2 / 3, "8": 2}],
    "Job GPU utilization": [{"7": 0.6}],
    "CPUs held, by user": [{"ada": 4, "bob": 4}],
    "CPU usage": on_both(0.5),
    "Memory in use": on_both(0.25),
    "Memory traffic": on_both(2 * 64 * 11e6),
    "Fabric": on_both(160e6, 4000),
    "Lustre": on_both(500, 2),
    "Power": on_both(100, 350, 900),
    "GPFS": on_both(100, 1),
    "Throttled GPUs": on_both(1),
    "Job GPU activity": [{"7": 0.4}, {"7": 0.1}, {"7": 0.05}],
    "Job share of power": [{"7": 1400, "8": 300}],
    "Age of the latest sample": on_both(10),
    # Over 16 samples: 8 events for the node and as many for its jobs in each, and 5 wraps.
    "Corrections": [
        {"multiplexed": 2 * 16 / STEP, "wrap": 2 * 5 / (16 * STEP)}
        | dict.fromkeys(["reset", "dip", "dropout", "unknown"], 0)
    ],
}


@pytest.mark.system
def test_every_query_of_the_grafana_dashboard(dashboards, victoria, prefix):
    dashboards.configure(push=victoria.endpoint)
    first = SteadyNode(dashboards.spool, "a", 60)
    second = SteadyNode(dashboards.spool, "b", 60)
    second.start = first.start
    for node in (first, second):
        for number in range(40):
            node.sample(with_devices(100 + number * STEP))
    dashboards.ship()
    dashboard = json.loads((prefix / "share/jobstats/grafana-dashboard.json").read_text())

    def fill(text):
        for name, value in {"$host": "a|b", "$job": ".+", "$__rate_interval": "8m"}.items():
            text = text.replace(name, value)
        return text

    def answer(target):
        victoria.get("/internal/force_flush")
        text = victoria.get("/api/v1/query", query=fill(target["expr"]), time=first.time(30) + 10)
        [label] = re.findall("{{(.*?)}}", target["legendFormat"])
        results = json.loads(text)["data"]["result"]
        return {one["metric"][label]: float(one["value"][1]) for one in results}

    panels = {one["title"]: one["targets"] for one in dashboard["panels"] if one["type"] != "row"}
    assert panels.keys() == TRUTH.keys()
    victoria.await_points('jobstats_left_out{host=~"a|b"}', 80)
    for title, targets in panels.items():
        for target, truth in zip(targets, TRUTH[title], strict=True):
            with contextlib.suppress(AssertionError):  # new series take a moment to be found
                eventually(lambda t=target, v=truth: answer(t) == pytest.approx(v, rel=1e-6), 10)
            assert answer(target) == pytest.approx(truth, rel=1e-6), title

    choices = {}
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        text = victoria.get(f"/api/v1/label/{label}/values", **{"match[]": fill(series)}, start=0)
        choices[variable["name"]] = set(json.loads(text)["data"])
    assert choices["job"] == {"7", "8"} and choices["host"] >= {"a", "b"}
