"""jobstats gputrace, on public traces and on made-up lines of every layout."""

import csv
import json
import os
import re
import sqlite3
from decimal import Decimal
from pathlib import Path

import pytest
from faults import Allocations, SystemCalls, each_failure

T = 2**62 + 1  # far past what a double holds


class Converted:
    def __init__(self, folder, done):
        self.folder, self.warnings = folder, done.stderr
        self.trace = json.loads((folder / "x.json").read_text(), parse_float=Decimal)
        self.origin = int(self.trace["otherData"]["origin_ns"])

    def rows(self, table, columns="*"):
        with sqlite3.connect(self.folder / "x.db") as database:
            return database.execute(f"SELECT {columns} FROM {table} ORDER BY rowid").fetchall()

    def columns(self, table):
        with sqlite3.connect(self.folder / "x.db") as database:
            return " ".join(row[1] for row in database.execute(f"PRAGMA table_info({table})"))

    def sheet(self, ending):
        with open(self.folder / f"x{ending}", newline="") as file:
            return list(csv.DictReader(file))

    def place(self, event):
        return event["pid"], event["tid"], self.origin + int(event["ts"] * 1000)

    def slices(self):
        return [event for event in self.trace["traceEvents"] if event["ph"] == "X"]

    def flows(self):
        ends = {(e["id"], e["ph"]): self.place(e) for e in self.trace["traceEvents"] if "id" in e}
        return sorted((ends[n, "s"], ends[n, "t"]) for n, phase in ends if phase == "s")


@pytest.fixture
def convert(jobstats, tmp_path):
    """Each argument is a path, or the text of a file."""

    def run(*inputs):
        paths = []
        for n, text in enumerate(inputs):
            paths.append(tmp_path / f"in{n}.txt" if isinstance(text, str) else text)
            if isinstance(text, str):
                paths[-1].write_text(text.rstrip("\n") + "\n", errors="surrogateescape")
        return Converted(tmp_path, jobstats("gputrace", *paths, "-o", tmp_path / "x.db"))

    return run


def test_gunrock_statistics_and_table_are_reproduced_byte_for_byte(convert, data):
    folder = data / "gpu-traces/gunrock"
    out = convert(folder / "results.csv")
    for ending in (".stats.csv", ".csv"):
        assert (out.folder / f"x{ending}").read_bytes() == (
            folder / f"results{ending}"
        ).read_bytes()


def test_every_public_file_is_read_to_its_last_record(jobstats, data):
    tools = "gunrock", "rocprofiler-compute", "rocprofv3-2024", "roctracer"
    paths = [path for tool in tools for path in (data / "gpu-traces" / tool).iterdir()]
    assert len(paths) >= 18
    for path in paths:
        done = jobstats("gputrace", path, "--format", "json")
        calls = sum(json.loads(line)["calls"] for line in done.stdout.splitlines())
        text = path.read_text()
        if path.suffix == ".csv":
            assert calls == sum(int(r.get("Calls", 1)) for r in csv.DictReader(text.splitlines()))
            assert done.stderr == ""
            continue
        assert calls == len(re.findall(r"(?m)^\d+:\d+ |^\d+ \d+:\d+ [013]:", text)), path
        unknown = re.findall(r"(?m)^(?!\d|$|ROC[Tt]racer| +[\w-]+-trace\().*", text)
        assert not unknown or f": {len(unknown)} unknown lines" in done.stderr
    jobstats("gputrace", "--strict", data / "gpu-traces/roctracer/roctx_test_trace.txt")


def test_public_calls_lead_to_their_work(convert, data):
    out = convert(data / "gpu-traces/roctracer/MatrixTranspose_hip_flush_trace.txt")
    assert set(out.rows("OPS", "Name, tid")) == {("matrixTranspose(float*, float*, int)", 35331)}
    assert len(out.flows()) == len(out.rows("OPS")) + len(out.rows("COPY")) == 300
    out = convert(data / "gpu-traces/roctracer/MatrixTranspose_sys_hsa_trace.copies-only.txt")
    assert len(out.flows()) == 200 and out.warnings == ""
    assert all(0 <= to[2] - start[2] < 5e6 for start, to in out.flows())


QUEUE = "gpu-id queue-id queue-index"


@pytest.mark.parametrize(
    "keys",
    [
        "queue_index",
        QUEUE,
        f"{QUEUE} tid grd wgr lds scr vgpr sgpr fbar sig",
        f"{QUEUE} pid tid grd wgr lds scr vgpr sgpr fbar sig obj",
        f"{QUEUE} pid tid grd wgr lds scr arch_vgpr accum_vgpr sgpr wave_size sig obj novel",
    ],
)
def test_each_dispatch_layout_gives_rocprofs_csv(jobstats, tmp_path, keys):
    values = {k: hex(n) if k in ("sig", "obj") else str(n) for n, k in enumerate(keys.split())}
    label = "kernel_name" if keys == "queue_index" else "kernel-name"
    name = "void f<a, b>(int (*)[2], c) [clone .kd]"
    line = ", ".join(f"{k}({v})" for k, v in values.items()) + f', {label}("{name}")'
    (tmp_path / "results.txt").write_text(
        f"dispatch[10], {line}, time({T},{T + 1},{T + 2},{2**64 - 1}):\n"
        "  TCC_HIT[3] (18446744073709551615)\n  BUSY (12.3456789012)\n"
        f"dispatch[9], {line}\n  BUSY (7)\n"
    )
    jobstats("gputrace", tmp_path, "-o", tmp_path / "x.csv")
    cells = f'"{name}",' + ",".join(values.values())
    assert (tmp_path / "x.csv").read_text().splitlines() == [
        f"Index,KernelName,{','.join(values)},TCC_HIT[3],BUSY,DispatchNs,BeginNs,EndNs,CompleteNs",
        f"9,{cells},None,7,None,None,None,None",
        f"10,{cells},18446744073709551615,12.3456789012,{T},{T + 1},{T + 2},{2**64 - 1}",
    ]
    assert sorted(os.listdir(tmp_path)) == ["results.txt", "x.csv"]


def dispatch(n, pid, begin, name="k", **counters):
    times = f"time({begin - 5},{begin},{begin + 10},{begin + 20})"
    line = f'dispatch[{n}], gpu-id(1), pid({pid}), tid({pid}), kernel-name("{name}"), {times}\n'
    return line + "".join(f"  {key} ({value})\n" for key, value in counters.items())


def test_passes_merge_and_processes_do_not(convert):
    first = dispatch(0, 1, 100, A=1, C=9) + dispatch(0, 2, 200, A=2, C=9)
    second = dispatch(0, 3, 300, B=3, C=8) + dispatch(0, 4, 400, B=4, C=8)
    expected = [(1, 1, 3, 9, 100), (2, 2, 4, 9, 200)]
    for inputs in ([first, second], [first + second], [first, second, first]):
        assert convert(*inputs).rows("KERN", "pid, A, B, C, BeginNs") == expected
    out = convert(dispatch(0, 1, 100, A=1), dispatch(0, 2, 200, "another", B=2))
    assert out.rows("KERN", "KernelName, A, B") == [("k", 1, None), ("another", None, 2)]
    assert "2 dispatches lack counters" in out.warnings


def test_counters_of_a_damaged_dispatch_go_to_no_other(convert):
    out = convert(dispatch(0, 1, 100, A=1) + "dispatch[1], gpu-id(1), kern\n  B (2)\n")
    assert "B" not in out.columns("KERN").split()
    assert out.rows("PROBLEMS", "Count, FirstLine") == [(2, 3)]


def test_a_dispatch_has_an_arrow_and_keeps_its_digits(convert):
    out = convert(dispatch(0, 7, 2**63 + 5), f"{2**63}:{2**63 + 1} 7:7 hsa_init() = 0")
    assert out.flows() == [((3, 7, 2**63), (7, 0, 2**63 + 5))]
    assert out.rows("KERN", "BeginNs, DurationNs") == [(str(2**63 + 5), 10)]
    assert out.rows("HSA", "Name, args") == [("hsa_init", "() = 0"), ("hsa_dispatch", "")]


def test_more_counters_than_sqlite_has_columns(convert):
    out = convert(dispatch(0, 1, 100, **{f"C{n}": n for n in range(2100)}, beginns=1, c0=2))
    assert out.rows("KERN", "C7, BeginNs, DurationNs") == [(7, 100, 10)]
    assert {(1, "C2099", 2099), (1, "beginns#2", 1), (1, "c0#2", 2)} < set(out.rows("KERN_MORE"))
    assert out.sheet(".csv")[0]["C2099"] == "2099"


def test_ranges_pair_in_order_of_time_and_none_vanishes(convert):
    out = convert(
        '40 1:1 2:0:""\n10 1:1 1:0:"say "hi", 1:2"\n20 1:2 1:"before 3.8"\n25 1:2 2:""\n'
        '30 1:1 3:5:"a"\n35 1:1 3:6:"b"\n50 1:2 4:5:""\n55 1:2 4:6:""\n60 1:1 0:0:"mark"\n'
        '70 1:1 2:0:""\n71 2:2 4:5:""\n80 1:1 1:0:"open"\n90:99 1:1 hipFree(ptr=0x1)'
    )
    assert out.columns("rocTX") == "BeginNs EndNs pid tid Name Index __section __lane"
    assert out.rows("rocTX", "Name, BeginNs, EndNs, __lane") == [
        ('say "hi", 1:2', 10, 40, 1),
        ("before 3.8", 20, 25, 2),
        ("a", 30, 50, 0),
        ("b", 35, 55, 0),
        ("mark", 60, 61, 1),
        ("open", 80, None, 1),
    ]
    assert "2 unmatched ranges have an end" in out.warnings
    assert "1 unmatched ranges never end" in out.warnings
    drawn = {event["name"]: event for event in out.slices()}
    assert drawn["open"]["dur"] * 1000 == 19 and drawn["a"]["tid"] != drawn["b"]["tid"]


def test_ops_take_their_calls_thread_stream_name_and_range(convert):
    out = convert(
        f'{T} 7:8 1:0:"outer"\n{T + 5} 7:8 1:0:"inner"\n{T + 35} 7:8 2:0:""\n{T + 90} 7:8 2:0:""',
        f'{T + 10}:{T + 30} 7:8 hipLaunchKernel(n={{x=1, y=2}}, s="a, b)", stream=0x5) '
        "kernel=CopyRows<1, 2>(int) :11\n"
        f"{T + 40}:{T + 80} 7:8 hipMemcpy(size=4) :12\n"
        f"{T + 100}:{T + 200} 7:9 hipStreamSynchronize(stream=0x5) :13\n"
        f"{T + 300}:{T + 301} 7:9 unknown :14",
        f"{T + 50}:{T + 60} 2:0 CopyRows:11:7\n{T + 45}:{T + 55} 2:0 CopyHostToDevice:12:7\n"
        f"{T + 70}:{T + 71} 2:0 Marker:99:7\n{T + 72}:{T + 74} 2:0 ns::stray:11:6",
    )
    assert (
        out.columns("HIP")
        == "BeginNs EndNs pid tid Name args Index Data __section __lane DurationNs"
    )
    assert (
        out.columns("OPS")
        == out.columns("COPY")
        == (
            "BeginNs EndNs dev-id queue-id Name pid tid roctx-range stream-id Index Data __section "
            "__lane DurationNs"
        )
    )
    assert out.rows("HIP", "args")[0][0].startswith('n({x=1, y=2}) s("a, b)") stream(0x5) kernel(')
    wanted = 'Name, tid, "roctx-range", "stream-id", __section'
    assert out.rows("OPS", wanted) == [
        ("CopyRows<1, 2>(int)", 8, "inner", 1, 8),
        ("Marker", -1, "Marker", 0, 520),
        ("ns::stray", -1, "ns::stray", 0, 8),
    ]
    assert out.rows("COPY", wanted) == [("CopyHostToDevice", 8, "outer", 0, 1)]
    assert out.flows() == [
        ((2, 8, T + 20), (8, 1, T + 50)),
        ((2, 8, T + 45), (1, 0, T + 45)),
        ((8, 1, T + 60), (2, 9, T + 100)),
    ]
    assert out.rows("PROBLEMS", "Count, FirstText") == [(1, "ns::stray")]
    assert out.sheet(".stats.csv")[0]["Name"] == "CopyRows<1, 2>(int)"
    assert [len(out.sheet(f".{kind}_stats.csv")) for kind in ("hip", "copy", "roctx")] == [4, 1, 2]


def test_the_oldest_hip_lines_are_matched_by_their_order(convert):
    out = convert(
        "1:2 7:7 hipMalloc(ptr(0x1) size(0x4))\n"
        "3:5 7:7 hipModuleLaunchKernel(kernel(sum(int, int)) stream((nil)))\n"
        '6:8 7:7 hipModuleLaunchKernel(kernel("twice") stream(0x9))\n'
        "10:20 0:0 hcCommandKernel:2\n20:30 0:0 hcCommandKernel:3\n30:40 0:0 hcMemcpyHostToDevice:1"
    )
    assert out.rows("OPS", "Name, pid, __lane") == [("sum(int, int)", 7, 0), ("twice", 7, 1)]
    assert out.rows("COPY", "tid") == [(-1,)]


@pytest.mark.parametrize(
    "ids, copies",
    [
        (("", ""), ("0", "1")),
        (("", ""), (":0:7", ":1:7")),
        ((" :1", " :5"), (":0:7", ":1:7")),
        ((" :1", " :5"), (":1:7", ":5:7")),
    ],
)
def test_async_copies_of_each_version_find_their_calls(convert, ids, copies):
    out = convert(
        f"10:12 7:1 hsa_amd_memory_async_copy(<agent 0x1>, {{handle=2}}) = 0{ids[0]}\n"
        "13:14 7:3 hsa_signal_destroy() = void\n"
        f"20:22 7:2 hsa_amd_memory_async_copy(, 4) = 0{ids[1]}",
        f"30:35 async-copy{copies[1]}\n15:16 async-copy{copies[0]}\n40:41 async-copy:9:7",
    )
    assert (
        out.columns("COPY") == "BeginNs EndNs Name pid tid Index Data __section __lane DurationNs"
    )
    assert out.rows("COPY", "tid") == [(2,), (1,), (-1,)]


def test_later_rocprofv3_files_join(convert):
    out = convert(
        "Counter_Value,Counter_Name,Kernel_Name,Agent_Id,Dispatch_Id,Process_Id,Correlation_Id\n"
        '1.5,A,"f(a, b)","Agent 4",3,7,21\n2,B,"f(a, b)","Agent 4",3,7,21',
        "KIND,agent_id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,"
        "End_Timestamp,VGPR_Count,Grid_Size_X,Grid_Size_Y,Grid_Size_Z\n"
        'KERNEL_DISPATCH,"Agent 4",1,8,3,"f(a, b)",21,100,150,16,2,3,4',
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        'HIP_RUNTIME_API,hipLaunchKernel,7,8,21,10,20\nMARKER_CORE_API,"two\n""lines""",7,8,1,5,30',
        "Node_Id,Name,Product_Name\n4,gfx90a,Some Card",
    )
    assert out.rows("KERN", '"gpu-id", A, B, grd, arch_vgpr, DurationNs') == [
        (4, 1.5, 2, 24, 16, 50)
    ]
    assert out.flows() == [((2, 8, 15), (10, 0, 100))] and out.warnings == ""
    assert out.rows("rocTX", "Name") == [('two\n"lines"',)]
    assert out.trace["otherData"]["Agent 4 Product_Name"] == "Some Card"


def test_nsys(convert):
    out = convert(
        "Processing [a.sqlite]\nStart (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,"
        "Reg/Trd,Bytes (MB),Device,Ctx,GreenCtx,Strm,Name\n"
        "10,5,1,,,,None,,,,4.2,Card (1),1,,7,[CUDA memcpy Host-to-Device]\n"
        '20,9,2,4,1,1,32,2,1,16,,Card (1),1,None,7,"k(int, int)"'
    )
    assert out.rows("KERN", 'KernelName, "gpu-id", grd, wgr, EndNs') == [
        ("k(int, int)", 1, 256, 64, 29)
    ]
    assert out.rows("COPY", "Name, DurationNs") == [("[CUDA memcpy Host-to-Device]", 5)]


def test_statistics_with_bare_commas_are_read_and_written_quoted(convert):
    out = convert("Name,Calls,TotalDurationNs,AverageNs,Percentage\nf<a, b>(c, d),3,10,3,100.0")
    assert (out.folder / "x.stats.csv").read_text().endswith('\n"f<a, b>(c, d)",3,10,3,100.0\n')


def test_a_spreadsheets_rounded_times_are_not_taken(convert):
    out = convert(
        "\ufeffIndex;KernelName;BeginNs;EndNs\r\n0;k;5;9\r\n;;;\r\n1;k;3,6E+15;3,6E+15\r\n"
    )
    assert out.rows("KERN", "DurationNs") == [(4,)]
    assert "1 unknown lines" in out.warnings and "line 4" in out.warnings


def test_names_stay_text(convert, jobstats):
    out = convert(dispatch(0, 1, 100, "=1+2'); DROP\x1b[2J\udcff"))
    assert out.rows("KERN", "KernelName") == [("=1+2'); DROP\x1b[2J\\xff",)]
    assert out.sheet(".stats.csv")[0]["Name"].startswith("'=1+2")
    assert "\x1b" not in jobstats("gputrace", out.folder / "in0.txt").stdout


def test_a_folder_counts_each_process_once_and_inputs_are_kept(jobstats, tmp_path):
    for name in ("7_hip_api_trace.txt", "hip_api_trace.txt"):
        (tmp_path / name).write_text("1:5 7:7 hipFree(ptr=0x1)\n")
    table = "Index,KernelName,BeginNs,EndNs\n0,k,1,2\n"
    (tmp_path / "x.csv").write_text(table)
    assert "left as it is" in jobstats("gputrace", tmp_path, "-o", tmp_path / "x.db").stderr
    jobstats("gputrace", tmp_path, "-o", tmp_path / "x.csv", status=1)
    assert (tmp_path / "x.csv").read_text() == table
    assert jobstats("gputrace", tmp_path, "--format", "csv").stdout.splitlines()[1:] == [
        "dispatch,1,1,1,1,1,1,k",
        "hip,1,4,1,4,4,4,hipFree",
    ]


def test_system_information_comes_from_rocminfo(convert, tmp_path, monkeypatch):
    told = "Runtime Version:  1.1\n*****\nAgent 2   \n*****\n  Name:    gfx90a  \n"
    (tmp_path / "rocminfo").write_text(f"#!/bin/sh\nprintf '{told}'\n")
    (tmp_path / "rocminfo").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    out = convert("1:5 7:7 hipFree(ptr=0x1)")
    assert (tmp_path / "x.sysinfo.txt").read_text() == told
    assert out.trace["otherData"]["Agent 2 Name"] == "gfx90a"


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("nothing\n", [], "no records"),
        ("1:5 7:7 hipFree()\nwhat\n", ["--strict"], "1 unknown lines"),
        ("\n" + "x" * (5 << 20), [], "in.txt:2: a line is longer than the limit"),
        (dispatch(0, 1, 9, **{"x" * 256: 1}), [], "in.txt:2: past the limit"),
        ("1:5 7:7 hipFree()\n", [], "x.json"),
    ],
    ids=["empty", "strict", "long line", "long name", "unwritable"],
)
def test_a_failure_leaves_no_output(jobstats, tmp_path, text, options, message):
    (tmp_path / "in.txt").write_text(text)
    (tmp_path / "x.json").mkdir()
    done = jobstats("gputrace", tmp_path / "in.txt", "-o", tmp_path / "x.db", *options, status=1)
    assert message in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["in.txt", "x.json"]


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_any_call_may_fail(jobstats, build, tmp_path, injector):
    samples, out = Path(__file__).parents[1] / "fuzz/inputs/gputrace", tmp_path / "out"
    (tmp_path / "system").write_text("Name: made up\n")
    command = [jobstats.path, "gputrace", samples / "lines", samples / "sheets", "-o", out / "x.db"]
    command += ["--sysinfo", tmp_path / "system"]
    out.mkdir()
    jobstats(*command[1:])

    def take_outputs():
        contents = {path.name: path.read_bytes() for path in out.iterdir()}
        for name in contents:
            (out / name).unlink()
        return contents

    expected = take_outputs()
    for point, done in each_failure(injector(build, tmp_path), command, take_outputs, 8):
        written = take_outputs()
        assert all(expected.get(name) == written[name] for name in written), point
        assert "jobstats: " in done.stderr if done.returncode else len(written) == len(expected)
