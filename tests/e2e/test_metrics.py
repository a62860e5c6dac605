"""Metrics of made-up jobs whose true figures are known, and of the public data."""

import pytest
from made_job import GIB, IB, IB_SW, LLITE, NET, NFS, Host, MadeJob, with_counters, with_gpus
from tacc_writer import MEM, Answers, record, write

BLOCK = "block rd_sectors,E,U=512B wr_sectors,E,U=512B"
SNB = "intel_snb CTL0,C CTL1,C CTL2,C CTR0,E,W=48 CTR1,E,W=48 CTR2,E,W=48"
SNB_WORDS = (0x438010, 0x431010, 0x430211)


@pytest.fixture
def make(jobstats, tmp_path):
    return lambda *hosts, **columns: MadeJob(jobstats, tmp_path, hosts, **columns)


def full_host(usage):
    host = with_gpus(40, 80, host=with_counters(cpi=0.5, vector_share=0.25, host=Host(usage)))
    host.counters("imc read_bytes,E,U=B write_bytes,E,U=B", "0/0", 6e9, 2e9)
    host.counters("energy package,E,U=uJ dram,E,U=uJ", 0, 90e6, 10e6)
    host.counters("osc read_bytes,E,U=B write_bytes,E,U=B", "/work", 3e6, 4e6)
    host.counters(NET, "eth0", 1e6, 2e6).counters(IB_SW, "mlx/1", 1e8, 3e8)
    host.counters(NFS + " vfs_open,E", "/home", 500, 250, 5).counters(LLITE, "/work", 20, 10)
    host.gauges("calibration core_flops bandwidth", "-", 1e10, 32e9)
    gpfs = "gpfs read_bytes,E write_bytes,E opens,E closes,E readdirs,E inode_updates,E"
    host.counters(gpfs, "work", 100, 200, 1, 2, 4, 8)
    host.counters("power energy,E", "node", 700).counters("power energy,E", "cpu", 90)
    host.counters("job_energy energy,E", "1", 600_000)
    # One call makes only gauges or only counters, so the counter is given as its level.
    for package in 0, 1:
        host.gauges("clock busy_khz throttled,E", package, 2_500_000, lambda t: 100 * t)
    for gpu in 1, 3:
        host.counters("gpu_activity sm,E tensor,E memory,E", gpu, gpu * 2e5, gpu * 1e5, gpu * 5e4)
    return host.counters(BLOCK, "sda", 10, 30)


def test_every_metric(make):
    metrics = make(full_host([1, 1, 1, 1]), full_host([1, 1, 0, 0])).metrics()
    assert {name: metric["value"] for name, metric in metrics.items()} == pytest.approx(
        {
            "cpu_usage": 0.75,
            "core_usage": 0.75,
            "cores_used": 6,
            "flops": 8e9,
            "vector_share": 0.25,
            "cpi": 0.5,
            "clock_rate": 16e9 / 6,
            "cache_fills": 24e9,
            "memory_bandwidth": 16e9,
            "arithmetic_intensity": 0.5,
            "memory_peak": 9 * GIB,
            "memory_usage": 0.9,
            "fabric_traffic": 8e8,
            "ethernet_traffic": 6e6,
            "disk_traffic": 2 * 40 * 512,
            "nfs_traffic": 1500,
            "lustre_traffic": 14e6,
            "gpfs_traffic": 600,
            "metadata_rate": 100,
            "gpu_usage": 0.6,
            "gpu_memory_peak": 2 * GIB,
            "gpu_power": 800,
            "gpu_sm_usage": 0.4,
            "gpu_tensor_usage": 0.2,
            "gpu_bandwidth_usage": 0.1,
            "gpu_throttling": 0.5,
            "busy_clock_rate": 2.5e9,
            "cpu_throttling": 0.1,
            "node_power": 1400,
            "node_energy": 1400 * 3600,
            "energy_share": 1200 * 3600,
            "power": 1000,
            "energy": 3.6e6,
            "host_imbalance": 1 / 3,
            "core_imbalance": 1 / 3,
            "time_imbalance": 0,
            "flops_of_peak": 0.1,
            "bandwidth_of_peak": 0.25,
        }
    )


def test_imbalance_over_time(make):
    metrics = make(Host([lambda t: 1 if t < 1800 else 0.5] * 4)).metrics()
    assert metrics["time_imbalance"]["value"] == pytest.approx(1 / 3)


def test_what_was_not_recorded_is_unknown_with_a_reason(make):
    metrics = make(Host(), accounting=False).metrics()
    known = {name for name, metric in metrics.items() if metric["value"] is not None}
    assert known == {
        "cpu_usage",
        "core_usage",
        "cores_used",
        "memory_peak",
        "core_imbalance",
        "time_imbalance",
    }
    assert all(metrics[name]["reason"] for name in set(metrics) - known)


def test_the_memory_in_use_at_its_begin_is_not_yet_the_jobs(answers):
    write(answers.path, "n1", [MEM], record(0, "1", "%begin 1", "mem 0 900 500 1 1"))
    peak = answers.show("1")["metrics"]["memory_peak"]
    assert peak["value"] is None and "only one sample" in peak["reason"]


def test_a_job_without_samples_has_no_figures(make):
    run = make(None, None).show("1")
    assert {metric["reason"] for metric in run["metrics"].values()} == {"no node has samples"}
    assert (run["quality"]["nodes"], run["quality"]["hosts_with_data"]) == (2, 0)


@pytest.mark.parametrize(
    "ports, others",
    [
        ("eth0 eth1", "lo ib0 bond0 br0 eth0.12 vlan7 docker0 veth1a"),
        ("eno1 enp65s0f0np0", "lo ibp1s0 team0 eno1.5 virbr0"),
        ("peth0 peth1", "eth0 peth0.2 macvtap0"),
        ("data0 mgmt", "lo ib0 bond0 br-ex data0.3"),
    ],
)
def test_only_physical_ethernet_counts(make, ports, others):
    host = Host()
    for name in f"{ports} {others}".split():
        host.counters(NET, name, 100, 50)
    assert make(host).metrics()["ethernet_traffic"]["value"] == pytest.approx(300)


def test_only_whole_disks_count(make):
    host = Host()
    disks = "sda sdab nvme0n1 nvme10n2 vda xvda mmcblk0"
    for (
        name
    ) in f"{disks} sda1 sdab12 nvme0n1p1 nvme0c0n1 vda2 mmcblk0p1 dm-0 md0 loop1 zram0".split():
        host.counters(BLOCK, name, 1, 1)
    assert make(host).metrics()["disk_traffic"]["value"] == pytest.approx(7 * 1024)


def test_the_fabric_is_read_from_its_best_source(make):
    both = Host().counters(IB, "mlx.1", 10, 10).counters(IB_SW, "mlx/1", 500, 500)
    fabric = make(both.counters(IB_SW, "scif0/1", 7, 7)).metrics()["fabric_traffic"]
    assert fabric["value"] == pytest.approx(1000) and "bound" not in fabric


def test_names_of_version_3(make):
    host = Host(usage=())
    host.counters("host_cpu user,E,U=cs nice,E,U=cs system,E,U=cs", 0, 40, 0, 10)
    host.counters("host_" + NET, "eth0", 1, 2).counters("host_" + BLOCK, "sda", 1, 0)
    host.counters("lustre_mdc reqs,E", "/work", 12).gauges("nvidia_gpu gpu_util", 0, 30)
    host.counters("host_opa port_rcv_data,E port_xmit_data,E", "hfi1/1", 1, 1)
    values = {name: metric["value"] for name, metric in make(host).metrics().items()}
    wanted = {"cpu_usage": 0.5, "ethernet_traffic": 3, "disk_traffic": 512, "metadata_rate": 12}
    wanted |= {"gpu_usage": 0.3, "fabric_traffic": 16}
    assert {name: values[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("n_reprogrammed", [0, 1, 3])
def test_counters_that_were_set_to_other_events(make, n_reprogrammed):
    host = Host()
    for cpu in range(4):
        taken = cpu < n_reprogrammed
        words = [
            lambda t, w=w, taken=taken: 0x43003C if taken and t > 300 else w for w in SNB_WORDS
        ]
        host.gauges(SNB, cpu, *words, *[lambda t: 1000 + 1e6 * t] * 3)
    flops = make(host).metrics()["flops"]
    if n_reprogrammed:
        assert flops["value"] is None and "other events" in flops["reason"]
    else:
        assert flops["value"] == pytest.approx(28e6) and flops["bound"] == "upper"


@pytest.mark.parametrize("used", [0, -60 * 1024])
def test_memory_that_is_never_above_zero_is_unknown(make, used):
    host = Host(memory=0).gauges(MEM, 1, 9000, 100, 100 - used // 1024, 0)
    metrics = make(host).metrics()
    for name in "memory_peak", "memory_usage":
        assert metrics[name]["value"] is None and "any memory in use" in metrics[name]["reason"]


def test_a_level_below_zero_counts_as_not_recorded(make):
    job = make(Host(memory=0).gauges(MEM, 1, 9000, 100, lambda t: 900 if t == 600 else 40, 0))
    job.add_schema_file("metrics", "[metric level]\nformula = sum(rate(memory))\n")
    level = job.metrics()["level"]
    assert level["value"] == pytest.approx(60 * 1024 * 10 / 12) and level["bound"] == "lower"


def test_sandy_bridge_with_only_the_sse_counter_gives_an_estimate(make):
    host = Host()
    for cpu in range(4):
        host.gauges("intel_snb CTL0,C CTR0,E,W=48", cpu, 0x439010, lambda t: 1000 + 1e6 * t)
    flops = make(host).metrics()["flops"]
    assert flops["value"] == pytest.approx(4e6) and flops["bound"] == "estimate"


def test_counters_that_never_count_give_no_figure(make):
    host = Host().counters("imc read_bytes,E,U=B write_bytes,E,U=B", "0/0", 0, 0)
    for cpu in range(4):
        host.counters("hw_core CYCLES,E INSTRUCTIONS,E", cpu, 0, 0)
    metrics = make(host.counters(NET, "eth0", 0, 0)).metrics()
    for name in "memory_bandwidth", "cpi", "clock_rate":
        assert metrics[name]["value"] is None and "never counted" in metrics[name]["reason"]
    assert metrics["ethernet_traffic"]["value"] == 0


def test_one_interval_has_no_imbalance_over_time(make):
    imbalance = make(Host(), seconds=300).metrics()["time_imbalance"]
    assert imbalance["value"] is None and "too few samples" in imbalance["reason"]


def test_a_host_without_a_figure_is_left_out(make):
    made = make(with_gpus(50), with_gpus(None))
    metrics = made.metrics()
    assert (
        metrics["gpu_usage"]["value"] == pytest.approx(0.5) and metrics["gpu_usage"]["hosts"] == 1
    )


def test_a_site_adds_a_metric(make):
    made = make(
        Host().counters("beegfs read,E,U=B", "a", 5).counters("beegfs read,E,U=B", "test", 9)
    )
    made.add_schema_file(
        "metrics",
        "[signal beegfs]\nfrom = beegfs (!test): 2*read\n"
        "[metric beegfs_traffic]\nlabel = BeeGFS\nunit = things/s\nformula = sum(rate(beegfs))\n",
    )
    assert made.metrics()["beegfs_traffic"]["value"] == pytest.approx(10)
    assert "BeeGFS" in made.run("show", "1")
    assert "sum(rate(beegfs))" in made.run("schema", "--metrics")


def test_public_samples(jobstats, data):
    def metrics(folder, job):
        return Answers(jobstats, data / folder).show(job)["metrics"]

    assert metrics("nehalem", "20")["flops"]["value"] is None
    assert "RAPL" in metrics("haswell", "1")["power"]["reason"]
    stampede = metrics("stampede", "1835740")
    assert stampede["clock_rate"]["value"] == pytest.approx(3.1e9, rel=0.01)  # its turbo speed
    assert stampede["arithmetic_intensity"]["bound"] == "upper"
    assert "bound" not in stampede["fabric_traffic"]


def test_gpus_as_tacc_stats_2_recorded_them(jobstats, tmp_path):
    schema = "nvidia_gpu memtotal,U=B memfree,U=B memused,U=B power,U=mW utilization"
    host = Host().gauges(schema, 0, 9000, 8000, 1000, 200_000, 80)
    host.gauges(schema, 1, 9000, 6000, 3000, 50_000, 0)
    made = MadeJob(jobstats, tmp_path, [host])
    values = [made.metrics()[f"gpu_{name}"]["value"] for name in ("usage", "memory_peak", "power")]
    assert values == pytest.approx([0.4, 3000, 250]) and "idle_gpu" in made.findings()
