"""GPUs: NVIDIA's through a stand-in for NVML, and AMD's through made-up files."""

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
        ("", "0", "GPU-6"),
        ("", "0,3", "GPU-1,GPU-6"),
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
    assert held(node) == "GPU-6"


def test_mig_slices_beside_whole_gpus(node, nvml):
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
    in_cgroup(node, 1, 4001)
    node.start()
    node("begin", "1", "--set", "gpu_ids=0,1")
    assert held(node) == "GPU-6,GPU-7"
    nvml.show(*eight_gpus(user=4001))
    assert held(node) == "GPU-0,GPU-1"
    assert "numbering = nvml" in node.status_of("gpu")


def test_a_library_without_a_driver_is_no_fault(node, nvml, monkeypatch):
    monkeypatch.delenv("MOCK_NVML")
    node.start()
    assert "gpu" not in node.collect().types
    assert node.status_of("gpu").split()[1] == "absent"


def amd_card(node, card, address, kfd_id, **files):
    device = f"sys/class/drm/card{card}/device"
    node.put(f"{device}/uevent", f"DRIVER=amdgpu\nPCI_SLOT_NAME={address}\n")
    node.put(f"{device}/drm/renderD{127 + card}/dev", f"226:{127 + card}\n")
    node.put(f"{device}/mem_info_vram_total", f"{64 << 30}\n")
    for name, value in files.items():
        sensor = name.startswith(("power", "temp", "energy"))
        node.put(f"{device}/{f'hwmon/hwmon{card + 4}/' * sensor}{name}", f"{value}\n")
    topology = f"sys/class/kfd/kfd/topology/nodes/{card}"
    node.put(f"{topology}/properties", f"simd_count 440\ndrm_render_minor {127 + card}\n")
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
