"""The operating system's sources, on made-up, recorded and real kernel files."""

import ctypes
import re
import tarfile
import time
from pathlib import Path

import pytest
from sampled_node import OS_SOURCES, SANITIZED, Clocks, proc_stat

CPUS, NODES = "sys/devices/system/cpu", "sys/devices/system/node"
NET_HEADINGS = "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n"


def net_dev(*names):
    numbers = " ".join(str(n) for n in range(1, 17))
    return NET_HEADINGS + "".join(f"{name:>6}:{numbers}\n" for name in names)


def test_cpus_go_offline_and_come_back(node):
    node.put("proc/stat", proc_stat({0: 10, 1: 11, 8: 18}))
    node.start()
    seen = []
    for users in ({0: 10, 1: 11, 8: 18}, {0: 20, 8: 28}, {0: 30, 1: 12, 8: 38}):
        node.put("proc/stat", proc_stat(users))
        seen.append({cpu: row["user"] for cpu, row in node.collect().values["cpu"].items()})
    assert seen == [{"0": 10, "1": 11, "8": 18}, {"0": 20, "8": 28}, {"0": 30, "1": 12, "8": 38}]


def test_512_cpus_and_a_very_long_intr_line(node):
    stat = proc_stat({cpu: 2**40 + cpu for cpu in range(512)})
    node.put("proc/stat", stat.replace("intr 0", "intr" + " 123456789" * 100_000))
    node.options["sources"] = "cpu,ps"
    values = node.collect().values
    assert [row["user"] for row in values["cpu"].values()] == [2**40 + cpu for cpu in range(512)]
    assert values["ps"]["-"] == {"ctxt": 77, "processes": 88}


def test_what_cannot_be_read_is_absent_and_not_zero(node):
    node.options["sources"] = "cpu,vm"
    node.put("proc/stat", "cpu 1 2 3 4\ncpu0 1 2 3 4\ncpu1 5 99999999999999999999 7\n")
    node.put("proc/vmstat", "pgpgin 5\npgpgout N/A\npgfault 7\n")
    node.start()
    values = node.collect().values
    assert values["cpu"] == {"0": {"user": 1, "nice": 2, "system": 3, "idle": 4}, "1": {"user": 5}}
    assert values["vm"]["-"] == {"pgpgin": 5, "pgfault": 7}

    node.put("proc/vmstat", "pgfault 8\npgpgin_more 1\npswpin 6\n")
    node.put("proc/stat", "")
    sample = node.collect()
    assert sample.values["vm"]["-"] == {"pgfault": 8, "pswpin": 6}
    assert "cpu" not in sample.values
    assert sample.marked("note") == [("", "source cpu was not read: /proc/stat lists no CPU")]
    assert "failing" in node.status_of("cpu")


def test_numa_nodes_come_and_go(node):
    def add_node(number):
        folder = f"sys/devices/system/node/node{number}"
        node.put(f"{folder}/numastat", f"numa_hit {number}1\nnuma_miss {number}2\n")
        return node.put(
            f"{folder}/meminfo",
            f"\nNode {number} MemTotal:  {number}000 kB\nNode {number} Active(anon): 1 kB\n"
            f"Node {number} Active:  {number}5 kB\nNode {number} HugePages_Total: 3\n",
        )

    node.options["sources"] = "mem,numa"
    first = add_node(2)
    node.start()
    assert node.collect().values["mem"] == {
        "2": {"MemTotal": 2000, "Active": 25, "HugePages_Total": 3}
    }
    add_node(10)
    assert node.collect().values["numa"] == {
        "2": {"numa_hit": 21, "numa_miss": 22},
        "10": {"numa_hit": 101, "numa_miss": 102},
    }
    first.unlink()
    assert list(node.collect().values["mem"]) == ["10"]


def put_pool(node, folder, kilobytes, pages, unused):
    for name, count in [("nr", pages), ("free", unused)]:
        node.put(f"{folder}/hugepages/hugepages-{kilobytes}kB/{name}_hugepages", f"{count}\n")


@pytest.mark.parametrize("numa", [True, False])
def test_huge_pages_of_all_sizes(node, numa):
    node.options["sources"] = "mem"
    folder = f"{NODES}/node0" if numa else "sys/kernel/mm"
    node.put("proc/meminfo", "MemTotal: 9 kB\nMemFree: 1 kB\n")
    if numa:
        node.put(f"{folder}/meminfo", "Node 0 MemTotal: 9 kB\n")
    put_pool(node, folder, 2048, 10, 7)
    put_pool(node, folder, 2**20, 0, 0)
    node.start()
    for pages, unused in [(0, 0), (4, 3)]:
        put_pool(node, folder, 2**20, pages, unused)
        row = node.collect().values["mem"]["0"]
        assert row["HugeUsed"] == 3 * 2048 + (pages - unused) * 2**20
        assert row["HugeFree"] == 7 * 2048 + unused * 2**20


def put_machine(node, data, name):
    """The CPUs, NUMA nodes and drivers of a machine from hwloc's tests."""
    wanted = r"/(thread_siblings\w*|cpu/online|cpulist|meminfo|\w+_hugepages|numa_status)$"
    with tarfile.open(data / f"kernel/hwloc/{name}.tar.bz2") as archive:
        for member in archive:
            if member.isfile() and re.search(wanted, member.name):
                node.put(member.name.split("/", 1)[1], archive.extractfile(member).read().decode())
    # The oldest of those kernels has only masks.
    for mask in node.root.glob(f"{CPUS}/cpu*/topology/thread_siblings"):
        bits, listed = int(mask.read_text().replace(",", ""), 16), Path(f"{mask}_list")
        if not listed.exists():
            listed.write_text(",".join(str(n) for n in range(64) if bits >> n & 1))
    node.options["sources"] = "mem"


def ranges(firsts, threads):
    return " ".join(f"{first}-{first + threads - 1}" for first in firsts)


@pytest.mark.parametrize(
    "name, cores, gpus",
    [
        ("16em64t-4s2c2t-offlines", "0,8 1,9 3,11 4,12 7,15", []),
        ("20em64t-hybrid-1p6c2t+2ca4co1t", ranges(range(0, 12, 2), 2), []),
        ("256ppc-8n8s4t", ranges(range(0, 256, 4), 4), []),
        ("32intel64-2p8co2t+8ve", " ".join(f"{n},{n + 16}" for n in range(16)), []),
        ("nvidiagpunumanodes", ranges([0, 4, 8, 12, 88, 92, 96, 100], 4), range(250, 256)),
    ],
    ids=["offline", "hybrid", "power7", "xeon", "power9"],
)
def test_cores_and_gpu_memory_of_recorded_machines(node, data, name, cores, gpus):
    put_machine(node, data, name)
    sample = node.collect()
    assert sample.header["facts"]["cores"] == cores
    assert [name for name in sample.values["mem"] if not name.isdigit()] == [
        f"gpu{n}" for n in gpus
    ]


def test_only_the_driver_makes_a_node_a_gpus(node):
    node.options["sources"] = "mem"
    for number in (0, 1, 2, 9, 10):
        node.put(f"{NODES}/node{number}/meminfo", f"Node {number} MemTotal: 9 kB\n")
        node.put(f"{NODES}/node{number}/cpulist", "\n" if number else "0-3\n")
    status = "proc/driver/nvidia/gpus/0009:01:00.0/numa_status"
    node.put(status, "Node:      -1\nStatus:    disabled\n")
    node.start()
    assert list(node.collect().values["mem"]) == ["0", "1", "2", "9", "10"]
    node.put(status, "Node:      2\nStatus:    online\n")
    assert list(node.collect().values["mem"]) == ["0", "1", "gpu2", "gpu9", "10"]


def test_a_prolog_switches_threads_off(node):
    def facts_of_a_job(job, online, siblings):
        node.put(f"{CPUS}/online", f"{online}\n")
        for cpu in range(16):
            node.put(f"{CPUS}/cpu{cpu}/topology/thread_siblings_list", siblings.get(cpu, ""))
        node("begin", job)
        facts = node.samples()[-1].header["facts"]
        return facts["topology"].split(";")[0], facts.get("cores")

    node.put("proc/stat", proc_stat({0: 1}))
    node.start()
    eight = {cpu: "0-7\n" if cpu < 8 else "8-15\n" for cpu in range(16)}
    assert facts_of_a_job("1", "0-15", eight) == ("CPUs 0-15", "0-7 8-15")
    assert facts_of_a_job("2", "0,8", {0: "0\n", 8: "8\n"}) == ("CPUs 0,8", None)


def test_patterns_choose_devices(node):
    node.options["sources"] = "net,block"
    node.config.write_text(
        "[net]\ninclude = ^(eth|ib)\\d+$\nexclude = (?i)ETH1\n[block]\ninclude = loop|1\n"
        "partitions = yes\n"
    )
    node.put("proc/diskstats", "7 0 loop0 1\n8 0 sda 2\n8 1 sda1 3\n")
    node.put("proc/net/dev", net_dev("lo", "eth0", "eth1", "veth3"))
    node.start()
    values = node.collect().values
    assert (list(values["net"]), list(values["block"])) == (["eth0"], ["loop0", "sda1"])
    assert [values["net"]["eth0"][key] for key in ("rx_bytes", "multicast", "tx_bytes")] == [
        1,
        8,
        9,
    ]
    node.put("proc/net/dev", net_dev("ib0", "eth1"))
    assert list(node.collect().values["net"]) == ["ib0"]


def test_disks_with_names_like_partitions_are_kept(node):
    node.options["sources"] = "block"
    names = ["sda", "sda1", "sdaa", "dm-1", "dm-10", "nvme0n1", "nvme0n1p1", "nvme0n11"]
    node.put("proc/diskstats", "".join(f"8 0 {name} 1\n" for name in names))
    assert list(node.collect().values["block"]) == [n for n in names if n not in ("sda1", names[6])]


def test_a_site_adds_a_vmstat_key(node):
    node.options["sources"] = "vm"
    schemas = node.config.parent / "schemas/types"
    schemas.mkdir(parents=True)
    (schemas / "site.ini").write_text("[type vm]\nkey nr_dirtied = counter | Pages dirtied.\n")
    node.put("proc/vmstat", "nr_dirtied 9\npgpgin 5\n")
    assert node.collect().values["vm"]["-"] == {"pgpgin": 5, "nr_dirtied": 9}


def test_a_recorded_machine(node, data):
    with tarfile.open(data / "kernel/proc.tar.gz") as archive:
        archive.extractall(node.root)
    node.options.update(root=node.root, sources=OS_SOURCES)
    sample = node.collect()
    values = sample.values
    assert set(values) == {"cpu", "mem", "vm", "block", "ps", "vfs", "pressure", "jobstatsd"}
    assert list(values["cpu"]) == list("01234567")
    assert list(values["cpu"]["0"].values()) == [44490, 19, 21045, 1087069, 220, 1, 3410, 0]
    assert values["mem"]["0"]["MemUsed"] == 3742148 - 225472
    assert values["mem"]["0"]["FilePages"] == 22040 + 930888 + 192504
    assert values["vm"]["-"]["pgpgin"] == 7344136
    assert "pgsteal_kswapd" not in values["vm"]["-"]
    disks = "sda dm-0 dm-1 dm-2 dm-3 dm-4 dm-5 mmcblk0 vda sr0 nvme0n1 sdb sdc"
    assert list(values["block"]) == disks.split()
    assert values["block"]["sda"]["rd_sectors"] == 1003346126
    assert list(values["ps"]["-"].values()) == [38014093, 26442, 21, 37, 39, 1, 719]
    assert values["vfs"]["-"] == {"file_use": 1024}
    assert values["pressure"]["io"] == {"some": 159886802, "full": 159229614}
    assert "i7-8650U" in sample.header["facts"]["cpu"]


def test_this_machine(node):
    node.options["sources"] = OS_SOURCES
    node.start()
    libc = ctypes.CDLL(None)
    node("collect")  # after which most sources run on the main thread, with files kept open
    before = node.collect().values
    segment = libc.shmget(0, ctypes.c_size_t(12345), 0o1600)
    try:
        after = node.collect().values
    finally:
        libc.shmctl(segment, 0, None)
    assert after["sysv_shm"]["-"]["mem_used"] >= 12345
    assert after["ps"]["-"]["processes"] > before["ps"]["-"]["processes"]
    assert after["vm"]["-"]["pgfault"] > before["vm"]["-"]["pgfault"]
    assert after["tmpfs"]["/dev/shm"]["files_used"] >= 1
    assert len(after["net"]["lo"]) == 16 and len(after["vfs"]["-"]) == 3
    kernel_keys = {line.split()[0] for line in Path("/proc/vmstat").read_text().splitlines()}
    assert ("thp_fault_alloc" in after["vm"]["-"]) == ("thp_fault_alloc" in kernel_keys)
    assert sum(row["MemTotal"] for row in after["mem"].values()) > 100_000
    node("mark", "now")
    own = node.samples()[-1].values["jobstatsd"]["-"]
    assert own["cpu_time"] > before["jobstatsd"]["-"]["cpu_time"] and own["resident"] > 1 << 20


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has its own allocator")
@pytest.mark.parametrize("interval", [0.005, 86400], ids=["by the timer", "on request"])
def test_a_steady_sample_allocates_nothing(node, tmp_path, interval):
    """The clocks keep away what is not steady: a late source, which is noted, a new day's file,
    and the attempt every five minutes to open a source that is absent."""
    counter = tmp_path / "allocations"
    counter.write_bytes(bytes(8))
    node.options["sources"] = OS_SOURCES
    clocks = Clocks(node, tmp_path, frozen=True)
    clocks.move(0, step=3600 - int(time.time()) % 86400)
    node.start(interval, env=clocks.environment | {"SHIM_ALLOCATIONS": str(counter)})
    node("begin", "1", "--set", "user=ada")
    node("rotate")  # the largest sample, with the header and the job: buffers grow to hold it
    node("collect")  # sources now read on the main thread, and see the job as begun

    before = counter.read_bytes()
    count = 140  # so that two repeated headers are among them
    if interval < 1:
        node.await_samples(count)
    else:
        for _ in range(count):
            clocks.move(1)  # past two searches for new devices, which come each minute
            clocks.request("collect")
    assert counter.read_bytes() == before != bytes(8)
