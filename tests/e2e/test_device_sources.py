"""Slingshot, EFA, RoCE, GPFS and a node's power, on made-up files, and their metrics."""

import json
import os
import shutil

import pytest
from made_job import IB_SW, NET, Host, MadeJob
from sampled_node import eventually, proc_stat


def put_all(node, folder, **files):
    for name, value in files.items():
        node.put(f"{folder}/{name}", f"{value}\n")


def test_slingshot(node):
    node.options["sources"] = "slingshot"
    for adapter, sent in ("cxi0", f"{2**50}@1718210521.374920113"), ("cxi1", "12"):
        folder = f"sys/class/cxi/{adapter}/device/telemetry"
        put_all(node, folder, hni_sts_tx_ok_octets=sent, hni_sts_rx_ok_octets="7@1.5")
    node.start()
    assert node.collect().values["slingshot"] == {
        "cxi0": {"tx_bytes": 2**50, "rx_bytes": 7},
        "cxi1": {"rx_bytes": 7},
    }
    assert "cxi1 gives no count" in node.status_of("slingshot")


def test_a_port_is_counted_by_one_source(node):
    node.options["sources"] = "ib,rdma"
    port = "sys/class/infiniband/{}/ports/1/{}counters".format
    put_all(node, port("efa_0", "hw_"), tx_bytes=1, rx_bytes=2)
    put_all(node, port("bnxt_re0", "hw_"), tx_bytes=40, rx_bytes=40)
    put_all(node, port("bnxt_re0", ""), port_xmit_data=10)
    put_all(node, port("irdma0", ""), port_xmit_data="N/A (no PMA)")
    octets = dict(ip4OutOctets=1, ip6OutOctets=2, ip4InOctets=4, ip6InOctets=8)
    put_all(node, port("irdma0", "hw_"), **octets)
    put_all(node, port("rxe0", "hw_"), sent_bytes=5, rcvd_bytes=6)
    node.put("sys/class/infiniband/rxe0/parent", "eth0\n")
    values = node.collect().values
    assert values["ib"] == {"bnxt_re0/1": {"port_xmit_data": 10}, "irdma0/1": {}}
    assert values["rdma"] == {
        "efa_0/1": {"tx_bytes": 1, "rx_bytes": 2},
        "irdma0/1": {"tx_bytes": 3, "rx_bytes": 12},
        "rxe0/1": {"soft_tx_bytes": 5, "soft_rx_bytes": 6},
    }


def test_soft_roce_that_counts_only_packets(node):
    def put(n):
        port = "sys/class/infiniband/rxe0/ports/1/hw_counters"
        put_all(node, port, sent_pkts=9 + 25 * n, rcvd_pkts=9)
        link = dict(tx_packets=100 * n, tx_bytes=4000 * n, rx_packets=n, rx_bytes=999 * n)
        put_all(node, "sys/class/net/eth0/statistics", **link)

    node.options["sources"] = "rdma"
    node.put("sys/class/infiniband/rxe0/parent", "eth0\n")
    put(1)
    node.start()
    node.collect()
    put(3)
    assert node.collect().values["rdma"] == {"rxe0/1": {"soft_tx_bytes": 2000, "soft_rx_bytes": 0}}


SLINGSHOT = "slingshot rx_bytes,E,U=B tx_bytes,E,U=B", "cxi0", 100, 200
EFA = "rdma rx_bytes,E,U=B tx_bytes,E,U=B", "efa_0/1", 10, 20
SOFT_ROCE = "rdma soft_rx_bytes,E,U=B soft_tx_bytes,E,U=B", "rxe0/1", 300, 300
HSN = NET, "hsn0", 1, 2


@pytest.mark.parametrize(
    "ports, fabric, bound, ethernet",
    [
        ([SLINGSHOT, HSN], 300, None, 1000),
        ([HSN], 3, "lower", 1000),
        ([EFA], 30, None, 1000),
        ([SOFT_ROCE], 600, "estimate", 400),
        ([(IB_SW, "mlx5_0/1", 4, 0), SLINGSHOT, EFA], 334, None, 1000),
    ],
)
def test_a_byte_is_the_fabrics_or_ethernets(jobstats, tmp_path, ports, fabric, bound, ethernet):
    host = Host().counters(NET, "eth0", 500, 500)
    for port in ports:
        host.counters(*port)
    metrics = MadeJob(jobstats, tmp_path, [host], step=30).metrics()
    assert metrics["fabric_traffic"]["value"] == pytest.approx(fabric)
    assert metrics["fabric_traffic"].get("bound") == bound
    assert metrics["ethernet_traffic"]["value"] == pytest.approx(ethernet)


# ---- GPFS ----

ANSWER = (
    "_fs_io_s_ _n_ 10.0.0.6 _nn_ n01 _rc_ 0 _t_ 9 _tu_ 9 _cl_ east _fs_ work _d_ 48 "
    "_br_ 1 _bw_ 2 _oc_ 3 _cc_ 4 _rdc_ 5 _wc_ 6 _dir_ 7 _iu_ 8"
)


@pytest.fixture
def mmpmon(node, tmp_path):
    def install(script, settings=""):
        path = tmp_path / "mmpmon"
        path.unlink(missing_ok=True)
        path.write_text(f'#!/bin/sh\n[ "$1 $2 $(cat)" = "-p -s once fs_io_s" ] || exit\n{script}\n')
        path.chmod(0o755)
        node.config.write_text(f"[gpfs]\nmmpmon = {path}\n{settings}")

    node.options["sources"] = "cpu,gpfs"
    return install


def test_gpfs(node, mmpmon):
    unmounted = "_fs_io_s_ _n_ 10.0.0.6 _nn_ n01 _rc_ 1 _t_ 9 _tu_ 9 _cl_ - _fs_ - _d_ -"
    mmpmon(f"printf '%s\\n%s\\n%s' '{ANSWER}' '{unmounted}' '{ANSWER.replace('work', 'cut')}'")
    keys = [
        "read_bytes",
        "write_bytes",
        "opens",
        "closes",
        "reads",
        "writes",
        "readdirs",
        "inode_updates",
    ]
    assert node.collect().values["gpfs"] == {"work": dict(zip(keys, range(1, 9), strict=True))}


def test_gpfs_as_recorded(node, mmpmon, data):
    mmpmon(f"cat {data}/devices/mmpmon-fs_io_s.txt")
    rows = node.collect().values["gpfs"]
    assert (rows["scratch"]["read_bytes"], rows["project"]["inode_updates"]) == (205607400434, 169)


def test_what_mmpmon_complains_of_is_shown(node, mmpmon):
    mmpmon("echo 'Could not connect to file system daemon.' >&2; exit 50")
    node.start()
    assert "gpfs" not in node.collect().values
    assert "status 50: Could not connect" in node.status_of("gpfs")


def test_an_mmpmon_that_hangs_is_ended_and_holds_up_nothing(node, mmpmon, tmp_path):
    flag = tmp_path / "hang"
    mmpmon(f"[ -e {flag} ] && exec sleep 600; echo {ANSWER}", "timeout = 1")
    node.start()
    flag.touch()
    sample = node.collect()
    assert "cpu" in sample.values and "gpfs" not in sample.values
    flag.unlink()
    eventually(lambda: "gpfs" in node.collect().values)


def test_a_process_that_mmpmon_leaves_stuck_gets_no_company(node, mmpmon, tmp_path):
    os.mkfifo(tmp_path / "stuck")
    mmpmon("")
    node.start()
    node.collect()
    mmpmon(f"echo >>{tmp_path}/runs; cat {tmp_path}/stuck &")
    try:
        assert all("cpu" in node.collect().values for _ in range(2))
        assert node.status_of("gpfs").split()[1] == "hung"
        eventually(lambda: (tmp_path / "runs").exists() and (tmp_path / "runs").read_text())
        assert (tmp_path / "runs").read_text() == "\n"
    finally:
        mmpmon("")
        (tmp_path / "stuck").write_text("")


# ---- A node's power ----


def cray(node, joules, of_gpus=0, ticks=(0, 0, 0, 0)):
    """`ticks` is each CPU's busy time. They are otherwise idle, and a joule takes a tick."""
    node.options["sources"] = "power"
    files = dict(energy=f"{joules} J 17 us", power="500 W 17 us", freshness=9, power_cap="0 W")
    put_all(node, "sys/cray/pm_counters", **files, accel0_energy=f"{of_gpus} J", accel0_power="9 W")
    lines = [f"cpu{n} {busy} 0 0 {joules - busy} 0 0 0 0\n" for n, busy in enumerate(ticks)]
    node.put("proc/stat", f"cpu  1 1 1 1\n{''.join(lines)}intr 0\n")


def shares(node):
    return {job: row["energy"] / 1000 for job, row in node.collect().values["job_energy"].items()}


def test_cray(node):
    cray(node, 7468812, 55)
    assert node.collect().values["power"] == {
        "accel0": dict(energy=55, power=9000),
        "node": dict(energy=7468812, power=500_000),
    }


def test_jobs_share_the_energy_by_their_cpus_and_their_work(node, jobstats):
    cray(node, 0)
    node.start()
    node("begin", "busy", "--set", "cpus=0")
    node("begin", "idle", "--set", "cpus=1-2")
    cray(node, 600, ticks=(600, 0, 0, 0))
    node("begin", "beside", "--set", "cpus=2")
    assert shares(node) == pytest.approx({"busy": 300, "idle": 200, "beside": 0}, abs=0.01)
    node("end", "busy")
    node("begin", "anywhere")
    cray(node, 1000, ticks=(600, 0, 0, 0))
    assert shares(node) == pytest.approx({"idle": 350, "beside": 50, "anywhere": 200}, abs=0.01)
    node("end", "idle")
    metrics = json.loads(jobstats("show", "idle", "-a", node.spool, "--format=json").stdout)
    share, whole = metrics["metrics"]["energy_share"], metrics["metrics"]["node_energy"]
    assert (share["value"], share.get("shared")) == (pytest.approx(350, abs=0.01), None)
    assert (whole["value"], whole["shared"]) == (1000, True)
    usage = jobstats("usage", "-a", node.spool, "--format=json", "-w", "job == 'idle'").stdout
    assert json.loads(usage)["energy_kwh"] == pytest.approx(350 / 3.6e6, rel=1e-4)


def test_the_gpus_energy_goes_to_the_jobs_that_hold_them(node):
    cray(node, 0)
    node.start()
    for job, cpus, gpus in ("1", "0", "a,b,c"), ("2", "1", "d"), ("3", "2-3", "none"):
        node("begin", job, "--set", f"cpus={cpus}", "--set", f"gpus={gpus}")
    cray(node, 1200, 800)
    assert shares(node) == pytest.approx({"1": 700, "2": 300, "3": 200}, abs=0.01)
    cray(node, 1300, 5000)  # a meter at fault gives away no more than the node used
    assert sum(shares(node).values()) == pytest.approx(1300, abs=0.01)


def acpi(node, *watts, inner="/device"):
    node.options["sources"] = "power"
    node.put("proc/stat", proc_stat({0: 1, 1: 1}))
    shutil.rmtree(node.root / "sys", ignore_errors=True)
    put_all(node, "sys/class/hwmon/hwmon0", name="amdgpu", power1_average=1)
    for number, value in enumerate(watts, 1):
        folder = f"sys/class/hwmon/hwmon{number}{inner}"
        put_all(node, folder, name="power_meter", power1_average=value * 10**6)


@pytest.mark.parametrize("inner", ["/device", ""], ids=["older kernels", "newer kernels"])
def test_acpi(node, inner):
    acpi(node, 400, inner=inner)
    node.start()
    node("begin", "1")
    first, last = node.samples()[-1].values, node.collect().values
    assert last["power"]["node"]["power"] == 400_000
    used = last["power"]["node"]["summed_energy"] - first["power"]["node"]["summed_energy"]
    assert used > 0 and last["job_energy"]["1"]["energy"] == pytest.approx(used, abs=2)


def test_acpi_meters_are_added_up_only_as_told(node):
    def of_node(*watts):
        acpi(node, *watts)
        return node.collect().values["power"]["node"]

    assert of_node(0) == of_node(4294967) == of_node(300, 90, 200) == {}
    node.config.write_text("[power]\nmeters = acpi0 acpi2\n")
    assert (of_node(300, 90, 200), of_node(300, 90, 0)) == ({"power": 500_000}, {})
