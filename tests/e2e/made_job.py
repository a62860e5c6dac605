"""A made-up job in TACC Stats' format, described by its rates, with its accounting."""

import time

from tacc_writer import CPU, MEM, T0, Answers, job_records, write

GIB = 1 << 30
ACCOUNTING = {
    "JobID": "1",
    "User": "ada",
    "Account": "physics",
    "Partition": "normal",
    "JobName": "melt",
    "State": "COMPLETED",
}


class Host:
    """Values are numbers, or functions of the time; None leaves a row out."""

    def __init__(self, usage=(1, 1, 1, 1), memory=9 * GIB, until=None, marks=True):
        self.until, self.marks = until, marks
        self.schemas, self.rows = {}, []
        for cpu, share in enumerate(usage):
            user = (lambda t, f=share: 100 * f(t)) if callable(share) else 100 * share
            self.counters(CPU, cpu, user, 0, 0, 0)
        used = (lambda t: memory(t) // 1024) if callable(memory) else memory // 1024
        self.gauges(MEM, 0, 64 * GIB // 1024, used, 0, 0)

    def add(self, schema, device, values, rises):
        self.schemas[schema.split()[0]] = schema
        self.rows.append((schema.split()[0], device, values, rises))
        return self

    def counters(self, schema, device, *rates):
        """A rate holds for the interval that starts at its time."""
        return self.add(schema, device, rates, True)

    def gauges(self, schema, device, *levels):
        return self.add(schema, device, levels, False)

    def records(self, times, job="1"):
        totals = [[1000] * len(values) for _, _, values, _ in self.rows]

        def lines(row, now):
            for (kind, device, values, rises), total in zip(self.rows, totals, strict=True):
                then = times[row - 1] if rises and row else now
                read = [value(then) if callable(value) else value for value in values]
                if None in read:
                    continue
                if rises:
                    total[:] = [a + b * (now - then) for a, b in zip(total, read, strict=True)]
                yield f"{kind} {device} " + " ".join(
                    str(round(v)) for v in (total if rises else read)
                )

        return job_records(job, times, lines, self.marks, self.marks and self.until is None)

    def write(self, archive, name, times):
        write(archive, name, self.schemas.values(), self.records(times))


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(T0 + seconds))


def clock(seconds):
    return time.strftime("%H:%M:%S", time.gmtime(seconds))


class MadeJob(Answers):
    """Job 1. A host of None has no data. Other arguments are columns of sacct."""

    def __init__(self, jobstats, folder, hosts, seconds=3600, step=300, accounting=True, **columns):
        super().__init__(jobstats, folder / "archive")
        self.path.mkdir(parents=True)
        self.config = folder / "jobstats.conf"
        self.config.write_text("")
        self.options = ["--config", self.config]
        for number, host in enumerate(hosts):
            if host:
                times = [*range(0, host.until or seconds, step), host.until or seconds]
                host.write(self.path, f"n{number}", times)
        if accounting:
            row = {
                **ACCOUNTING,
                "Start": stamp(0),
                "End": stamp(seconds),
                "Elapsed": clock(seconds),
            }
            row |= {
                "NNodes": len(hosts),
                "NCPUS": 4 * len(hosts),
                "Timelimit": clock(seconds + 600),
            }
            row |= {"NodeList": f"n[0-{len(hosts) - 1}]", "ReqMem": "10Gn", **columns}
            path = folder / "sacct.txt"
            path.write_text("|".join(row) + "\n" + "|".join(map(str, row.values())) + "\n")
            self.options += ["--accounting", path]

    def run(self, *args, **options):
        return super().run(*args, *self.options, **options)

    def add_schema_file(self, group, text):
        path = self.config.parent / "schemas" / group / "site.ini"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def metrics(self):
        return self.show("1")["metrics"]

    def findings(self):
        return {finding["rule"]: finding for finding in self.show("1")["findings"]}


def with_gpus(*loads, host=None):
    host = host or Host()
    for number, load in enumerate(loads):
        schema = "gpu utilization memory_used,U=B power,U=mW"
        schema += " throttled_heat throttled_hardware throttled_power slowdown"
        host.gauges(schema, f"GPU-{number}", load, (number + 1) * GIB, 200_000, 0, 0, number % 2, 0)
    return host


def with_counters(cpi=1, vector_share=0.5, host=None):
    """Each of four cores runs at 2 GHz and does 1 GFLOP/s."""
    host = host or Host()
    for cpu in range(4):
        schema = "hw_core CYCLES,E INSTRUCTIONS,E FLOPS,E VECTOR_FLOPS,E CACHE_FILLS,E,U=B"
        host.counters(schema, cpu, 2e9, 2e9 / cpi, 1e9, 1e9 * vector_share, 3e9)
    return host


NET = "net rx_bytes,E,U=B tx_bytes,E,U=B"
IB_SW = "ib_sw rx_bytes,E,U=B tx_bytes,E,U=B"
IB = "ib port_rcv_data,E,U=4B port_xmit_data,E,U=4B"
NFS = "nfs server_read,E,U=B server_write,E,U=B"
LLITE = "llite open,E close,E"
