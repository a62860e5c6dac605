from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from . import _display, _frame, _labelled
from ._errors import NotFound, invalid
from ._host import device_name
from ._report import Finding, Metric
from ._schema import Schema
from ._source import History, Json, Rows, RunSource, all_seconds
from ._table import Floats, Values
from ._tables import Hosts, Tables

# Our names of facts, and what TACC Stats called them under Slurm and SGE.
TACC_NAMES = {
    "user": ("uid", "owner"),
    "account": ("project",),
    "partition": ("queue",),
    "state": ("status",),
    "submit": ("queue_time", "submission_time"),
    "cores": ("slots",),
}


class Job:
    """One run of a job. Nothing is read until it is touched."""

    def __init__(self, source: RunSource) -> None:
        self._source = source
        self._tables = Tables(source)
        identity = source.identity
        self.id, self.run, self.runs = identity.job, identity.run, identity.runs
        self.start_time, self.end_time = identity.start, identity.end
        self.running, self.align = identity.running, identity.align

    @cached_property
    def acct(self) -> Json:
        """What the scheduler said, under jobstats' names and under TACC Stats'."""
        acct = {"id": self.id, "start_time": self.start_time, "end_time": self.end_time}
        acct |= self._source.facts()
        for ours, theirs in TACC_NAMES.items():
            known = [acct[name] for name in (ours, *theirs) if name in acct]
            for name in (ours, *theirs) if known else ():
                acct.setdefault(name, known[0])
        return acct

    @property
    def user(self) -> str | None:
        """Whose it is."""
        return self.acct.get("user")

    @property
    def account(self) -> str | None:
        """What it was charged to."""
        return self.acct.get("account")

    @property
    def partition(self) -> str | None:
        """Its queue."""
        return self.acct.get("partition")

    @property
    def cluster(self) -> str | None:
        """Where it ran."""
        return self.acct.get("cluster")

    @property
    def name(self) -> str | None:
        """What its user called it."""
        return self.acct.get("name")

    @property
    def state(self) -> str | None:
        """The scheduler's word for how it ended, such as COMPLETED."""
        return self.acct.get("state")

    @property
    def jobs(self) -> list[Json]:
        """Of a "host:NAME": the jobs that ran on it in its period, by start."""
        return list(self.acct.get("jobs", ()))

    @cached_property
    def hosts(self) -> Hosts:
        """By short or full name.

        >>> job.hosts["c414-901"].stats["cpu"]["0"]
        """
        return self._tables.hosts

    @cached_property
    def times(self) -> Floats:
        """Of the rows of every host, in epoch seconds."""
        return all_seconds(self._source.times_ns())

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The figures of the whole job, by name.

        >>> job.metrics["cpu_usage"] > 0.5
        """
        return {name: Metric(one) for name, one in self._source.report("metrics").items()}

    @cached_property
    def findings(self) -> list[Finding]:
        """What is wrong with it, causes first.

        >>> [finding.advice for finding in job.findings]
        """
        return [Finding(one) for one in self._source.report("findings")]

    @property
    def quality(self) -> Json:
        """Gaps, corrections and damaged files."""
        return dict(self._source.report("quality"))

    @property
    def marks(self) -> list[Json]:
        """The labels that it gave to moments of its run."""
        return list(self._source.report("marks"))

    @property
    def steps(self) -> list[Json]:
        """By start. archive.job("JOB.STEP") gives one as a Job of its own."""
        return list(self._source.report("steps"))

    @property
    def ranks(self) -> list[Json]:
        """What each rank of each step did."""
        return list(self._source.report("ranks"))

    @property
    def programs(self) -> list[Json]:
        """The busiest come first."""
        return list(self._source.report("programs"))

    @property
    def program(self) -> str | None:
        """The one that did the work."""
        return self._source.report("program") or None

    @property
    def application(self) -> str | None:
        """The site's name for its program."""
        return self._source.report("application") or None

    @property
    def tasks(self) -> int | None:
        """How many an array has. This and the next four are None for anything else."""
        return self._of_array().get("tasks")

    @property
    def task_counts(self) -> dict[str, int] | None:
        """How many completed, failed, are running, and so on."""
        return self._of_array().get("task_counts")

    @property
    def spread(self) -> dict[str, Json] | None:
        """How the tasks differ in "elapsed", and in each metric that is known."""
        return self._of_array().get("spread")

    @property
    def failed_tasks(self) -> list[Json] | None:
        """The first thousand."""
        return self._of_array().get("failed_tasks")

    @property
    def outlying_tasks(self) -> list[Json] | None:
        """Those that stand out in time, CPU usage or memory."""
        return self._of_array().get("outlying_tasks")

    def _of_array(self) -> Json:
        return dict(self._source.report("array")) if self.id.startswith("array:") else {}

    def compare(self) -> Json:
        """Whether it was slower than the user's earlier runs of that name and size, and how.

        >>> job.compare()["slower"]
        """
        return self._source.compare()

    def history(self, metric: str) -> History:
        """A metric of the whole job over time: (times, a value an interval, unit).

        >>> times, values, unit = job.history("cpu_usage")
        """
        return self._source.history(metric)

    @cached_property
    def host_metrics(self) -> dict[str, dict[str, float]]:
        """Each host's value of each metric, or NaN. They outlast pruning.

        >>> pandas.DataFrame(job.host_metrics).T.cpu_usage
        """
        return self._source.host_metrics()

    def host_history(self, metric: str) -> Rows:
        """A metric of each host over time: (times, host x interval, unit, the hosts).

        >>> job.host_history("cpu_usage").values.mean(axis=1)
        """
        return self._source.host_histories([metric])[metric]

    def core_usage(self) -> Rows:
        """How busy each of the job's CPUs was: (times, CPU x interval, "ratio", "HOST:CPU"s).

        >>> times, usage, _, cpus = job.core_usage()
        """
        return self._source.core_usage()

    def get_schema(self, type_name: str) -> Schema:
        """The columns of a type's arrays, on every host.

        >>> job.get_schema("cpu")["user"].index
        """
        return self._tables.schema(type_name)

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        """Of every type that any host has."""
        return self._tables.schemas()

    def devices(self, type_name: str) -> list[str]:
        """That any host has, in the order of rate()'s second axis.

        >>> job.devices("cpu")
        """
        return self._tables.devices(type_name)

    def rate(self, type_name: str, key_name: str) -> Floats:
        """A counter's rates per second: host x device x interval, NaN where absent.

        The axes follow `hosts`, `devices(type_name)` and `times[:-1]`.

        >>> job.rate("cpu", "user").sum(axis=1)
        """
        return self._tables.rate(type_name, key_name)

    def get_stats(self, type_name: str, dev_name: str | int, key_name: str) -> dict[str, Values]:
        """One column from each host that has it.

        >>> job.get_stats("cpu", 0, "user")
        """
        columns, message = {}, None
        for name, host in self.hosts.items():
            try:
                columns[name] = host.get_stats(type_name, dev_name, key_name)
            except NotFound as error:
                message = message or str(error)
        if not columns:
            raise self._tables.nowhere(message)
        return columns

    def aggregate_stats(
        self,
        type_name: str,
        host_names: Iterable[str] | None = None,
        dev_names: Iterable[str | int] | None = None,
    ) -> tuple[Values, int, int]:
        """The sum over hosts and devices (time x key), and how many of each it covers.

        An absent counter adds its last value, and an absent gauge nothing.

        >>> total, n_hosts, n_devices = job.aggregate_stats("cpu")
        """
        hosts = [self.hosts[name] for name in _listed(host_names)] or None
        devices = [device_name(name) for name in _listed(dev_names)]
        return self._tables.aggregate(type_name, hosts, devices)

    def to_dataframe(
        self,
        type_name: str | None = None,
        key_name: str | None = None,
        *,
        rate: bool = False,
        floats: bool = False,
    ) -> Any:
        """A pandas.DataFrame with the columns time, host, type, device, key and value.

        With `rate`, it holds counters' rates per second instead of values. Values are unsigned, so
        diff() of one that falls gives 1.8e19. With `floats` they are float64, and it is negative.

        >>> job.to_dataframe("mem", "MemUsed", floats=True).groupby(["host", "device"]).value.diff()
        """
        if key_name is not None and type_name is None:
            raise TypeError("a key needs its type")
        return _frame.long_frame(self._tables.each(type_name, key_name), key_name, rate, floats)

    def to_xarray(
        self, type_name: str | None = None, keys: Iterable[str] | None = None, *, rate: bool = False
    ) -> Any:
        """An xarray.Dataset with a variable of host x device x time for each key, or for all.

        Values are float64, with NaN where absent, and each variable has its "units". With `rate`
        they are counters' rates per second, for the interval that starts at each time. With no
        type, `keys` are metrics, and each is host x time.

        >>> job.to_xarray("cpu", ["user", "system"], rate=True).sum("device")
        >>> job.to_xarray(keys=["flops", "cpu_usage"])
        """
        _frame.optional("xarray")
        if self.align == "none" and len(self.hosts) > 1:
            raise invalid('the hosts have no times in common under align="none"')
        dataset = (
            _labelled.of_metrics(self._source, _listed(keys))
            if type_name is None
            else _labelled.of_keys(self._tables, type_name, _listed(keys), rate)
        )
        return dataset.assign_attrs(job=self.id)

    def heat_map(self, metric: str = "cpu_usage", *, by: str = "host", ax: Any = None) -> Any:
        """Draws a metric as colours, with a row for each "host", or each "core". Gives the Axes.

        >>> job.heat_map("flops")
        >>> job.heat_map(by="core")
        """
        if by != "host" and (by, metric) != ("core", "cpu_usage"):
            raise invalid('by must be "host", or for cpu_usage "core"')
        rows = self.host_history(metric) if by == "host" else self.core_usage()
        return _display.heat_map(self, metric, rows, ax)

    def plot(self, name: str = "cpu_usage", key_name: str | None = None, *, ax: Any = None) -> Any:
        """Draws a metric, or a type and key host by host, against hours. Gives the Axes.

        >>> job.plot("flops")
        >>> job.plot("cpu", "user")
        """
        if key_name is None:
            return _display.plot_metric(self, name, ax)
        return _display.plot_key(self, self._tables.each(name, key_name), key_name, ax)

    def __reduce__(self) -> tuple[Any, ...]:
        from ._stored import restore, save  # which import this module

        return restore, save(self)

    def __repr__(self) -> str:
        return _display.one_line(self)

    def _repr_html_(self) -> str:
        return _display.html_view(self)


def _listed(names: Iterable[Any] | None) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)
