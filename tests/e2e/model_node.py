"""Plays the jobs of model_jobs.py to the real daemon, through a made-up /proc and /sys."""

import json
import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

from model_jobs import COLUMNS, MIB, T0
from sampled_node import SampledNode, ask

SYSTEM_MEMORY = 40 * MIB
HUGE_PAGE = 2 * MIB
CHECK = 5  # seconds after which the daemon has looked at every cgroup again
V1 = ("cpu,cpuacct", "cpuset", "memory", "freezer")
HIERARCHIES = {0: (), 1: V1, 2: ("",)}


def listed(cpus):
    return ",".join(map(str, sorted(cpus)))


def lines(**values):
    return "\n".join(f"{name} {int(value)}" for name, value in values.items())


class ModelNode:
    def __init__(self, programs, folder, cluster, number):
        self.cluster, self.number, self.name = cluster, number, f"n{number}"
        self.folder = folder / self.name
        self.folder.mkdir(parents=True)
        self.node = SampledNode(programs.jobstatsd, self.folder, programs.build)
        self.node.spool = folder / "archive"
        (self.node.spool / self.name).mkdir(parents=True)
        sources = "cpu,mem,vm,block,cgroup,procs" + ",gpu" * bool(cluster.gpus)
        self.node.options = {"hostname": self.name, "root": self.node.root, "sources": sources}
        self.node.options["interval"] = cluster.interval
        self.node.config.write_text("" if cluster.shared else "[daemon]\nexclusive = yes\n")
        self.root, self.written, self.daemon = f"{self.node.root}/", {}, None
        self.clock_file = os.open(self.folder / "clocks", os.O_RDWR | os.O_CREAT)
        self.environment = self.node.shimmed(SHIM_CLOCKS=self.folder / "clocks")
        self.seconds = self.requests = self.read_bytes = self.swapped_pages = self.oom_kills = 0
        self.busy = [0] * (cluster.cores * cluster.smt)
        self.running, self.cgroups = [], set()
        self.describe()

    # ---- The kernel's files ----

    def put(self, path, text):
        if self.written.get(path) == text:
            return
        if path not in self.written:
            os.makedirs(os.path.dirname(self.root + path), exist_ok=True)
        self.written[path] = text
        file = os.open(self.root + path, os.O_WRONLY | os.O_CREAT)
        os.ftruncate(file, os.write(file, f"{text}\n".encode()))
        os.close(file)

    def describe(self):
        cluster, cpus = self.cluster, f"0-{len(self.busy) - 1}"
        self.put("proc/sys/kernel/random/boot_id", "first")
        for name in ("cpu/present", "cpu/online", "node/node0/cpulist"):
            self.put(f"sys/devices/system/{name}", cpus)
        for threads in map(cluster.threads_of, range(cluster.cores)):
            for cpu in threads:
                path = f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
                self.put(path, listed(threads))
        self.put("sys/devices/system/node/online", "0-1" if cluster.gpu_numa_memory else "0")
        if cluster.gpu_numa_memory:
            self.put("sys/devices/system/node/node1/cpulist", "")
            self.put("proc/driver/nvidia/gpus/0004:05:00.0/numa_status", "Node: 1")
        for gpu in range(cluster.gpus):
            self.put(f"sys/class/drm/card{gpu}/device/mem_info_vram_total", 2**36)
        for hierarchy in HIERARCHIES[cluster.cgroup]:
            os.makedirs(self.root + os.path.dirname(self.cgroup_of(0, hierarchy)))
        os.makedirs(self.root + "sys/fs/cgroup", exist_ok=True)

    def cgroup_of(self, job, hierarchy):
        parent = f"{hierarchy}/slurm/uid_5" if hierarchy else "system.slice/slurmstepd.scope"
        return f"sys/fs/cgroup/{parent}/job_{job}"

    def put_meminfo(self, number, total, used, **others):
        sizes = {"MemTotal": total, "MemFree": total - used, "MemUsed": used, **others}
        text = "\n".join(f"Node {number} {k}: {int(v) // 1024} kB" for k, v in sizes.items())
        self.put(f"sys/devices/system/node/node{number}/meminfo", text)

    def put_node(self):
        cluster, counts = self.cluster, [part.counts for _, part in self.running]
        stat = ["cpu  0 0 0 0 0 0 0 0 0 0"]
        for cpu, busy in enumerate(self.busy):
            user = round(100 * busy)
            stat += [f"cpu{cpu} {user} 0 0 {100 * (self.seconds + 1000) - user} 0 0 0 0 0 0"]
        self.put("proc/stat", "\n".join(stat))
        pages = self.swapped_pages
        self.put("proc/vmstat", lines(pswpin=pages, pswpout=pages, oom_kill=self.oom_kills))
        self.put("proc/diskstats", f"8 0 sda 0 0 {int(self.read_bytes) // 512} 0 0 0 0 0 0 0 0")

        anon = SYSTEM_MEMORY + sum(c.anon for c in counts)
        shmem = sum(c.work.shmem for c in counts)
        files, slab = shmem + sum(c.cache for c in counts), 200 * MIB
        used = anon + files + slab + cluster.huge_pool
        self.put_meminfo(
            0, cluster.memory, used, FilePages=files, AnonPages=anon, Shmem=shmem, Slab=slab
        )
        free = cluster.huge_pool - sum(c.work.huge for c in counts)
        for name, size in (("nr", cluster.huge_pool), ("free", free)):
            pool = "sys/devices/system/node/node0/hugepages/hugepages-2048kB"
            self.put(f"{pool}/{name}_hugepages", size // HUGE_PAGE)
        if cluster.gpu_numa_memory:
            self.put_meminfo(1, 2**37, cluster.gpu_numa_memory, FilePages=0, Shmem=0, Slab=0)

        loads = {}
        for _, part in self.running:
            if not part.counts.work.suspended:
                loads.update(enumerate(part.counts.work.gpu_loads[: part.gpus], part.first_gpu))
        for gpu in range(cluster.gpus):
            self.put(f"sys/class/drm/card{gpu}/device/gpu_busy_percent", loads.get(gpu, 0))

    def cgroup_files(self, job, part):
        """By hierarchy."""
        cluster, counts, work = self.cluster, part.counts, part.counts.work
        cores = range(part.first_core, part.first_core + part.cores)
        own = listed(cpu for core in cores for cpu in cluster.threads_of(core))
        cpus = own if cluster.confined else f"0-{len(self.busy) - 1}"
        pids, files = f"{10 * job.id}\n{10 * job.id + 1}", counts.cache + work.shmem
        faults = counts.faulted / os.sysconf("SC_PAGESIZE")
        if cluster.cgroup == 1:
            stat = lines(
                total_cache=files,
                total_rss=counts.anon,
                total_shmem=work.shmem,
                total_swap=counts.swap,
                total_pgfault=faults,
            )
            memory = {
                "memory.stat": stat,
                "memory.usage_in_bytes": int(counts.charged),
                "memory.max_usage_in_bytes": int(counts.mark),
                "memory.limit_in_bytes": min(counts.limit, 2**63 - 4096),
                f"{job.step}/memory.oom_control": lines(oom_kill=counts.oom_kills),
            }
            times = {"cpuacct.stat": lines(user=round(100 * counts.cpu_time), system=0)}
            freezer = {f"{job.step}/freezer.state": "FROZEN" if work.suspended else "THAWED"}
            times[f"{job.step}/cgroup.procs"] = freezer[f"{job.step}/cgroup.procs"] = pids
            return dict(zip(V1, (times, {"cpuset.cpus": cpus}, memory, freezer)))
        wait = f"avg10=0.00 avg60=0.00 avg300=0.00 total={int(1e6 * counts.memory_wait)}"
        unified = {
            "cpu.stat": lines(user_usec=1e6 * counts.cpu_time, system_usec=0),
            "cpuset.cpus": own if cluster.confined else "",
            "cpuset.cpus.effective": cpus,
            "memory.stat": lines(anon=counts.anon, file=files, shmem=work.shmem, pgfault=faults),
            "memory.current": int(counts.charged),
            "memory.peak": int(counts.mark),
            "memory.max": counts.limit if cluster.limited else "max",
            "memory.swap.current": int(counts.swap),
            "memory.events": lines(oom_kill=counts.oom_kills),
            "memory.pressure": f"some {wait}\nfull {wait}",
            f"{job.step}/user/cgroup.procs": pids,
            f"{job.step}/user/cgroup.freeze": int(work.suspended),
            f"{job.step}/user/cgroup.events": lines(populated=1, frozen=work.suspended),
        }
        if cluster.huge_pool:
            unified["hugetlb.2MB.current"] = work.huge
        return {"": unified}

    def put_job(self, job, part):
        if not self.cluster.cgroup or not part.counts.work.has_step:
            return
        for pid, seconds in enumerate(part.counts.task_times, 10 * job.id):
            state = "T" if part.counts.work.suspended else "R"
            fields = f"{state} 1 1 1 0 -1 0 0 0 0 0 {round(100 * seconds)} 0 0 0 20 0 1 0"
            started = 100 * (1000 + job.start * self.cluster.interval)
            self.put(f"proc/{pid}/stat", f"{pid} (work) {fields} {started} 9 9 9 9")
        for hierarchy, files in self.cgroup_files(job, part).items():
            cgroup = self.cgroup_of(job.id, hierarchy)
            is_new = cgroup not in self.cgroups
            for name, text in files.items():
                self.put(f"new/{name}" if is_new else f"{cgroup}/{name}", text)
                if is_new:
                    self.written[f"{cgroup}/{name}"] = self.written.pop(f"new/{name}")
            if is_new:  # it appears whole, as the kernel's do
                os.rename(self.root + "new", self.root + cgroup)
                self.cgroups.add(cgroup)

    def remove_job(self, job):
        for hierarchy in HIERARCHIES[self.cluster.cgroup]:
            if (cgroup := self.cgroup_of(job.id, hierarchy)) in self.cgroups:
                self.cgroups.remove(cgroup)
                os.rename(self.root + cgroup, self.root + "old")
                shutil.rmtree(self.root + "old")

    # ---- The daemon ----

    def set_clocks(self):
        """No two requests come at the very same time."""
        self.requests += 1
        wall = (T0 + self.seconds) * 10**9 + self.requests * 10**4
        os.pwrite(self.clock_file, struct.pack("qqqq", 0, 0, 1000 + self.seconds, wall), 0)

    def request(self, verb, job="", facts=()):
        self.set_clocks()
        return ask(self.node.spool / self.name, verb, (1000 + self.seconds) * 10**9, job, facts)

    def hook(self, verb, job, facts=()):
        if self.daemon:
            assert self.request(verb, job.id, facts), self.node.log.read_text()
        else:
            self.set_clocks()
            self.node(verb, job.id, *(f"--set={k}={v}" for k, v in facts), env=self.environment)

    def start(self):
        self.set_clocks()
        command = [self.node.jobstatsd.path, *self.node.arguments()]
        with self.node.log.open("a") as log:
            self.daemon = subprocess.Popen(command, stderr=log, env=self.environment)
        self.node.daemons.append(self.daemon)
        while not ask(self.node.spool / self.name, "status", 0):
            assert self.daemon.poll() is None, self.node.log.read_text()
            time.sleep(0.002)

    def settle(self):
        """Waits until the daemon has nothing to do, so that no read of its spans a leap in time."""

        def threads():
            tasks = Path(f"/proc/{self.daemon.pid}/task")
            try:
                texts = [(task / "status").read_bytes() for task in tasks.iterdir()]
            except (FileNotFoundError, ProcessLookupError):
                return None
            asleep = all(b"State:\tS" in text for text in texts)
            return asleep and [text[text.index(b"\nvoluntary_ctxt") :] for text in texts]

        while self.daemon and not ((before := threads()) and before == threads()):
            assert self.daemon.poll() is None, self.node.log.read_text()
            time.sleep(0.0002)

    # ---- Time ----

    def advance(self, seconds):
        self.settle()
        self.seconds, self.requests = self.seconds + seconds, 0
        for job, part in self.running:
            counts = part.counts
            self.read_bytes -= counts.read_bytes
            self.swapped_pages -= counts.swapped_pages
            for cpu, busy in counts.advance(seconds).items():
                self.busy[cpu] += busy
            self.read_bytes += counts.read_bytes
            self.swapped_pages += counts.swapped_pages
            self.put_job(job, part)

    def look_after(self, seconds):
        """Any request wakes the daemon, which then finds that its next look is due."""
        self.advance(seconds)
        assert not self.daemon or self.request("status")
        return seconds

    def work(self, tick):
        """One interval. Between samples the daemon gets to look only where that can matter."""
        left, has_news = self.cluster.interval, False
        for job, part in self.running:
            work = part.work[tick - job.start]
            has_news |= bool(work.spike) or work.suspended != part.counts.work.suspended
            part.counts.begin(work)
            self.oom_kills += part.counts.oom_kills
            if not work.has_step:
                self.remove_job(job)
        for is_after_spike in (False, True) if has_news else ():
            for _, part in self.running if is_after_spike else ():
                part.counts.spike(is_watched=bool(self.daemon))
            left -= self.look_after(CHECK)
        while left > 3 * CHECK and any(
            job.is_watched_closely and part.counts.work.reads and part.counts.has_room
            for job, part in self.running
        ):
            left -= self.look_after(3 * CHECK)
        self.advance(left)

    def play(self, jobs, last, down=(), hooks=False, other_reads=None):
        """`down` has the ticks with no daemon; `hooks` says whether the scheduler's still work."""
        parts = [(job, part) for job in jobs for part in job.parts if part.node == self.number]
        for tick in range(last + 1):
            self.put_node()
            if tick not in down:
                if not self.daemon:
                    self.start()
                assert self.request("collect"), self.node.log.read_text()
            for job, part in parts:
                if job.ticks(part).stop == tick and job.state not in ("RUNNING", "SUSPENDED"):
                    self.running = [pair for pair in self.running if pair[0] is not job]
                    self.remove_job(job)
                    self.put_node()
                    if self.daemon or hooks:
                        self.hook("end", job)
            for job, part in parts:
                if job.start == tick:
                    gpus = listed(range(part.first_gpu, part.first_gpu + part.gpus))
                    if self.daemon or hooks:
                        self.hook("begin", job, [("user", "ann"), ("gpu_ids", gpus)])
                    self.running += [(job, part)]
                    self.put_job(job, part)
            if self.daemon and tick + 1 in down:
                self.settle()
                self.node.stop()
                self.daemon = None
            if tick < last:
                self.work(tick)
                self.read_bytes += (other_reads or {}).get(tick, 0)

    def close(self):
        os.close(self.clock_file)
        self.node.stop()
        shutil.rmtree(self.root)


class Programs:
    """Records jobs that are scheduled already, and reads the reports of them."""

    def __init__(self, jobstats, jobstatsd, build):
        self.jobstats, self.jobstatsd, self.build = jobstats, jobstatsd, build

    def record(self, folder, cluster, jobs, outages=None, **how):
        """`outages` gives, for a node's number, the ticks with no daemon."""
        for number in range(cluster.nodes):
            ends = [job.ticks(p).stop for job in jobs for p in job.parts if p.node == number]
            if not ends:
                continue
            node = ModelNode(self, folder, cluster, number)
            try:
                node.play(jobs, max(ends), (outages or {}).get(number, ()), **how)
            finally:
                node.close()
        rows = [COLUMNS, *(row for job in jobs for row in job.sacct(cluster))]
        (folder / "sacct.txt").write_text("\n".join(rows) + "\n")

    def show(self, folder, *words, **how):
        where = ["-a", folder / "archive", "--accounting", folder / "sacct.txt"]
        return self.jobstats("show", *where, *words, **how).stdout

    def reports(self, folder, jobs, **how):
        text = self.show(folder, "--format=json", *(job.id for job in jobs), **how)
        reports = [json.loads(line) for line in text.splitlines()]
        assert [report["job"] for report in reports] == [str(job.id) for job in jobs]
        return reports
