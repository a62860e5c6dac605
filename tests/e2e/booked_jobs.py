"""Small archives with accounting, for the tests of finding jobs."""

from tacc_writer import CPU, T0, job_records, record, write

COLUMNS = "JobID|JobIDRaw|User|Account|Partition|JobName|State|Start|End|NNodes|NodeList"


def cpu(usage):
    return lambda _row, time: [f"cpu 0 {round(time * 100 * usage)} 0 0 {time * 100}"]


def sampled(archive, host, job, start, end, /, usage=1, **marks):
    """A file with one job, or for job "0" with none. Times count from T0."""
    times = range(start, end + 1, 600)
    if job == "0":
        text = "".join(record(time, "0", *cpu(usage)(0, time)) for time in times)
    else:
        text = job_records(job, times, cpu(usage), **marks)
    return write(archive, host, [CPU], text)


def row(job, start, end, raw=None, user="ann", account="bio", partition="batch", **more):
    """A line of sacct. A time may be None."""
    start, end = ("Unknown" if time is None else T0 + time for time in (start, end))
    cells = [job, raw or job, user, account, partition, more.get("name", "work")]
    cells += [more.get("state", "COMPLETED"), start, end, more.get("nodes", 1)]
    return "|".join(map(str, [*cells, more.get("hosts", "n1")])) + "\n"


def book(path, *rows):
    path.write_text(COLUMNS + "\n" + "".join(rows))
    return path
