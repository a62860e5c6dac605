"""CPUs for the modelled PMU: what work is, and what each of the vendor's events makes of it.

No code here comes from schemas/. Intel's are read from its own lists, and those of older CPUs and
of AMD from libpfm. The few that neither has are Linux's, from tools/perf/pmu-events and drivers.
"""

import csv
import ctypes
import functools
import io
import json
import os
import tarfile
from dataclasses import dataclass, field

OPERATIONS = ("ADD_SUB", "MULT", "DIV", "MAC")
PRECISIONS = {"SINGLE": 32, "DOUBLE": 64}


@dataclass
class Work:
    """What each CPU, and the node's memory, does in a second. No two amounts are alike."""

    widths: tuple = (0,)  # of its vectors, in bits; 0 is scalar
    operations: tuple = OPERATIONS
    cycles: float = 2.5e9
    instructions: float = 3.9e9
    l2_fills: float = 5e7  # lines
    dram_fills: float = 3e7  # the lines that come from memory, a third of them remote
    prefetched: float = 0.4  # the share of those
    read: float = 9e10  # bytes
    written: float = 3.1e10
    hbm_read: float = 4e11
    hbm_written: float = 1.7e11

    def arithmetic(self, width=None, precision=None, operation=None):
        """For each kind that matches, its instructions, a multiply-add being two, and its lanes.

        Each kind does about as many FLOPs as any other, so that a wrong weight shows.
        """
        kinds = [(w, p, o) for w in self.widths for p in (32, 64) for o in self.operations]
        for n, (w, p, o) in enumerate(kinds):
            if width in (None, w) and precision in (None, p) and operation in (None, o):
                lanes = w // p or 1
                yield (4e7 + 1e6 * n) / lanes * (2 if o == "MAC" else 1), lanes

    def flops(self, **kind):
        return sum(count * lanes for count, lanes in self.arithmetic(**kind))


@dataclass
class Unit:
    """A PMU. An event counts the sum of the listed ones whose bits of the mask it has."""

    events: dict  # config -> a function of the work
    general: int = 4
    mask: int = 0xFF00
    fixed: tuple = ()  # the configs that have a counter of their own
    limited: dict = field(default_factory=dict)  # event code -> the counters that it may use
    paired: tuple = ()  # the event codes that need two counters
    sticks_at: float = float("inf")
    files: dict = field(default_factory=dict)  # its folder in sysfs
    generic: tuple = (0x3C, 0xC0)  # the kernel's configs for cycles and instructions

    def rate(self, config, work):
        parts = {c: f for c, f in self.events.items() if c & ~self.mask == config & ~self.mask}
        if config & ~functools.reduce(int.__or__, parts, 0):
            return 0  # it has a bit that the list does not explain
        return sum(count(work) for part, count in parts.items() if part & config == part)


@dataclass
class Cpu:
    cpuinfo: str
    core: Unit
    work: Work
    libpfm: str = "none"
    memory: dict = field(default_factory=dict)  # the kernel's name -> Unit


def x86(vendor, family, model):
    return f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"


def share(amount, part):
    return lambda work: getattr(work, amount) * part


def flops(**kind):
    return lambda work: work.flops(**kind)


def instructions(width, precision):
    return lambda work: sum(count for count, _ in work.arithmetic(width, precision))


def from_dram(remote, prefetched=None):
    def count(work):
        part = {None: 1, True: work.prefetched, False: 1 - work.prefetched}[prefetched]
        return work.dram_fills * part * (1 if remote else 2) / 3

    return count


class Encoding(ctypes.Structure):
    _fields_ = (
        ("codes", ctypes.POINTER(ctypes.c_uint64)),
        ("fstr", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("count", ctypes.c_int),
        ("idx", ctypes.c_int),
    )


@functools.cache
def libpfm():
    library = ctypes.CDLL("libpfm.so.4")
    os.putenv("LIBPFM_ENCODE_INACTIVE", "1")
    assert library.pfm_initialize() == 0
    os.unsetenv("LIBPFM_ENCODE_INACTIVE")
    return library


def encoded(pmu, meanings):
    """The same, with libpfm's event code and mask in the place of each name."""
    events = {}
    for name, meaning in meanings.items():
        codes = (ctypes.c_uint64 * 8)()
        request = Encoding(codes, None, ctypes.sizeof(Encoding), len(codes))
        text = f"{pmu}::{name}".encode()
        assert libpfm().pfm_get_os_event_encoding(text, 9, 0, ctypes.byref(request)) == 0, text
        events[codes[0] & 0xFFFF] = meaning
    return events


# ---- Intel ----

CYCLES, INSTRUCTIONS = share("cycles", 1), share("instructions", 1)
FP_ARITH = {
    f"FP_ARITH_INST_RETIRED.{f'{width}B_PACKED' if width else 'SCALAR'}_{name}": instructions(
        width, precision
    )
    for width in (0, 128, 256, 512)
    for name, precision in PRECISIONS.items()
}
INTEL_CORE = {
    "CPU_CLK_UNHALTED.THREAD_P": CYCLES,
    "INST_RETIRED.ANY_P": INSTRUCTIONS,
    "L2_LINES_IN.ALL": share("l2_fills", 1),
    **FP_ARITH,
}
INTEL_ATOM = {
    "CPU_CLK_UNHALTED.THREAD_P": CYCLES,
    "INST_RETIRED.ANY_P": INSTRUCTIONS,
    "FP_FLOPS_RETIRED.FP32": flops(precision=32),
    "FP_FLOPS_RETIRED.FP64": flops(precision=64),
    **{f"L2_LINES_IN.{state}": share("l2_fills", 1 / 4) for state in "SEMF"},
}
# A modelled node has two sockets, and two controllers in each. A command moves 64 bytes.
INTEL_IMC = {
    f"UNC_M_CAS_COUNT{half}.{command}": share(amount, part / 4 / 64)
    for half, part in {"": 1, "_SCH0": 0.55, "_SCH1": 0.45}.items()
    for command, amount in {"RD": "read", "WR": "written"}.items()
}
INTEL_FORMAT = {"format/event": "config:0-7", "format/umask": "config:8-15"}


@functools.cache
def intel_files(data):
    with tarfile.open(data / "events/intel-perfmon.tar.gz") as archive:
        return {f"/{m.name}": archive.extractfile(m).read() for m in archive if m.isfile()}


@functools.cache
def intel_list(data, model, kind):
    """The events that Intel's map of models gives for one such as 55-[01234], by name."""
    files = intel_files(data)
    (path,) = (
        row["Filename"]
        for row in csv.DictReader(io.StringIO(files["/mapfile.csv"].decode()))
        if (row["Family-model"], row["EventType"]) == (f"GenuineIntel-6-{model}", kind)
    )
    return {event["EventName"]: event for event in json.loads(files[path])["Events"]}


def listed(events, meanings):
    return {
        int(events[name]["EventCode"], 16) | int(events[name]["UMask"], 16) << 8: meaning
        for name, meaning in meanings.items()
        if name in events
    }


def named_commands(event, read, write, suffix=""):
    """The names that the kernel gives a controller's events."""
    files = {}
    for name, mask in {"read": read, "write": write}.items():
        path = f"events/cas_count_{name}{suffix}"
        files[path] = f"event={event:#04x},umask={mask:#04x}"
        files |= {f"{path}.scale": "6.103515625e-5", f"{path}.unit": "MiB"}
    return files


def controllers(events, names):
    return {f"uncore_imc_{n}": Unit(events, files=INTEL_FORMAT | names) for n in range(2)}


def intel(data, model, names, pmu="none", smt=True):
    events = intel_list(data, model, "core")
    limited = {}
    for event in events.values():
        counters = event["Counter"] if smt else event.get("CounterHTOff", event["Counter"])
        if event["EventName"] in {*INTEL_CORE, *INTEL_ATOM, "L1D.REPLACEMENT"}:
            limited[int(event["EventCode"], 16)] = [int(n) for n in counters.split(",")]
    is_atom = "FP_FLOPS_RETIRED.FP64" in events
    core = Unit(listed(events, INTEL_ATOM if is_atom else INTEL_CORE), len(limited[0x3C]))
    core.fixed, core.limited = core.generic, limited
    work = Work((0, 128, 256) if is_atom else (0, 128, 256, 512))
    memory = controllers(listed(intel_list(data, model, "uncore"), INTEL_IMC), names)
    return Cpu(x86("GenuineIntel", 6, int(model[:2], 16)), core, work, pmu, memory)


def xeon_max(data, name):
    """Its HBM has the commands of DDR, each for 32 bytes, and the kernel has no names for them."""
    cpu = intel(data, "8F", SAPPHIRE_NAMES, "spr")
    meanings = {
        "UNC_M_CAS_COUNT.RD": share("hbm_read", 1 / 2 / 32),
        "UNC_M_CAS_COUNT.WR": share("hbm_written", 1 / 2 / 32),
    }
    cpu.memory[name] = Unit(listed(intel_list(data, "8F", "uncore"), meanings), files=INTEL_FORMAT)
    return cpu


def older_intel(model, pmu, uncore, has_flops):
    meanings = {"UNHALTED_CORE_CYCLES": CYCLES, "INSTRUCTION_RETIRED": INSTRUCTIONS}
    meanings["L2_LINES_IN.ALL"] = share("l2_fills", 1)
    meanings |= {name: count for name, count in FP_ARITH.items() if has_flops and "512" not in name}
    core = Unit(encoded(pmu, meanings), fixed=Unit.generic)
    commands = {name: count for name, count in INTEL_IMC.items() if "SCH" not in name}
    memory = controllers(encoded(uncore, commands), SKYLAKE_NAMES)
    return Cpu(x86("GenuineIntel", 6, model), core, Work((0, 128, 256)), pmu, memory)


SKYLAKE_NAMES = named_commands(4, 0x03, 0x0C)
SAPPHIRE_NAMES = named_commands(5, 0xCF, 0xF0)
HALVES_NAMES = named_commands(5, 0xCF, 0xF0, "_sch0") | named_commands(6, 0xCF, 0xF0, "_sch1")

# ---- AMD ----

AMD_BASICS = {"CYCLES_NOT_IN_HALT": CYCLES, "RETIRED_INSTRUCTIONS": INSTRUCTIONS}
ZEN_FLOPS = {f"RETIRED_SSE_AVX_FLOPS:{name}_FLOPS": flops(operation=name) for name in OPERATIONS}
ZEN1 = {
    f"RETIRED_SSE_AVX_OPERATIONS:{name[0]}P_{operation.replace('MAC', 'MULT_ADD')}_FLOPS": flops(
        precision=precision, operation=operation
    )
    for name, precision in PRECISIONS.items()
    for operation in OPERATIONS
} | {"CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C": share("l2_fills", 1)}
ZEN2 = ZEN_FLOPS | {
    f"{event}:LS_MABRESP_{place}_DRAM": from_dram(place == "RMT", "PREFETCH" in event)
    for event in ("DATA_CACHE_REFILLS_FROM_SYSTEM", "HARDWARE_PREFETCH_DATA_CACHE_FILLS")
    for place in ("LCL", "RMT")
}
ZEN3 = ZEN_FLOPS | {
    "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_LCL": from_dram(remote=False),
    "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_RMT": from_dram(remote=True),
}
ZEN4 = ZEN_FLOPS | {
    "RETIRED_SSE_AVX_FLOPS:BFLOAT_MAC_FLOPS": flops(precision=16),
    "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR": from_dram(remote=False),
    "ANY_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_FAR": from_dram(remote=True),
}
# Linux's amdzen5: fp_ret_sse_avx_ops, and ls_any_fills_from_sys.
ZEN5 = {0x76: CYCLES, 0xC0: INSTRUCTIONS, 0x0844: from_dram(False), 0x4044: from_dram(True)}
ZEN5 |= {0x03 | 0x100 << bit: flops(operation=name) for bit, name in enumerate(OPERATIONS)}


def data_fabric():
    """Linux's dram_channel_data_controller_N. The code's ninth bit lies apart from the rest."""
    codes = [0x07 + 0x40 * channel for channel in range(8)]
    events = {
        code & 0xFF | code >> 8 << 32 | 0x3800: lambda work: (work.read + work.written) / 16 / 64
        for code in codes
    }
    files = {"format/event": "config:0-7,32-35,59-60", "format/umask": "config:8-15"}
    return {"amd_df": Unit(events, files=files)}


def umc():
    """Linux's umc_cas_cmd.rd and .wr, on a kernel that lets the counters stick."""
    events = {0x10A: share("read", 1 / 4 / 64), 0x20A: share("written", 1 / 4 / 64)}
    files = {"format/event": "config:0-7", "format/rdwrmask": "config:8-9"}
    return {
        f"amd_umc_{n}": Unit(events, sticks_at=2**48 - 1, files=files | {"cpumask": n // 2})
        for n in range(4)
    }


def zen(family, model, pmu, meanings, memory):
    events = meanings if pmu == "none" else encoded(pmu, AMD_BASICS | meanings)
    core = Unit(events, 6, paired=(0x03,), generic=(0x76, 0xC0))
    return Cpu(x86("AuthenticAMD", family, model), core, Work((0, 128, 256)), pmu, memory)


def barcelona():
    meanings = {
        f"RETIRED_SSE_OPERATIONS:{name}_{operation.replace('MULT', 'MUL')}_OPS:OP_TYPE": flops(
            precision=precision, operation=operation
        )
        for name, precision in PRECISIONS.items()
        for operation in OPERATIONS[:3]
    }
    meanings |= {"CPU_CLK_UNHALTED": CYCLES, "RETIRED_INSTRUCTIONS": INSTRUCTIONS}
    meanings["DATA_CACHE_REFILLS:SYSTEM"] = share("dram_fills", 1)
    pmu = "amd64_fam10h_barcelona"
    core = Unit(encoded(pmu, meanings), generic=(0x76, 0xC0))
    return Cpu(x86("AuthenticAMD", 16, 2), core, Work((0, 128), OPERATIONS[:3]), pmu)


# ---- Arm ----


def neoverse(part, memory=None):
    """Linux's common-and-microarch.json. The work's vectors are SVE, of 128 bits."""
    events = {0x11: CYCLES, 0x08: INSTRUCTIONS, 0x17: share("l2_fills", 1)}
    events |= {0x80C0: flops(width=128), 0x80C1: flops(width=0)}
    core = Unit(events, 6, mask=0, fixed=(0x11,), generic=(0x11, 0x08))
    cpuinfo = f"CPU implementer\t: 0x41\nCPU part\t: {part:#x}\n"
    return Cpu(cpuinfo, core, Work((0, 128)), memory=memory or {})


def grace():
    """Linux's nvidia_cspmu.c. Reads are counted in beats of 32 bytes, and writes in bytes."""
    events = {0x1A5: share("read", 1 / 2 / 32), 0x1DB: share("written", 1 / 2)}
    files = {"format/event": "config:0-31", "events/cmem_rd_data": "event=0x1a5"}
    files["events/cmem_wr_total_bytes"] = "event=0x1db"
    units = {
        f"nvidia_scf_pmu_{n}": Unit(events, mask=0, files=files | {"cpumask": n}) for n in range(2)
    }
    return neoverse(0xD4F, units)


# Each is made from the folder of public data. "old" is a kernel from before a fix or a name.
CPUS = {
    "haswell": lambda _: older_intel(0x3F, "hsw_ep", "hswep_unc_imc0", has_flops=False),
    "broadwell": lambda _: older_intel(0x4F, "bdw_ep", "bdx_unc_imc0", has_flops=True),
    "skylake": lambda data: intel(data, "55-[01234]", SKYLAKE_NAMES, "skx", smt=False),
    "cascade_lake": lambda data: intel(data, "55-[56789ABCDEF]", SKYLAKE_NAMES, "clx"),
    "ice_lake": lambda data: intel(data, "6A", named_commands(4, 0x0F, 0x30), "icx"),
    "ice_lake_old": lambda data: intel(data, "6C", SKYLAKE_NAMES),
    "sapphire_rapids": lambda data: intel(data, "8F", SAPPHIRE_NAMES, "spr"),
    "xeon_max": lambda data: xeon_max(data, "uncore_hbm_0"),
    "xeon_max_old": lambda data: xeon_max(data, "uncore_type_14_0"),
    "emerald_rapids": lambda data: intel(data, "CF", SAPPHIRE_NAMES),
    "granite_rapids": lambda data: intel(data, "AD", HALVES_NAMES),
    "granite_rapids_old": lambda data: intel(data, "AE", SAPPHIRE_NAMES),
    "sierra_forest_old": lambda data: intel(data, "AF", SAPPHIRE_NAMES),
    "clearwater_forest": lambda data: intel(data, "DD", HALVES_NAMES),
    "barcelona": lambda _: barcelona(),
    "zen1": lambda _: zen(23, 0x01, "amd64_fam17h_zen1", ZEN1, data_fabric()),
    "zen2": lambda _: zen(23, 0x31, "amd64_fam17h_zen2", ZEN2, data_fabric()),
    "zen3": lambda _: zen(25, 0x01, "amd64_fam19h_zen3", ZEN3, data_fabric()),
    "zen4": lambda _: zen(25, 0x11, "amd64_fam19h_zen4", ZEN4, umc()),
    "zen5": lambda _: zen(26, 0x02, "none", ZEN5, umc()),
    "neoverse_n2": lambda _: neoverse(0xD49),
    "neoverse_v3": lambda _: neoverse(0xD84),
    "grace": lambda _: grace(),
}
