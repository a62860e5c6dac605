#!/usr/bin/python3
"""Measures the reader on simulated sites, beside its targets. See bench/site/README.md."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import site_live
import site_runs
import site_samples
from site_archives import SITES
from site_measure import Bench, Failure

BUILD = Path(os.environ.get("JOBSTATS_TEST_BUILD", site_live.SOURCE / "build"))
CASES = {
    "show": site_live.show,
    "index": site_live.index,
    "shared-day": site_samples.shared_day,
    "shared-show": site_samples.shared_show,
    "top": site_live.top,
    "long-job": site_samples.long_job,
    "many-runs": site_runs.many_runs,
    "s3": site_live.s3,
    "usage": site_runs.usage,
    "slopes": site_runs.slopes,
}


def parse_options() -> argparse.Namespace:
    cases = {name: case.__doc__ for name, case in CASES.items()}
    cases.update(all="all of these", write="only write the sites")
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:<12} {about}" for name, about in cases.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="+", choices=cases, metavar="CASE")
    add("--keep", type=Path, required=True, help="the folder in which the sites are kept")
    add("--jobstats", type=Path, default=BUILD / "install/bin/jobstats", help="what to measure")
    add("--release", type=Path, help="the jobstats whose check is the base (default: the same)")
    add("--simulator", type=Path, default=BUILD / "tests/helper-site")
    add("--small", action="store_true", help="measure only the smaller size")
    add("--fresh", action="store_true", help="forget the indexes that earlier runs made")
    add("--timeout", type=int, default=1800, help="seconds for each command")
    return parser.parse_args()


def measure(bench: Bench, name: str) -> None:
    print(f"{name}: {CASES[name].__doc__}", flush=True)
    began = time.monotonic()
    try:
        CASES[name](bench)
    except Failure as failure:
        bench.n_missed += 1
        print(f"  FAILED: {failure}")
    print(f"  ({time.monotonic() - began:.0f} s)", flush=True)


def main() -> int:
    options = parse_options()
    os.umask(0o022)  # another user reads the sites
    options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.keep.resolve()) as scratch:
        os.chmod(scratch, 0o755)
        bench = Bench(
            jobstats=options.jobstats.resolve(),
            release=(options.release or options.jobstats).resolve(),
            simulator=options.simulator.resolve(),
            keep=options.keep.resolve(),
            scratch=Path(scratch),
            timeout=options.timeout,
            only_small=options.small,
        )
        if options.fresh:
            shutil.rmtree(bench.lasting_folder(), ignore_errors=True)
        for name in SITES if "write" in options.cases else []:
            bench.kept(name)
        for name in CASES:
            if name in options.cases or "all" in options.cases:
                measure(bench, name)
    return 1 if bench.n_missed else 0


if __name__ == "__main__":
    sys.exit(main())
