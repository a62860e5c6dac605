"""The jobs of an HPC cluster as numpy arrays, from jobstats and TACC Stats archives.

archive = jobstats.open("/path/or/url")
job = archive.job("1835740")
job.hosts["c401-001"].stats["cpu"]["0"]   # uint64: a row a time, a column a key
job.rate("cpu", "user")                   # host x device x interval
"""

from ._archive import Archive, open
from ._errors import DataWarning, Error, InvalidArgument, NotFound
from ._host import Host
from ._job import Job
from ._library import VERSION as __version__
from ._load import load
from ._report import Finding, Metric
from ._schema import Schema, SchemaEntry
from ._stored import restore as restore
from ._table import Table

__all__ = [
    "Archive",
    "DataWarning",
    "Error",
    "Finding",
    "Host",
    "InvalidArgument",
    "Job",
    "Metric",
    "NotFound",
    "Schema",
    "SchemaEntry",
    "Table",
    "__version__",
    "load",
    "open",
]

# Tracebacks and pickles then use the public names, which will not change.
for _name in [*__all__, "restore"]:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
