"""The event tables against libpfm, and which table each CPU gets."""

import os
import platform
import subprocess

import cross
import pytest

FOREIGN = {"arm_": "arm64", "power": "ppc64el"}
NATIVE = {"aarch64": "arm64", "ppc64le": "ppc64el"}.get(platform.machine(), "amd64")


def architecture(pmu):
    return next((arch for start, arch in FOREIGN.items() if pmu.startswith(start)), "amd64")


def choice(command, cpuinfo="", config=None, pmu=None):
    """The table's name, and for each key its sums, its listed code and libpfm's code."""
    environment = os.environ | ({"LIBPFM_FORCE_PMU": pmu} if pmu else {})
    output = cross.run(*command, cpuinfo, *([config] if config else []), env=environment)
    (name, _, detected), *events = (line.split("\t") for line in output.splitlines())
    assert not pmu or detected == pmu
    return name, {key: rest for key, *rest in events}


def check_encodings(command, arch):
    tables = [line.split("\t") for line in cross.run(*command).splitlines()]
    wanted = [(t, pmu) for t, pmus in tables for pmu in pmus.split() if architecture(pmu) == arch]
    assert wanted
    for table, pmu in wanted:
        name, events = choice(command, pmu=pmu)
        assert name == table
        assert {"CYCLES", "INSTRUCTIONS"} < events.keys()
        assert any("CACHE_FILLS*" in adds for adds, _, _ in events.values())
        for key, (_, listed, encoded) in events.items():
            assert listed == encoded, (pmu, key)


@pytest.fixture
def helper(build):
    return [build / "tests/helper-events"]


def test_libpfm_gives_the_listed_codes(helper):
    check_encodings(helper, NATIVE)


@pytest.mark.system
@pytest.mark.parametrize("arch", cross.TRIPLES)
def test_libpfm_gives_the_listed_codes_on_other_processors(arch, build, tmp_path):
    sources = ["tests/hardware/events.c", "daemon/perf/events.c", "daemon/perf/libpfm.c"]
    sources += ["daemon/perf/group.c", "base/*.c", "record/catalog.c", "record/record.c"]
    sources += ["record/schema_files.c"]
    cross.compile_program(arch, build, tmp_path / "events", sources, ["inih"])
    check_encodings(cross.emulated(arch, tmp_path / "events"), arch)


@pytest.mark.system
@pytest.mark.skipif(NATIVE != "amd64", reason="the helper is not built for x86")
@pytest.mark.parametrize(
    "cpu, table",
    [
        ("Opteron_G3", "barcelona"),
        ("EPYC-Milan,model=17", "zen4"),
        ("Icelake-Server,model=143", "sapphire_rapids"),
        ("Icelake-Server,model=254", "generic"),
    ],
)
def test_libpfm_detects_a_cpu_whose_id_no_table_lists(helper, cpu, table):
    assert choice(["qemu-x86_64", "-cpu", cpu, *helper])[0] == table


def x86(vendor, family, model):
    return (
        f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n"
        f"model name\t: 1000 Series\nmodel\t\t: {model}\n"
    )


@pytest.mark.parametrize(
    "cpuinfo, table, key, code",
    [
        (x86("AuthenticAMD", 23, 0x31), "zen2", "FP_OPS", "4:0xf03"),
        (x86("AuthenticAMD", 25, 0x01), "zen3", "FP_OPS", "4:0xf03"),
        *[
            (x86("AuthenticAMD", 25, model), "zen4", "FP_OPS", "4:0x1f03")
            for model in (0x10, 0x11, 0x18, 0x61, 0x90, 0xA0)
        ],
        (x86("AuthenticAMD", 26, 0x02), "zen5", "FP_OPS", "4:0xf03"),
        (x86("GenuineIntel", 6, 207), "sapphire_rapids", "L2_FILLS", "4:0x1f25"),
        (x86("GenuineIntel", 6, 173), "sapphire_rapids", "FP_PACKED_16", "4:0x80c7"),
        (x86("GenuineIntel", 6, 175), "sierra_forest", "FP_OPS", "4:0x3c8"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n", "neoverse_v2", "FP_FIXED", "4:0x80c1"),
        ("cpu\t\t: POWER9, altivec supported\n", "power9", "FP_8", "4:0x4d054"),
    ],
)
def test_a_cpu_is_known_by_its_id(helper, cpuinfo, table, key, code):
    name, events = choice(helper, cpuinfo)
    assert (name, events[key][1]) == (table, code)


def test_intel_weights_follow_the_width_of_the_operands(helper):
    flops_of_mask_bit = [1, 1, 2, 4, 4, 8, 8, 16]
    seen = 0
    for adds, code, _ in choice(helper, x86("GenuineIntel", 6, 85))[1].values():
        if code.endswith("c7"):
            mask = int(code.split(":")[1], 16) >> 8
            (weight,) = {flops_of_mask_bit[bit] for bit in range(8) if mask >> bit & 1}
            assert adds == f"FLOPS*{weight}" + (f" VECTOR_FLOPS*{weight}" if weight > 1 else "")
            seen += mask
    assert seen == 0xFF


def site_file(folder, text):
    (folder / "schemas/events").mkdir(parents=True)
    (folder / "schemas/events/site.ini").write_text(text)
    return folder


def test_a_site_adds_a_cpu(helper, tmp_path):
    text = "[cpu next]\nlike = zen5\nids = AuthenticAMD-27-*\n"
    text += "event FP_OPS = r1f03 FLOPS*2\nevent DRAM_FILLS = none\n"
    name, events = choice(helper, x86("AuthenticAMD", 27, 1), site_file(tmp_path, text))
    assert (name, list(events)) == ("next", ["CYCLES", "INSTRUCTIONS", "FP_OPS"])
    assert events["FP_OPS"][:2] == ["FLOPS*2", "4:0x1f03"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("like = zen9", "no earlier [cpu zen9]"),
        ("event A = X code=0xZ", "code=0xZ"),
        ("event A = X FLOPS*0.5", "whole weight"),
        ("event A = X FLOPS*1 spare", "spare"),
        ("event A B = X", "letters, digits"),
        ("events = X", "expected 'event KEY'"),
    ],
)
def test_a_bad_table_is_named(helper, tmp_path, line, cause):
    config = site_file(tmp_path, f"[cpu next]\n{line}\n")
    done = subprocess.run([*helper, "", config], capture_output=True, text=True)
    assert done.returncode == 1
    assert "site.ini:2" in done.stderr and cause in done.stderr
