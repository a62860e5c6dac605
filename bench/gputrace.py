#!/usr/bin/python3
"""Whether the time and memory of `jobstats gputrace` grow in step with its input."""

import argparse
import tempfile
from pathlib import Path

from read import SOURCE
from report import cost

LINES_PER_STEP = 10


def step(n: int) -> str:
    """A range, two calls with their ops, a wait, and a dispatch with a counter."""
    t, corr = 6503209724059324 + n * 10000, 3 * n + 1
    kernel = f"void solve<{n % 50}>(float*, float const*, int)"
    return (
        f'{t} 7:7 1:0:"step {n % 100}"\n'
        f"{t + 100}:{t + 900} 7:7 hipMemcpyAsync(dst={n << 8:#x}, size=4, stream=0x5) :{corr}\n"
        f"{t + 1000}:{t + 1900} 7:7 hipLaunchKernel(numBlocks={{z=1, y=1, x=256}}, stream=0x5) "
        f"kernel={kernel} :{corr + 1}\n"
        f"{t + 2000}:{t + 9000} 7:7 hipStreamSynchronize(stream=0x5) :{corr + 2}\n"
        f"{t + 1000}:{t + 2500} 0:0 CopyHostToDevice:{corr}:7\n"
        f"{t + 3000}:{t + 8000} 0:0 KernelExecution:{corr + 1}:7\n"
        f'{t + 9500} 7:7 2:0:""\n'
        f"dispatch[{n}], gpu-id(0), queue-id(0), queue-index({n}), pid(7), tid(7), grd(65536), "
        f'wgr(256), sig(0x0), kernel-name("{kernel}"), '
        f"time({t + 1500},{t + 3000},{t + 8000},{t + 8500})\n"
        f"  SQ_WAVES ({n % 4096})\n  FETCH_SIZE ({n}.5000000000)\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--lines", type=int, default=10**7, help="of the largest input")
    options = parser.parse_args()
    jobstats = options.build / "install/bin/jobstats"

    print("    lines  output      CPU s  us/line   peak MiB  bytes/line")
    with tempfile.TemporaryDirectory() as scratch:
        path, written = Path(scratch, "trace.txt"), 0
        for lines in options.lines // 100, options.lines // 10, options.lines:
            with path.open("a") as file:
                file.writelines(map(step, range(written, lines // LINES_PER_STEP)))
            written = lines // LINES_PER_STEP
            outputs: dict[str, list[str]] = {"statistics": [], "X.db": ["-o", f"{scratch}/x.db"]}
            for name, output in outputs.items():
                seconds, memory = cost(jobstats, "gputrace", str(path), *output)
                speed = f"{seconds:6.2f}  {seconds / lines * 1e6:7.2f}"
                print(
                    f"{lines:9}  {name:10} {speed}  {memory:9.0f}  {memory * 2**20 / lines:10.0f}"
                )


if __name__ == "__main__":
    main()
