"""A small archive with the cases that the Python package must get right."""

from tacc_writer import CPU, MEM, T0, job_records, write

TIMES = [0, 600, 1200, 1800, 2400]
NAME = "<b>$x$ \x1b[31mrésumé"


def write_archive(folder):
    """Job 7 is on three hosts. n2 has its keys of `io` in another order, one more key and one more
    device. n10 has no `io`, and crashes after 1200 s. Job 8 follows on n1."""

    def common(row, time):
        return [f"cpu {core} {5 + time * 10 * (core + 1)} 0 0 {time}" for core in (0, 1)] + [
            f"mem 0 1000 {100 + row} 0 0"
        ]

    def on_n1(row, time):
        return [*common(row, time), f"io a {time} {2 * time}"]

    def on_n2(row, time):
        return common(row, time) + [f"io {d} {4 * time} {row} {3 * time}" for d in ("a", "b")]

    archive = folder / "archive"
    both = job_records(7, TIMES, on_n1) + job_records(8, [3000, 3600], on_n1)
    write(archive, "n1.example.org", [CPU, MEM, "io read,E,U=KB write,E"], both)
    schemas = [CPU, MEM, "io write,E queue read,E,U=KB"]
    write(archive, "n2.example.org", schemas, job_records(7, TIMES, on_n2))
    write(archive, "n10.example.org", [CPU, MEM], job_records(7, TIMES[:3], common, end=False))
    (folder / "tacc_jobs_completed").write_text(
        f"7:alice:physics::{T0}:{T0 + 2400}:{T0 - 60}:normal:60:{NAME}:COMPLETED:3:6\n"
        f"8:bob:biology::{T0 + 3000}:{T0 + 3600}:{T0}:debug:60:fold:FAILED:1:2\n"
    )
    return folder


def all_arrays(job):
    """With None for what is absent."""
    job.schemas  # noqa: B018 - after this, every host has all of the job's columns
    return {
        (name, type_name, device): array.tolist()
        for name, host in job.hosts.items()
        for type_name, devices in host.stats.items()
        for device, array in devices.items()
    }
