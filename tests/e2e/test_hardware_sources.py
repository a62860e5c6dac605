"""InfiniBand, Lustre, NFS, energy and the memory controllers, on recorded and made-up files."""

import json
import os
import shutil
import subprocess
import tarfile
import time

import pytest
from sampled_node import Clocks, eventually


def unpack(node, data, name, sources):
    with tarfile.open(data / "kernel" / f"{name}.tar.gz") as archive:
        archive.extractall(node.root)
    node.options |= {"root": node.root, "sources": sources}


def test_infiniband_and_omni_path(node, data):
    unpack(node, data, "infiniband-a", "ib")
    ports = node.collect().values["ib"]
    assert list(ports) == ["hfi1_0/1", "mlx4_0/1", "mlx4_0/2", "mlx5_0/1"]
    for port, row in ports.items():
        folder = node.root / "sys/class/infiniband" / port.replace("/", "/ports/") / "counters"
        assert len(row) == 17
        assert row == {key: int((folder / key).read_text()) for key in row}
    node.config.write_text("[ib]\nomni_path_unit = 8\n")
    ports = node.collect().values["ib"]
    assert ports["hfi1_0/1"]["port_rcv_data"] == 2 * 345091702026
    assert ports["mlx5_0/1"]["port_rcv_data"] == 18126345378


def test_infiniband_without_some_counters(node, data):
    unpack(node, data, "infiniband-b", "ib")
    ports = node.collect().values["ib"]
    assert ports["i40iw0/1"] == {}
    assert "symbol_error" not in ports["mlx4_0/1"]
    assert ports["mlx4_0/1"]["port_rcv_packets"] == 6825908347
    assert ports["mlx4_0/1"]["port_xmit_discards"] == 5
    assert ports["mlx4_0/2"]["port_xmit_data"] == 3733440  # only counters_ext has it


def test_an_infiniband_counter_that_says_nothing_is_absent(node):
    counters = "sys/class/infiniband/mlx4_0/ports/1/counters"
    node.options["sources"] = "ib"
    node.put(f"{counters}/port_xmit_data", "N/A (no PMA)\n")
    node.put(f"{counters}/port_rcv_data", "7\n")
    node.put(f"{counters}/port_rcv_packets", f"{2**32 - 1}\n")
    node.start()
    assert node.collect().values["ib"] == {"mlx4_0/1": {"port_rcv_data": 7}}
    assert "stuck" in node.status_of("ib")
    node.put("sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "9\n")
    shutil.rmtree(node.root / "sys/class/infiniband/mlx4_0")
    assert node.collect().values["ib"] == {"mlx5_0/1": {"port_rcv_data": 9}}


def test_a_count_of_infiniband_data_is_four_bytes(node, jobstats):
    node.options["sources"] = "ib"
    for verb, count in ("begin", 2**40), ("end", 2**40 + 1):
        node.put("sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data", f"{count}\n")
        node(verb, "1")
    rows = jobstats("series", "1", "ib", "port_xmit_data", "-a", node.spool, "--format=csv").stdout
    assert rows.splitlines()[-1].endswith(",mlx5_0/1,4")


def nonzero(rows):
    return {device: {k: v for k, v in row.items() if v} for device, row in rows.items()}


def test_lustre_2_10(node, data):
    unpack(node, data, "lustre-2.10", "llite,osc,mdc,lnet")
    values = node.collect().values
    mount = "lustrefs-ffff88105db50000"
    assert nonzero(values["llite"])[mount] == {
        **dict(read_bytes=4194304, write_bytes=93813797294080, open=136, close=96, readdir=12),
        **dict(truncate=134, getattr=41, alloc_inode=2, getxattr=85, removexattr=134),
        **dict(inode_permission=398),
    }
    assert values["llite"][mount]["mkdir"] == 0
    waits = [110282569237, 2605721, 2487976, 2503101, 2436371, 2458476, 2456353]
    assert nonzero(values["osc"]) == {
        mount: {
            **dict(write_bytes=65298098221056, ost_write=18210286, ost_punch=134, ost_statfs=14),
            **dict(reqs=18215581 + 7350 + 7349 + 4 * 7348, wait=sum(waits)),
        }
    }
    assert nonzero(values["mdc"])[mount] == {
        **dict(ldlm_cancel=28, mds_close=11, mds_getattr=1, mds_readpage=4, mds_statfs=2),
        **dict(reqs=7604, wait=3103430),
    }
    assert nonzero(values["lnet"])["-"] == dict(
        tx_msgs=101719323, rx_msgs=101719291, tx_bytes=21201322992, rx_bytes=53029565353720
    )


def test_lustre_2_14_under_debugfs(node, data):
    text = (data / "kernel/lustre-2.14-llite.txt").read_text()
    name, stats = text.split("\nllite.")[1].split(".stats=\n")
    node.options["sources"] = "llite"
    node.put(f"sys/kernel/debug/lustre/llite/{name}/stats", stats)
    row = node.collect().values["llite"][name]
    assert (row["open"], row["mkdir"], row["ioctl"]) == (35955554, 17987059, 114)
    assert row["read_bytes"] == 0


TIMES = "snapshot_time 1710759783.27 secs.nsecs\nstart_time 17.5 secs.nsecs\n"


def test_lustre_with_odd_lines(node):
    node.options["sources"] = "llite,osc"
    folder = "sys/kernel/debug/lustre"
    lines = "novel 3 samples [reqs]\nread_bytes 2 samples [bytes] 1 5 -6 -9\nwrite_bytes 4\n"
    node.put(f"{folder}/llite/my-fs-ffff01/stats", TIMES + lines + "open 7 samples [usecs] 1 2 3\n")
    for target, size in ("OST0000-osc-ffff01", 1), ("OST0001-osc-ffff01", 2), ("OST0000-osc-ff", 4):
        line = f"read_bytes 1 samples [bytes] 1 1 {size}\n"
        node.put(f"{folder}/osc/my-fs-{target}/stats", TIMES + line)
    values = node.collect().values
    row = values["llite"]["my-fs-ffff01"]
    assert (row["read_bytes"], row["open"], "write_bytes" in row) == (2**64 - 6, 7, False)
    assert nonzero(values["osc"]) == {
        "my-fs-ff": {"read_bytes": 4},
        "my-fs-ffff01": {"read_bytes": 3},
    }


def test_lustre_that_cannot_be_read_says_so(node):
    node.options["sources"] = "llite,osc,lnet"
    node.put("sys/fs/lustre/llite/work-ffff01/uuid", "")
    node.put("sys/module/lnet/refcnt", "1\n")
    node.put("proc/fs/lustre/osc/work-OST0000-osc-ffff01/stats", TIMES)
    node.put("proc/fs/lustre/osc/work-OST0001-osc-ffff01/stats", "")
    node.start()
    values = node.collect().values
    assert "llite" not in values and "lnet" not in values
    assert values["osc"] == {"work-ffff01": {}}
    assert "debugfs" in node.status_of("llite") and "debugfs" in node.status_of("lnet")
    assert "OST0001" in node.status_of("osc")


def test_nfs(node, data):
    unpack(node, data, "proc", "nfs")
    node.put("proc/1/mountstats", next(node.root.glob("proc/*/mountstats")).read_text())
    mounts = nonzero(node.collect().values["nfs"])
    # The second mount repeats the first. The third, on the same point, is by another protocol.
    assert list(mounts) == ["/mnt/nfs/test", "/mnt/nfs/test-dupe"]
    assert mounts["/mnt/nfs/test"] == {
        **dict(inode_revalidate=52, dentry_revalidate=226, vfs_open=1, vfs_lookup=13),
        **dict(vfs_access=398, vfs_readpages=331, vfs_writepages=47, vfs_flush=77, vfs_release=77),
        **dict(normal_read=1207640230, server_read=1210214218, READ_ops=1298, READ_ntrans=1298),
        **dict(READ_bytes_sent=207680, READ_bytes_recv=1210292152, READ_queue=6),
        **dict(READ_rtt=79386, READ_execute=79407),
    }
    assert mounts["/mnt/nfs/test-dupe"]["other_ops"] == 2927395007


def test_nfs_mounts_that_share_their_counters_count_once(node):
    mounts = [
        ("/home/ada", 51, 10),
        ("/home/bo", 51, 10),
        ("/a\\040b", 52, 20),
        ("/a\\040b", 53, 3),
    ]
    stats, info = "device nfsd mounted on /proc/fs/nfsd with fstype nfsd\n", ""
    for n, (point, minor, size) in enumerate(mounts):
        stats += f"device s:/e{n} mounted on {point} with fstype nfs4 statvers=1.1\n"
        stats += f"\tbytes:\t{size} 0 0 0 0 0 0 0\n"
        info += f"{n + 400} 29 0:{minor} / {point} rw shared:2 - nfs4 s:/e{n} rw\n"
    node.options["sources"] = "nfs"
    node.put("proc/self/mountstats", stats)
    node.put("proc/self/mountinfo", info)
    read = {point: row["normal_read"] for point, row in node.collect().values["nfs"].items()}
    assert read == {"/home/ada": 10, "/a\\040b": 20, "/a\\040b#2": 3}


def test_energy_loses_no_wrap(node):
    span = 1_000_000
    node.options["sources"] = "energy"
    zones = {"0": "package-0", "0:0": "dram", "1": "package-1", "1:0": "core", "2": "psys"}
    for zone, name in zones.items():
        for file, text in ("name", name), ("max_energy_range_uj", span), ("energy_uj", 900_000):
            node.put(f"sys/class/powercap/intel-rapl:{zone}/{file}", f"{text}\n")
    node.start()
    first = node.collect()
    assert first.marked("programmed") == [("energy", "")]
    for step in range(1, 6):
        energy = f"{(900_000 + step * 700_000) % span}\n"
        file = node.put("sys/class/powercap/intel-rapl:0:0/energy_uj", energy)
        wait_until_read(file)
    assert len(node.samples()) == 1
    assert node.collect().values["energy"] == {
        "package-0": {"package": 0, "dram": 5 * 700_000},
        "package-1": {"package": 0, "core": 0},
        "psys": {"psys": 0},
    }


def wait_until_read(file):
    """The access time tells, unless the file system keeps none."""
    os.utime(file, (0, 1))
    if os.statvfs(file).f_flag & os.ST_NOATIME:
        time.sleep(0.5)
    else:
        eventually(lambda: file.stat().st_atime > 0)


def test_sources_without_their_hardware_record_nothing(node):
    names = ["imc", "energy", "ib", "llite", "osc", "mdc", "lnet", "nfs", "hw_core"]
    node.options["sources"] = ",".join(["cpu", *names])
    node.put("proc/stat", "cpu0 1 2 3 4\n")
    node.start()
    assert not node.collect().types.keys() & set(names)
    assert {node.status_of(name).split()[1] for name in names} == {"absent"}
    assert node.log.read_text() == ""


def test_a_bad_event_in_the_config_is_named(node):
    node.config.write_text("[hw_core]\nevent MINE = r1c7 FLOPS*two\n")
    message = node(status=1).stderr
    assert "jobstats.conf:2" in message and "FLOPS*two" in message


@pytest.mark.system
@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_memory_controllers_as_the_kernel_describes_them(node, tmp_path, jobstats):
    """The PMU is described as an Intel one is, but its number is that of the software events.
    Its reads are the clock of CPU 0, and its writes the page faults there."""
    pmu = tmp_path / "devices/uncore_imc_3"
    files = {
        "type": "1",
        "cpumask": "0",
        "format/event": "config:0,4-7",
        "format/umask": "config:1-3",
        "events/cas_count_read": "event=0x00,umask=0x00",
        "events/cas_count_read.scale": "3.0517578125e-5",
        "events/cas_count_read.unit": "MiB",
        "events/cas_count_write": "event=0x00,umask=0x01",
    }
    for name, text in files.items():
        (pmu / name).parent.mkdir(parents=True, exist_ok=True)
        (pmu / name).write_text(text + "\n")
    node.options["sources"] = "imc"
    script = 'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, pmu.parent, node.jobstatsd.path]
    node.daemons.append(subprocess.Popen([*command, *node.arguments(interval=3600)]))
    eventually(lambda: f"pid {node.daemons[0].pid}," in node("status", status=None).stdout)

    def change_over(*words):
        node("begin", *words)
        subprocess.run(["taskset", "1", "sleep", "0.3"], check=True)
        node("end", words[0])
        before, after = (s.values["imc"]["0/uncore_imc_3/0"] for s in node.samples()[-2:])
        return {key: after[key] - before[key] for key in after}

    counted = change_over("1")
    assert counted.keys() == {"read_bytes", "write_bytes", "enabled", "running"}
    assert counted["read_bytes"] == pytest.approx(32 * counted["running"], rel=0.1)
    assert counted["write_bytes"] % 64 == 0 and 0 < counted["write_bytes"] < counted["running"]
    shown = json.loads(jobstats("show", "1", "-a", node.spool, "--format=json").stdout)
    assert shown["metrics"]["memory_bandwidth"]["value"] == pytest.approx(32e9, rel=0.25)
    given_up = change_over("2", "--set", "counters=off")
    assert given_up["running"] == given_up["read_bytes"] == 0 and given_up["enabled"] > 3e8


def test_the_clock_rate_of_busy_cpus_and_throttling(node, tmp_path):
    """CPUs 0 and 1 are the threads of one core, and 2 and 3 are cores of another package."""
    for cpu, khz in enumerate([2_000_000, 3_000_000, 800_000, 800_000]):
        files = {
            "topology/physical_package_id": cpu // 2,
            "topology/thread_siblings_list": "0-1" if cpu < 2 else cpu,
            "cpufreq/scaling_cur_freq": khz,
            "cpufreq/cpuinfo_max_freq": 3_500_000,
            "thermal_throttle/core_throttle_count": 5,
            "thermal_throttle/package_throttle_count": 7,
        }
        for name, value in files.items():
            node.put(f"sys/devices/system/cpu/cpu{cpu}/{name}", f"{value}\n")
    node.put("sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_total_time_ms", "90\n")

    def spend(seconds):
        ticks = [(100 * seconds, 0)] * 2 + [(50 * seconds, 50 * seconds)] * 2
        lines = [f"cpu{n} {busy} 0 0 {idle} 0 0 0 0\n" for n, (busy, idle) in enumerate(ticks)]
        node.put("proc/stat", f"cpu  1 2 3 4\n{''.join(lines)}")

    node.options["sources"] = "clock"
    clocks = Clocks(node, tmp_path, frozen=True)
    spend(1)
    node.start(env=clocks.environment)
    clocks.request("collect")
    assert not node.samples()[-1].values["clock"]
    clocks.request("begin", "7")
    assert "busy_khz" not in node.samples()[-1].values["clock"]["0"]
    spend(31)
    clocks.move(30)
    for _ in range(2):
        clocks.request("collect")
        both = {"highest_khz": 3_500_000, "package_throttles": 7}
        assert node.samples()[-1].values["clock"] == {
            "0": {**both, "busy_khz": 2_500_000, "core_throttles": 5, "throttled": 90},
            "1": {**both, "core_throttles": 10},
        }
