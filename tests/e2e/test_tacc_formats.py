"""TACC Stats' versions, containers and control words."""

import gzip
import tarfile

import pytest
from tacc_writer import T0, header, job_records, record, write

_ = None
USER, DCSF, FLOPS = 0x410076, 0x430142, 0x437F03
DRAM, HT0, HT1, HT2 = 0x4307E0, 0x4337F6, 0x4337F7, 0x4337F8
RANGER_SLOTS = [
    [DRAM, USER, DCSF, FLOPS],
    [USER, HT0, DCSF, FLOPS],
    [USER, DCSF, HT1, FLOPS],
    [USER, DCSF, FLOPS, HT2],
]
RANGER_RATES = {USER: 2 * 10**9, DCSF: 10**6, FLOPS: 10**9, DRAM: 10**7, HT0: 1, HT1: 2, HT2: 3}


def slots_schema(name, count):
    keys = [f"CTL{i},C" for i in range(count)] + [f"CTR{i},E,W=48" for i in range(count)]
    return " ".join([name, *keys])


def keys(answers, type_name):
    return [row["key"] for row in answers.objects("schema", "1", type_name)]


def test_a_ranger_job(answers):
    def lines(_, t):
        for core in range(16):
            words = RANGER_SLOTS[core % 4]
            counts = [(2**48 - 10**12 + (RANGER_RATES[w] + core) * t) % 2**48 for w in words]
            yield f"amd64_pmc {core} " + " ".join(map(str, words + counts))

    text = job_records("1", [0, 600, 1200, 1800], lines)
    write(answers.path, "i101-101.example.edu", [slots_schema("amd64_pmc", 4)], text)
    core = ("1", "amd64_core", "SSE_FLOPS", "--device")
    assert answers.values(*core, "0") == [0, 600 * 10**9, 1200 * 10**9, 1800 * 10**9]
    assert answers.values(*core, "0", "--rate") == [1e9] * 3
    assert answers.values(*core, "15", "--rate") == [1e9 + 15] * 3
    assert answers.values("1", "amd64_core", "DCSF", "--device", "2")[1] == 64 * 600 * (10**6 + 2)
    assert answers.values("1", "amd64_sock", "HT1", "--device", "3")[1] == 4 * 600 * (2 + 14)
    assert keys(answers, "amd64_core") == ["USER", "DCSF", "SSE_FLOPS"]
    assert keys(answers, "amd64_sock") == ["DRAM", "HT0", "HT1", "HT2"]
    run = answers.show("1")
    assert run["quality"]["corrections"] == {"wrap": 32}
    assert run["metrics"]["flops"]["value"] == 16e9 + 120
    assert run["metrics"]["memory_bandwidth"]["value"] == 64 * (4e7 + 24)


def test_zen_has_six_counters_of_which_one_is_a_merge_partner(answers):
    words = f"{0x43FF03} {0xF004000FF} {0x4300C2} {0x4308AF} 0 4660"
    schema = slots_schema("amd64_pmc", 6) + " INST_RETIRED,E,W=48 APERF,E"
    text = job_records(
        "1", [0, 10], lambda _, t: [f"amd64_pmc 0 {words} {t * 9} 0 1 2 3 4 {t * 4} {t}"]
    )
    write(answers.path, "n1", [schema], text)
    assert keys(answers, "amd64_pmc") == [
        "FLOPS",
        "BRANCH_INST_RETIRED",
        "DISPATCH_STALL_CYCLES1",
        "4660",
        "INST_RETIRED",
        "APERF",
    ]
    metrics = answers.show("1")["metrics"]
    assert (metrics["flops"]["value"], metrics["cpi"]["value"]) == (9, 0.25)


@pytest.mark.parametrize(
    "schema, words, key",
    [
        ("intel_4pmc3 CTL0,C CTR0,C", 0x4310C7, "FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE"),
        ("intel_pmc3 PERFEVTSEL0,C PMC0,E,W=48", 0x430110, "FP_COMP_OPS_EXE_X87"),
        ("intel_hsw_imc CTL0,C CTR0,E,W=48", 0x400B01, "ACT_COUNT"),
        ("intel_x86_uncore_imc_skx ctl0,C ctr0,E,W=48", 0x400304, "CAS_READS"),
        ("intel_ivb_qpi CTL0,C CTR0,E,W=48", 0x608802, "G1_DRS_DATA"),
        ("amd64_df CTL0,C CTR0,E,W=48", 0x4039C7, "MBW_CHANNEL_7"),
    ],
)
def test_control_words(answers, schema, words, key):
    name = schema.split()[0]
    text = job_records("1", [0, 600], lambda i, _: [f"{name} 0 {words} {[2**48 - 5, 6][i]}"])
    write(answers.path, "n1", [schema], text)
    assert answers.values("1", name, key) == [0, 11]


def test_version_3(answers):
    schemas = [
        "host_cpu user,E,U=cs nice,E,U=cs,R=S system,E,U=cs,X=new idle,E,U=cs",
        "host_mem mem_used,U=KB file_pages,U=KB slab,U=KB",
        "host_proc vm_rss,U=kB threads,",
        "intel_x86_uncore_imc_skx dram_cas_reads,E,W=48 dram_cas_writes,E,W=48",
    ]
    text = header("n1", schemas).replace("$tacc_stats 1.0.5", "$hpcperfstats 3.0")
    for i, cpu in enumerate(["@full 0 5 0 0", "@fast 500 0 0", "1000 205 0 0"]):
        text += f"\n{T0 + 10 * i}.25 1 n1\nhost_cpu 0 {cpu}\nhost_mem 0 900 100 50\n# remark\n"
        text += f"host_proc my app 2/77/0-3/0 @full {i} 4\nintel_x86_uncore_imc_skx 0/0 {i} {i}\n"
    (answers.path / "file").write_text(text)
    assert answers.rows("1", "host_cpu", "user")[1] == (10.25, "n1", "0", 500)
    assert answers.values("1", "host_cpu", "nice") == [0, _, 200]
    assert answers.values("1", "host_cpu", "nice", "--rate") == [10, 10]
    assert answers.rows("1", "host_proc", "vm_rss")[2][2:] == ("my app 2/77/0-3/0", 2048)
    metrics = {name: metric["value"] for name, metric in answers.show("1")["metrics"].items()}
    assert metrics["cpu_usage"] == pytest.approx(0.6)
    assert (metrics["memory_peak"], metrics["memory_bandwidth"]) == (750 * 1024, 12.8)
    assert answers.stderr == ""


CORE = "instr_retired_any cycles_unhalted_core instr_retired aperf fp_ops_retired"
FP = "fp_arith_inst_retired_scalar_double fp_arith_inst_retired_512b_packed_double"
CAS = "dram_cas_reads dram_cas_writes hbm_cas_reads hbm_cas_writes"
IB = "port_rcv_data,W=32,U=4B port_xmit_data,W=32,U=4B sw_rx_bytes,U=4B sw_tx_bytes,U=4B"
LLITE = "vfs_read_bytes,U=B vfs_write_bytes,U=B vfs_open_ops vfs_close_ops"
RAPL = "pkg_energy,W=32,U=mJ dram_energy,W=32,U=mJ"


def version_3_metrics(answers, schema, values_at):
    name = schema.split()[0]
    text = header("n1", [schema]).replace("$tacc_stats 1.0.5", "$hpcperfstats 3.0\n$sentinels 1")
    for time in 0, 300, 600:
        text += record(time, "1 n1", f"{name} 0 @full {' '.join(map(str, values_at(time)))}")
    (answers.path / "file").write_text(text)
    metrics = answers.show("1")["metrics"]
    assert answers.stderr == ""
    return {name: metric["value"] for name, metric in metrics.items()}


@pytest.mark.parametrize(
    "name, keys, rates, expected",
    [
        (
            "host_cpu_hw",
            f"{CORE} {FP}",
            [4e9, 2e9, 4e9, 2e9, _, 1e8, 1e8],
            {"cpi": 0.5, "flops": 9e8, "vector_share": 8 / 9},
        ),
        ("host_cpu_hw", f"{CORE} {FP}", [_, 0, 1e9, 2e9, 7e9, _, _], {"cpi": 2, "flops": 7e9}),
        ("host_cpu_hw", f"{CORE} {FP}", [_] * 7, {"cpi": None, "flops": None}),
        ("host_cpu_hw", "l1d_replacement", [10], {"cache_fills": 640}),
        ("intel_x86_uncore_imc_spr", CAS, [1, 2, 10, 20], {"memory_bandwidth": 192 + 960}),
        ("intel_x86_uncore_imc_spr", CAS, [1, 2, _, _], {"memory_bandwidth": 192}),
        ("arm_aarch64_imc", "dram_cas_reads dram_cas_writes", [1, 2], {"memory_bandwidth": 192}),
        (
            "amd_x86_uncore_df_rome",
            "dram_chan0_bytes dram_chan1_bytes",
            [1, 2],
            {"memory_bandwidth": 192},
        ),
        ("host_ib", IB, [2.5e8, 2.5e8, 0, 0], {"fabric_traffic": 2e9}),
        ("host_ib", IB, [_, _, 2.5e8, 2.5e8], {"fabric_traffic": 2e9}),
        ("host_opa", "port_rcv_data port_xmit_data", [1, 2], {"fabric_traffic": 24}),
        (
            "lustre_llite",
            LLITE,
            [1e8, 1e8, 100, 100],
            {"lustre_traffic": 2e8, "metadata_rate": 200},
        ),
        ("intel_x86_rapl", RAPL, [2e5, 3e4], {"power": 230}),
        ("amd_x86_rapl", RAPL, [2e5, _], {"power": 200}),
    ],
)
def test_the_counters_of_version_3(answers, name, keys, rates, expected):
    """A counter with no rate is written as a sentinel."""
    schema = " ".join([name, *(f"{key},E" for key in keys.split())])
    metrics = version_3_metrics(
        answers,
        schema,
        lambda time: [-2 if rate is None else int(rate * time) + 5 for rate in rates],
    )
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", ["nvidia_gpu", "amd_gpu", "intel_gpu"])
def test_the_gpus_of_version_3(answers, name):
    schema = f"{name} gpu_util gpu_mem_total_mb,U=MB gpu_mem_used_mb,U=MB power_usage,U=W"
    metrics = version_3_metrics(answers, schema, lambda _: [80, 81920, 40960, 400])
    got = [metrics[name] for name in ("gpu_usage", "gpu_memory_peak", "gpu_power")]
    assert got == pytest.approx([0.8, 40 << 30, 400])


def test_a_schema_may_change_in_the_middle_of_a_file(answers):
    text = record(0, "1", "^begin 1", "t 0 1 10") + record(600, "1", "%phase two", "t 0 2 20")
    text += header("n1", ["t b,E c,E"], uptime=1_001_200) + record(1200, "1", "%end 1", "t 0 30 5")
    write(answers.path, "n1", ["t a,E b,E"], text)
    assert [answers.values("1", "t", key) for key in "abc"] == [[0, 1, _], [0, 10, 20], [_, _, 0]]
    assert [mark["text"] for mark in answers.show("1")["marks"]] == ["phase two"]


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" \n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]) + bytes(9),
    ],
)
def test_harmless_differences(answers, change):
    path = write(answers.path, "n1", ["t x,E"], job_records("1", [0, 9], lambda _, t: [f"t 0 {t}"]))
    path.write_bytes(change(path.read_bytes()))
    assert answers.values("1", "t", "x") == [0, 9] and answers.stderr == ""


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_daily_tar_files(answers, tmp_path, mode):
    for day, times in enumerate([[0, 600], [1200, 1800]]):
        loose = tmp_path / f"day{day}"
        for host, name in ("n1", "1"), ("n2", "1.gz"), ("n3", "1"):
            text = job_records("1", times, lambda _, t: [f"t 0 {t}"], begin=not day, end=day)
            write(loose, host, ["t x,E"], text, name=name)
        with tarfile.open(answers.path / f"2023-11-1{day}.tar.gz", mode) as tar:
            tar.add(loose, "archive")
    assert answers.values("1", "t", "x") == [0, 600, 1200, 1800] * 3 and answers.stderr == ""


def test_members_that_must_be_read_a_second_time(answers, tmp_path):
    """The job's first samples come before another job's, so one pass cannot know to keep all."""
    text = record(0, "1", "%begin 1", "t 0 1") + record(600, "2", "t 0 2")
    text += record(1200, "1", "%end 1", "t 0 4")
    with tarfile.open(answers.path / "day.tar.gz", "w:gz") as tar:
        for host in "n1", "n2", "n3":
            tar.add(write(tmp_path / "loose", host, ["t x,E"], text), f"../../{host}/1")
    assert answers.values("1", "t", "x") == [0, 1, 3] * 3
