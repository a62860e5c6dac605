"""GPUs: NVIDIA's through a stand-in for NVML, and AMD's through made-up files."""

import json
import time

import pytest


class Nvml:
    """See tests/hardware/nvml.c."""

    def __init__(self, node, path):
        self.node, self.path = node, path
        self.configure()

    def configure(self, settings=""):
        library = self.node.build / "tests/.libs/libmock-nvml.so"
        assert library.exists(), "run make check first"
        self.node.config.write_text(f"[gpu]\nnvml = {library}\n{settings}")

    def show(self, *lines):
        self.path.with_suffix(".new").write_text("".join(f"{line}\n" for line in lines))
        self.path.with_suffix(".new").rename(self.path)


@pytest.fixture
def nvml(node, tmp_path, monkeypatch):
    node.options["sources"] = "gpu"
    node.put("proc/stat", "")
    monkeypatch.setenv("MOCK_NVML", str(tmp_path / "gpus"))
    return Nvml(node, tmp_path / "gpus")


def eight_gpus(user=0):
    """Device minor 0 is NVML's index 6. `user` is a process on the one with index 0."""
    return [
        f"gpu GPU-{index} {(index + 2) % 8} {10 * index} {index << 30} 500 {0 if index else user}"
        for index in range(8)
    ]


def held(node, job="1"):
    return node.collect().jobs[job].get("gpus")


def test_readings(node, nvml):
    nvml.show("gpu GPU-a 0 80 4096 123456 0")
    assert node.collect().values["gpu"] == {
        "GPU-a": {
            **dict(utilization=80, memory_utilization=40, energy=123456),
            **dict(memory_used=4096, memory_total=80 << 30),
        }
    }


@pytest.mark.parametrize(
    "settings, granted, expected",
    [
        ("", "0", "GPU-0"),
        ("numbering = minor", "0", "GPU-6"),
        ("numbering = minor", "0,3", "GPU-1,GPU-6"),
        ("numbering = nvml", "0", "GPU-0"),
        ("numbering = nvml", "/dev/nvidia0", "GPU-6"),
        ("", "GPU-4, GPU-2", "GPU-2,GPU-4"),
        ("", "none", "none"),
        ("", "", None),
    ],
)
def test_a_granted_gpu_is_the_jobs_with_no_process_on_it(node, nvml, settings, granted, expected):
    nvml.configure(settings)
    nvml.show(*eight_gpus())
    node("begin", "1", "--set", f"gpu_ids={granted}")
    assert node.samples()[-1].jobs["1"].get("gpus") == expected


def test_a_grant_that_names_no_gpu_is_noted(node, nvml):
    nvml.show(*eight_gpus())
    node("begin", "1", "--set", "gpu_ids=0,9")
    assert "(0,9)" in node.samples()[-1].marked("note")[0][1]
    assert held(node) == "GPU-0"


FILES = "Name=gpu File=/dev/nvidia[0-7]"


@pytest.mark.parametrize(
    "text, expected",
    [
        (f"AutoDetect=nvml\n{FILES}", "GPU-0"),
        (f"# AutoDetect=nvml\n{FILES}", "GPU-6"),
        ("autodetect=NVIDIA\n", "GPU-6"),
        (f"NodeName=n[01-04] AutoDetect=off {FILES}\nAutoDetect=nvml\n", "GPU-6"),
        (f"NodeName=n[02-04] AutoDetect=off {FILES}\nAutoDetect=nvml\n", "GPU-0"),
        (f"NodeName=n02 AutoDetect=nvml\nNodeName=n01 {FILES}\nNodeName", "GPU-6"),
    ],
)
def test_slurms_config_says_how_it_counts(node, nvml, text, expected):
    nvml.show(*eight_gpus())
    node.put("run/slurm/conf/gres.conf", text)
    node("begin", "1", "--set", "gpu_ids=0")
    assert node.samples()[-1].jobs["1"]["gpus"] == expected


def test_mig_slices_beside_whole_gpus(node, nvml):
    nvml.configure("numbering = minor")
    nvml.show(
        "gpu GPU-a 2 50 100 1 0",
        "mig GPU-b 0 0 30 2 0",
        "slice MIG-x 0 0 10 0 0",
        "slice MIG-y 0 0 20 0 0",
        "gpu GPU-c 1 70 200 3 0",
    )
    for job, granted in ("1", "1"), ("2", "2,3"), ("3", "MIG-x"):
        node("begin", job, "--set", f"gpu_ids={granted}")
    sample = node.collect()
    assert [facts["gpus"] for facts in sample.jobs.values()] == ["MIG-y", "GPU-a,GPU-c", "MIG-x"]
    gpus = sample.values["gpu"]
    assert {name: row.get("utilization") for name, row in gpus.items()} == {
        **{"GPU-a": 50, "GPU-c": 70},
        **{"GPU-b": None, "MIG-x": None, "MIG-y": None},
    }
    assert [gpus[name]["memory_used"] for name in ("MIG-x", "MIG-y")] == [10, 20]
    assert gpus["GPU-b"]["energy"] == 2


def test_a_gpu_that_falls_off_the_bus_shifts_no_other(node, nvml):
    nvml.configure("numbering = minor")
    gpus = eight_gpus()
    nvml.show(*gpus)
    node.start()
    node("begin", "1", "--set", "gpu_ids=0")
    gpus[6] = gpus[6].replace("gpu", "lost")
    nvml.show(*gpus)
    node("begin", "2", "--set", "gpu_ids=1")
    assert (held(node, "1"), held(node, "2")) == ("GPU-6", "GPU-7")
    assert len(node.collect().values["gpu"]) == 7
    assert "index 6" in node.status_of("gpu")


def in_cgroup(node, job, pid):
    node.options["sources"] = "cgroup,gpu"
    node.put("sys/fs/cgroup/cgroup.controllers", "cpu memory\n")
    folder = f"sys/fs/cgroup/system.slice/slurmstepd.scope/job_{job}"
    node.put(f"{folder}/cpu.stat", "usage_usec 1\nuser_usec 1\nsystem_usec 0\n")
    node.put(f"{folder}/cgroup.procs", f"{pid}\n")


def test_a_gpu_is_the_jobs_once_a_process_has_run_on_it(node, nvml):
    nvml.show("gpu GPU-a 1 9 9 9 0", "mig GPU-b 0 0 9 9 0", "slice MIG-x 0 0 9 0 4002")
    for job in 1, 2:
        in_cgroup(node, job, 4000 + job)
    node.start()
    assert (held(node, "1"), held(node, "2")) == ("none", "MIG-x")
    nvml.show("gpu GPU-a 1 9 9 9 4001", "mig GPU-b 0 0 9 9 0", "slice MIG-x 0 0 9 0 0")
    assert (held(node, "1"), held(node, "2")) == ("GPU-a", "MIG-x")


def test_where_a_job_runs_shows_how_the_scheduler_counts(node, nvml):
    nvml.show(*eight_gpus())
    node.put("etc/slurm/gres.conf", FILES)
    in_cgroup(node, 1, 4001)
    node.start()
    node("begin", "1", "--set", "gpu_ids=0,1")
    assert held(node) == "GPU-6,GPU-7"
    nvml.show(*eight_gpus(user=4001))
    assert held(node) == "GPU-0,GPU-1"
    assert "numbering = nvml" in node.status_of("gpu")
    node("begin", "2", "--set", "gpu_ids=2")
    nvml.show(*eight_gpus())
    node.stop()
    node.start()
    assert (held(node, "1"), held(node, "2")) == ("GPU-0,GPU-1", "GPU-2")


def metrics(jobstats, node, job):
    return json.loads(jobstats("show", job, "-a", node.spool, "--format=json").stdout)["metrics"]


def after_a_while(node):
    """GPM needs its samples some way apart."""
    time.sleep(0.16)
    return node.collect()


def test_activity_and_the_load_of_a_slice(node, nvml, jobstats):
    nvml.show(
        "gpu GPU-a 0 80 1 1 0 40",
        "gpu GPU-old 1 80 1 1 0",
        "mig GPU-b 2 0 1 1 0 1",
        "slice MIG-x 0 0 1 0 0 1",
        "slice MIG-y 0 60 1 0 0 16",
    )
    node.start()
    node.collect()
    after_a_while(node)
    node("begin", "1", "--set", "gpu_ids=MIG-y")
    values = after_a_while(node).values
    node("end", "1")
    assert list(values["gpu_activity"]) == ["GPU-a", "MIG-x", "MIG-y"]
    for name, busy, sm in ("GPU-a", 80, 40), ("MIG-y", 60, 16):
        row = values["gpu_activity"][name]
        assert {key: busy * value / row["busy"] for key, value in row.items()} == pytest.approx(
            dict(busy=busy, sm=sm, occupancy=sm / 2, tensor=sm / 4, memory=sm / 8), rel=1e-3
        )
        assert values["gpu"][name]["utilization"] == busy
    assert metrics(jobstats, node, "1")["gpu_usage"]["value"] == pytest.approx(0.6)


def test_activity_that_is_lost_for_a_while_starts_again(node, nvml):
    nvml.show("gpu GPU-a 0 80 1 1 0 40")
    node.start()
    node.collect()
    assert after_a_while(node).values["gpu_activity"]["GPU-a"]["sm"] >= 0.4 * 150_000
    nvml.show("gpu GPU-a 0 80 1 1 0 101")
    assert after_a_while(node).values["gpu_activity"] == {"GPU-a": {}}
    nvml.show("gpu GPU-a 0 80 1 1 0 40")
    sample = after_a_while(node)
    assert sample.values["gpu_activity"]["GPU-a"]["sm"] == 0
    assert sample.marked("programmed") == [("gpu_activity", "GPU-a")]
    node.stop()
    nvml.configure("activity = no")
    node.start()
    assert "gpu_activity" not in node.collect().types


def test_throttling(node, nvml):
    causes = {0x4: "power", 0x5: None, 0x2: None, 0x8: "hardware", 0x84: "hardware"}
    causes |= {0x24: "heat", 0x48: "heat"}
    lines = [f"gpu GPU-{bits} {n} 9 9 9 0 0 {bits} 1500" for n, bits in enumerate(causes)]
    nvml.show(*lines, "mig GPU-m 9 9 9 9 0 0 32 1000", "slice MIG-x 0 0 9 0 0")
    gpus = node.collect().values["gpu"]
    for bits, cause in causes.items():
        row = gpus[f"GPU-{bits}"]
        set_keys = [key for key in ("heat", "hardware", "power") if row[f"throttled_{key}"]]
        assert (set_keys, row["slowdown"]) == (([cause], 25) if cause else ([], 0))
    assert (gpus["MIG-x"]["throttled_heat"], gpus["MIG-x"]["slowdown"]) == (1, 50)


def test_a_gpu_loses_no_speed_at_its_default_power_limit(node, nvml):
    cases = [(0x4, 700), (0x4, 750), (0x4, 400), (0x24, 700)]
    nvml.show(*(f"gpu GPU-{n} {n} 9 9 9 0 0 {why} 1200 {w}" for n, (why, w) in enumerate(cases)))
    rows = [row for _, row in sorted(node.collect().values["gpu"].items())]
    assert [row["slowdown"] for row in rows] == [0, 0, 40, 40]
    assert [row["throttled_power"] for row in rows] == [1, 1, 1, 0]


def test_a_library_without_a_driver_is_no_fault(node, nvml, monkeypatch):
    monkeypatch.delenv("MOCK_NVML")
    node.start()
    assert "gpu" not in node.collect().types
    assert node.status_of("gpu").split()[1] == "absent"


def amd_card(node, card, address, kfd_id, model="1002:74A1", **files):
    device = f"sys/class/drm/card{card}/device"
    node.put(f"{device}/uevent", f"DRIVER=amdgpu\nPCI_ID={model}\nPCI_SLOT_NAME={address}\n")
    node.put(f"{device}/drm/renderD{127 + card}/dev", f"226:{127 + card}\n")
    node.put(f"{device}/mem_info_vram_total", f"{64 << 30}\n")
    for name, value in files.items():
        sensor = name.startswith(("power", "temp", "energy"))
        node.put(f"{device}/{f'hwmon/hwmon{card + 4}/' * sensor}{name}", f"{value}\n")
    kfd_node(node, card, int(address[5:7], 16) << 8, kfd_id)


def kfd_node(node, card, location, kfd_id):
    topology = f"sys/class/kfd/kfd/topology/nodes/{card}"
    facts = f"location_id {location}\ndomain 0\ndrm_render_minor {127 + card}\n"
    node.put(f"{topology}/properties", f"simd_count 440\n{facts}")
    node.put(f"{topology}/gpu_id", f"{kfd_id}\n")


@pytest.fixture
def amd(node):
    node.options["sources"] = "gpu"
    node.config.write_text("[gpu]\nnvml = /nonexistent\n")
    node.put("sys/class/drm/card0/device/uevent", "DRIVER=ast\n")
    node.put("sys/class/drm/card1-DP-1/device/mem_info_vram_total", "1\n")
    amd_card(node, 1, "0000:c1:00.0", 1001, gpu_busy_percent=97, mem_info_vram_used=5)
    amd_card(node, 2, "0000:c6:00.0", 1002, power1_input=91_500_000, temp2_input=45_000)


def test_amd(node, amd):
    node("begin", "1", "--set", "gpu_ids=1")
    node("begin", "2", "--set", "gpu_ids=/dev/dri/renderD128")
    assert node.collect().values["gpu"] == {
        "AMD-0000:c1:00.0": dict(utilization=97, memory_used=5, memory_total=64 << 30),
        "AMD-0000:c6:00.0": dict(power=91_500, temperature=45, memory_total=64 << 30),
    }
    assert (held(node, "1"), held(node, "2")) == ("AMD-0000:c6:00.0", "AMD-0000:c1:00.0")


def test_an_amd_gpu_is_the_jobs_that_has_a_queue_on_it(node, amd):
    in_cgroup(node, 1, 4001)
    node.put("sys/class/kfd/kfd/proc/4001/queues/0/gpuid", "1002")
    node.put("sys/class/kfd/kfd/proc/4002/queues/0/gpuid", "1001")
    node.start()
    assert held(node) == "AMD-0000:c6:00.0"


def test_a_partition_of_an_mi300_is_a_shared_part_of_its_own_board(node, jobstats):
    node.config.write_text("[gpu]\nnvml = /nonexistent\n")
    for first, bus, busy in (1, 0x05, 10), (9, 0x26, 90):
        amd_card(node, first, f"0000:{bus:02x}:00.0", 1000 + first, gpu_busy_percent=busy)
        for part in range(1, 8):
            node.put(f"sys/class/drm/card{first + part}/device/uevent", "MODALIAS=amdgpu_xcp\n")
            kfd_node(node, first + part, bus << 8 | part, 1000 + first + part)
    in_cgroup(node, 3, 4001)
    node.put("sys/class/kfd/kfd/proc/4001/queues/0/gpuid", "1012")
    node.start()
    for job, granted in ("1", "1,2"), ("2", "0,1,2,3,4,5,6,7"):
        node("begin", job, "--set", f"gpu_ids={granted}")
        sample = node.collect()
        node("end", job)
        assert sample.jobs[job]["gpus"] == "AMD-0000:05:00.0"
        usage = metrics(jobstats, node, job)["gpu_usage"]
        assert (usage["value"], usage.get("shared", False)) == (pytest.approx(0.1), job == "1")
    assert list(sample.values["gpu"]) == ["AMD-0000:05:00.0", "AMD-0000:26:00.0"]
    assert (held(node, "3"), sample.jobs["3"]["gpus_in_part"]) == ("AMD-0000:26:00.0", "yes")


def test_each_gpu_of_an_mi250x_has_the_modules_power(node, jobstats):
    node.options["sources"] = "gpu"
    node.config.write_text("[gpu]\nnvml = /nonexistent\n")
    for card, (bus, watts) in enumerate({"c1": 500, "c6": None, "c9": 300, "ce": 0}.items(), 1):
        power = {} if watts is None else {"power1_average": watts * 10**6}
        amd_card(node, card, f"0000:{bus}:00.0", card, "1002:7408", gpu_busy_percent=50, **power)
    jobs = {"1": ("0", 500, True), "2": ("1", 500, True), "3": ("2,3", 300, False)}
    for verb in "begin", "end":
        for job, (granted, *_) in jobs.items():
            node(verb, job, "--set", f"gpu_ids={granted}")
    for job, (_, watts, is_shared) in jobs.items():
        found = metrics(jobstats, node, job)
        assert found["gpu_power"]["value"] == pytest.approx(watts)
        assert found["gpu_power"].get("shared", False) == is_shared
        assert not found["gpu_usage"].get("shared")
