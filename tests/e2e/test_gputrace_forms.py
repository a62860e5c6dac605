"""jobstats gputrace: databases, JSON, summaries and gzip, and how busy each GPU was."""

import csv
import gzip
import json
import sqlite3
from collections import Counter

import pytest
from faults import Allocations, SystemCalls, each_failure

T = 2**62 + 1


def rows(jobstats, *words, **options):
    done = jobstats("gputrace", *words, "--format=json", **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def sums(found, kind):
    return tuple(sum(r[key] for r in found if r["kind"] == kind) for key in ("calls", "total_ns"))


def test_the_public_nsys_export(jobstats, data):
    path = data / "gpu-traces/nsys/h100_2gpu_1s.sqlite.gz"
    found = rows(jobstats, path)
    assert sums(found, "dispatch") == (3442, 44_829_522)
    assert sums(found, "copy")[0] == 904 and sums(found, "hip")[0] == 5796
    assert {"cudaLaunchKernel", "aten::linear"} <= {row["name"] for row in found}
    gpus = rows(jobstats, path, "--table=gpus")
    assert sum(gpu["copied_bytes"] for gpu in gpus) == 110_318_980_178
    assert [(g["gpu"], round(g["busy"], 2), round(g["with_copies"], 2)) for g in gpus] == [
        (0, 0.02, 0.99),
        (1, 0.02, 0.99),
    ]
    assert max(map(len, jobstats("gputrace", path).stdout.splitlines())) < 160


def test_the_public_rocprofv3_json(jobstats, data):
    found = rows(jobstats, data / "gpu-traces/rocprofv3-json")
    assert sums(found, "dispatch") == (43915, 4_441_741_378)
    assert max(len(row["name"]) for row in found) > 1000


def write_rocpd(path, with_stack_ids=True):
    """GPU 2 has kernels from 100 to 300 and from 700 to 800, and a copy from 300 to 600."""
    ids = "corr_id, stack_id" if with_stack_ids else "unused, corr_id"
    with sqlite3.connect(path) as database:
        database.executescript(f"""
            CREATE TABLE k(name, start, end, pid, tid, agent_abs_index, dispatch_id, {ids});
            CREATE VIEW kernels AS SELECT *, 1 queue_id, 0 stream_id, 64 grid_x FROM k;
            INSERT INTO k VALUES ('a', {T + 100}, {T + 250}, 7, 7, 2, 1, 0, 11),
                ('b', {T + 200}, {T + 300}, 7, 7, 2, 2, 0, 12),
                ('a', {T + 700}, {T + 800}, 7, 7, 2, 3, 0, 14);
            CREATE TABLE memory_copies(name, start, end, size, pid, dst_agent_type,
                dst_agent_abs_index, src_agent_abs_index, {ids});
            INSERT INTO memory_copies VALUES
                ('MEMORY_COPY_DEVICE_TO_HOST', {T + 300}, {T + 600}, 4096, 7, 'CPU', 0, 2, 0, 13);
            CREATE TABLE regions(category, name, start, end, pid, tid, extdata, {ids});
            INSERT INTO regions VALUES
                ('HIP_RUNTIME_API_EXT', 'hipLaunchKernel', {T}, {T + 90}, 7, 7, '', 0, 11),
                ('HIP_RUNTIME_API_EXT', 'hipMemcpy', {T + 290}, {T + 610}, 7, 7, '', 0, 13),
                ('HIP_RUNTIME_API_EXT', 'hipFree', {T + 820}, {T + 1000}, 7, 7, '', 0, 15),
                ('MARKER_CORE_RANGE_API', 'roctxThreadRangeA', {T}, {T + 1000}, 7, 7,
                    '{{"message": "solve"}}', 0, 10);
        """)
    return path


def write_json(path):
    """The same run."""

    def record(kind, operation, begin, end, correlation, **more):
        times = {"start_timestamp": T + begin, "end_timestamp": T + end}
        ids = {"thread_id": 7, "correlation_id": {"internal": correlation}}
        return {"kind": kind, "operation": operation, **ids, **times, **more}

    def kernel(number, symbol, *rest):
        info = {"agent_id": {"handle": 51}, "kernel_id": symbol, "dispatch_id": number}
        return record(0, 0, *rest, dispatch_info=info)

    kinds = {
        "KERNEL_DISPATCH": [],
        "MEMORY_COPY": ["MEMORY_COPY_DEVICE_TO_HOST"],
        "HIP_RUNTIME_API": ["hipLaunchKernel", "hipMemcpy", "hipFree"],
        "MARKER_CORE_API": ["roctxRangePushA"],
    }
    agents = {"src_agent_id": {"handle": 51}, "dst_agent_id": {"handle": 50}}
    run = {
        "metadata": {"pid": 7, "command": ['a "}] \\']},
        "agents": [
            {"id": {"handle": 50}, "type": 1, "node_id": 0},
            {"id": {"handle": 51}, "type": 2, "node_id": 2, "hive_id": 2**64 - 1},
        ],
        "strings": {
            "buffer_records": [{"kind": k, "operations": names} for k, names in kinds.items()],
            "marker_api": [{"key": 10, "value": "solve"}],
        },
        "kernel_symbols": [
            {"kernel_id": i, "formatted_kernel_name": n} for i, n in enumerate("ab")
        ],
        "buffer_records": {
            "kernel_dispatch": [
                kernel(1, 0, 100, 250, 11),
                kernel(2, 1, 200, 300, 12),
                kernel(3, 0, 700, 800, 14),
            ],
            "hip_api": [
                record(2, 0, 0, 90, 11),
                record(2, 1, 290, 610, 13),
                record(2, 2, 820, 1000, 15),
            ],
            "marker_api": [record(3, 0, 0, 1000, 10)],
            "memory_copy": [record(1, 0, 300, 600, 13, bytes=4096, **agents)],
        },
    }
    path.write_text(json.dumps({"rocprofiler-sdk-tool": [run]}, indent=1))
    return path


WRITERS = {
    "rocpd.db": write_rocpd,
    "older.db": lambda path: write_rocpd(path, with_stack_ids=False),
    "results.json": write_json,
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_run_in_each_form(jobstats, tmp_path, name):
    path = WRITERS[name](tmp_path / name)
    found = rows(jobstats, path)
    assert [(row["kind"], row["name"], row["total_ns"]) for row in found] == [
        ("dispatch", "a", 250),
        ("dispatch", "b", 100),
        ("copy", "MEMORY_COPY_DEVICE_TO_HOST", 300),
        ("hip", "hipMemcpy", 320),
        ("hip", "hipFree", 180),
        ("hip", "hipLaunchKernel", 90),
        ("range", "solve", 1000),
    ]
    [gpu] = rows(jobstats, path, "--table=gpus")
    assert list(gpu.values()) == [2, 0.3, 0.6, 1000, 3, 1, 4096, 300]
    assert [list(gap.values()) for gap in rows(jobstats, path, "--table=gaps")] == [
        [2, 300, 400, "MEMORY_COPY_DEVICE_TO_HOST", "a", "b"],
        [2, 800, 200, "hipFree", None, "a"],
        [2, 0, 100, "hipLaunchKernel", "a", None],
    ]
    jobstats("gputrace", "--strict", path, "-o", tmp_path / "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert Counter(event["ph"] for event in events)["s"] == 2

    packed = tmp_path / f"{name}.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert rows(jobstats, packed) == found
    with path.open("rb") as file:
        assert rows(jobstats, "-", stdin=file) == found
    packed.write_bytes(packed.read_bytes()[:-20])
    assert "cut short" in jobstats("gputrace", packed, status=1).stderr
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in jobstats("gputrace", path, status=1).stderr


def test_the_counters_of_two_passes_in_rocpd_join(jobstats, tmp_path):
    for pid, counters in (7, {"WAVES": 2.0**53, "BUSY": 0.5}), (8, {"READS": 3.0}):
        with sqlite3.connect(tmp_path / f"{pid}_results.db") as database:
            database.executescript(f"""
                CREATE TABLE kernels(guid, pid, dispatch_id, name, agent_abs_index, start, end);
                INSERT INTO kernels VALUES ('g', {pid}, 1, 'a', 2, {pid}00, {pid}10),
                    ('g', {pid}, 2, 'a', 2, {pid}20, {pid}50);
                CREATE TABLE counters_collection(guid, pid, dispatch_id, counter_name, value REAL);
            """)
            database.executemany(
                f"INSERT INTO counters_collection VALUES ('g', {pid}, ?, ?, ?)",
                [(n, name, n * value) for name, value in counters.items() for n in (1, 2)],
            )
    assert sums(rows(jobstats, "--strict", tmp_path), "dispatch") == (2, 40)
    table = tmp_path / "out.csv"
    jobstats("gputrace", *sorted(tmp_path.glob("*.db")), "-o", table)
    assert [
        [row[name] for name in ("BeginNs", "WAVES", "BUSY", "READS")]
        for row in csv.DictReader(table.read_text().splitlines())
    ] == [["700", str(2**53), "0.5", "3"], ["720", str(2**54), "1", "6"]]


def test_a_graph_of_nsys_keeps_its_gpu_busy(jobstats, tmp_path):
    with sqlite3.connect(tmp_path / "r.sqlite") as database:
        database.executescript(f"""
            CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, contextId, streamId,
                correlationId, globalPid, graphId, graphExecId);
            INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES
                (100, 400, 1, 1, 7, 5, {9 << 24}, 3, 4), (900, 1100, 1, 1, 7, 6, {9 << 24}, 3, 4);
        """)
    [row] = rows(jobstats, "--strict", tmp_path)
    assert (row["name"], row["calls"], row["total_ns"]) == ("[CUDA graph 3]", 2, 500)
    [gpu] = rows(jobstats, tmp_path, "--table=gpus")
    assert (gpu["gpu"], gpu["busy"]) == (1, 0.5)


def test_a_folder_with_several_forms_counts_one(jobstats, tmp_path):
    alone = rows(jobstats, write_rocpd(tmp_path / "7_results.db"))
    write_json(tmp_path / "7_results.json")
    (tmp_path / "7_results.pftrace").write_text("\n")
    for _ in range(2):  # its own output is no input
        jobstats("gputrace", tmp_path / "7_results.db", "-o", tmp_path / "out.json")
        assert rows(jobstats, tmp_path) == alone


def test_the_summaries_of_nsys(jobstats, tmp_path):
    times = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"
    for name, text in {
        "cuda_gpu_kern_sum": f'Instances,{times},Name\n100.0,30,2,15.0,15.0,10,20,7.1,"k<1, 2>"',
        "cuda_api_sum": f"Num Calls,{times},Name\n100.0,40,1,40.0,40.0,40,40,0.0,cudaMalloc",
        "cuda_gpu_mem_time_sum": f"Count,{times},Operation\n100.0,5,1,5,5,5,5,0,[CUDA memset]",
        "nvtx_sum": f"Instances,{times},Style,Range\n100.0,90,1,90,90,90,90,0,PushPop,:solve",
        "osrt_sum": f"Num Calls,{times},Name\n100.0,70,1,70,70,70,70,0,poll",
        "openmp_sum": f"Count,{times},Name\n100.0,60,1,60,60,60,60,0,Parallel",
    }.items():
        (tmp_path / f"r_{name}.csv").write_text(f"Time (%),Total Time (ns),{text}\n")
    (tmp_path / "r_cuda_gpu_mem_size_sum.csv").write_text("Total (MB),Count,Operation\n1.5,1,x\n")
    found = rows(jobstats, "--strict", tmp_path)
    assert [(r["kind"], r["name"], r["calls"], r["total_ns"], r["max_ns"]) for r in found] == [
        ("dispatch", "k<1, 2>", 2, 30, 20),
        ("copy", "[CUDA memset]", 1, 5, 5),
        ("hip", "cudaMalloc", 1, 40, 40),
        ("range", ":solve", 1, 90, 90),
    ]
    printed = "".join(
        f"Processing [r.sqlite] with [/opt/reports/{path.stem[2:]}.py]... \n{path.read_text()}\n"
        for path in sorted(tmp_path.glob("*.csv"))
    )
    assert rows(jobstats, "--strict", "-", input=printed) == found
    assert "no kernels or copies" in jobstats("gputrace", tmp_path, "--table=gpus", status=1).stderr


@pytest.mark.parametrize(
    "name, content, remedy",
    [
        ("report1.nsys-rep", b"NVIDIA Tegra Profiler Report 2.1", "nsys export --type sqlite"),
        ("x.pftrace", b"\n\x00", "--output-format rocpd"),
        ("x.json", b'{"traceEvents": [{"ph": "X"}]}', "Perfetto"),
        ("x.csv.xz", b"\xfd7zXZ\x00", "unpack it"),
        ("stats.txt", b" Time (%)  Total Time (ns)  Instances  Name\n", "--format csv"),
    ],
)
def test_a_form_that_is_not_read_is_named(jobstats, tmp_path, name, content, remedy):
    (tmp_path / name).write_bytes(content)
    for path in tmp_path / name, tmp_path:
        said = jobstats("gputrace", path, status=1).stderr
        assert name in said and remedy in said


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_any_call_may_fail(jobstats, build, tmp_path, injector):
    packed = tmp_path / "x.db.gz"
    packed.write_bytes(gzip.compress(write_rocpd(tmp_path / "x.db").read_bytes()))
    # jansson aborts if it runs out of memory in the middle of a string.
    for path in [packed, write_json(tmp_path / "x.json")][: 1 if injector is Allocations else 2]:
        words = ["gputrace", path, "--table=gaps", "--format=csv"]
        right = jobstats(*words).stdout
        for point, done in each_failure(
            injector(build, tmp_path), [jobstats.path, *words], lambda: None, 40
        ):
            assert done.stderr if done.returncode else done.stdout == right, point
