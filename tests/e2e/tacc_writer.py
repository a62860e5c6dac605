"""Writes small archives in TACC Stats' format, and reads the command's answers."""

import csv
import gzip
import io
import json

T0 = 1_700_000_400  # a multiple of 600
CPU = "cpu user,E,U=cs nice,E,U=cs system,E,U=cs idle,E,U=cs"
MEM = "mem MemTotal,U=KB MemUsed,U=KB FilePages,U=KB Slab,U=KB"


def header(host, schemas, version="1.0.5", uptime=1_000_000):
    lines = [f"$tacc_stats {version}", f"$hostname {host}", f"$uptime {uptime}"]
    return "".join(line + "\n" for line in lines + ["!" + schema for schema in schemas])


def record(time, job, *lines):
    """`time` counts from T0. Lines are marks, or a type, a device and values."""
    return f"\n{T0 + time} {job}\n" + "".join(line + "\n" for line in lines)


def job_records(job, times, lines_at, begin=True, end=True):
    """A record for each time, with the lines that lines_at(row, time) gives."""
    times = list(times)
    text = ""
    for row, time in enumerate(times):
        marks = [f"%begin {job}"] if begin and row == 0 else []
        marks += [f"%end {job}"] if end and row == len(times) - 1 else []
        text += record(time, job, *marks, *lines_at(row, time))
    return text


def write(archive, host, schemas, records, name=None, folder=None, **header_options):
    """Writes ARCHIVE/HOST/NAME, with gzip if the name ends in .gz. Returns its path."""
    path = archive / (folder or host) / (name or records.split()[0].split(".")[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    data = (header(host, schemas, **header_options) + records).encode()
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    return path


class Answers:
    """The command, pointed at one archive."""

    def __init__(self, jobstats, archive):
        self.jobstats, self.path, self.stderr = jobstats, archive, ""

    def run(self, *args, **options):
        done = self.jobstats(*args, "-a", self.path, **options)
        self.stderr = done.stderr
        return done.stdout

    def objects(self, *args):
        return [json.loads(line) for line in self.run(*args, "--format", "json").splitlines()]

    def show(self, job):
        [run] = self.objects("show", job)
        return run

    def rows(self, *args):
        """The rows of `series`, as (time from T0, host, device, value or None)."""
        reader = csv.reader(io.StringIO(self.run("series", *args, "--format", "csv")))
        assert next(reader) == ["time", "host", "device", "value"]
        number = float if "--rate" in args else int
        return [(float(t) - T0, h, d, number(v) if v else None) for t, h, d, v in reader]

    def values(self, *args):
        return [row[3] for row in self.rows(*args)]
