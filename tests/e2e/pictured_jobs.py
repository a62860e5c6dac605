"""Jobs with known shapes, for the tests of plots and reports."""

import gzip

from tacc_writer import CPU, MEM, T0, header, job_records, write

STEP = 600
SCHEMAS = [CPU, MEM, "amd64_core USER,E SSE_FLOPS,E", "amd64_sock DRAM,E,U=64B"]
ODD_TEXTS = [
    "=SUM(1,2)",
    "</script><script>document.title='taken'</script>",
    "<img/src=x/onerror=alert(1)>",
    "../x",
    "\x1b[31mred\x1b]0;title\x07",
    "a&amp;'\"]]><!--",
]


def host_records(usage, job="7", steps=12, cores=2, missing=(), marks=(), start=0):
    """usage(core, step) is from 0 to 1. A busy core does 1 GFLOP/s and moves 640 MB/s.
    Memory grows by 1 GiB a step. The samples whose numbers are in `missing` are left out."""
    busy = [[0] * cores]
    for step in range(steps):
        busy.append([t + round(100 * STEP * usage(c, step)) for c, t in enumerate(busy[-1])])

    def lines(_, time):
        step = (time - start) // STEP
        ticks = sum(busy[step]) + 1
        return [
            *([f"%{marks[step]}"] if step in marks else []),
            *(f"cpu {c} {t} 0 0 {100 * STEP * step - t}" for c, t in enumerate(busy[step])),
            f"mem 0 {2**30} {(step + 1) * 2**20} 0 0",
            f"amd64_core 0 {ticks * 2 * 10**7} {ticks * 10**7}",
            f"amd64_sock 0 {ticks * 10**5}",
        ]

    times = [start + STEP * step for step in range(steps + 1) if step not in missing]
    return job_records(job, times, lines)


def write_host(archive, host, usage, folder=None, **options):
    write(archive, host, SCHEMAS, host_records(usage, **options), folder=folder)


def write_three_hosts(archive):
    """Job 7, of two hours. a is busy. b is at 50%, and has no samples from 30 to 60 minutes.
    On c, core 0 is idle, and core 1 works for the first hour."""
    write_host(archive, "a", lambda core, step: 1, marks={3: "solver starts"})
    write_host(archive, "b", lambda core, step: 0.5, missing=(4, 5))
    write_host(archive, "c", lambda core, step: core * (step < 6))


def write_many_hosts(archive, count, **options):
    """Job 7. Every host is at 90%, but for n0617, which is idle."""
    busy, idle = (
        gzip.compress(host_records(lambda core, step, u=usage: u, **options).encode())
        for usage in (0.9, 0)
    )
    for i in range(count):
        folder = archive / f"n{i:04}"
        folder.mkdir(parents=True)
        start = gzip.compress(header(folder.name, SCHEMAS).encode())
        (folder / f"{T0}.gz").write_bytes(start + (idle if i == 617 else busy))
