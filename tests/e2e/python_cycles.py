"""Opens, reads and closes an archive 1,000 times. Prints by how much that has grown the heap's
bytes, Python's objects and the open files.
    python_cycles.py ARCHIVE
"""

import ctypes
import gc
import os
import sys

import jobstats

program = ctypes.CDLL(None)


class Mallinfo(ctypes.Structure):
    _fields_ = [("words", ctypes.c_size_t * 10)]


def heap_in_use():
    if counted := getattr(program, "__sanitizer_get_current_allocated_bytes", None):
        counted.restype = ctypes.c_size_t
        return counted()
    program.mallinfo2.restype = Mallinfo
    words = program.mallinfo2().words
    return words[4] + words[7]  # mapped blocks, and those of the arenas


def usage_after(n_cycles):
    for _ in range(n_cycles):
        with jobstats.open(sys.argv[1], threads=1) as archive:
            job = archive.job(8)
            assert job.hosts["n1"].stats["cpu"]["0"][1, 0] and job.hosts["n1"].stats["mem"]
            assert job.metrics and job.history("cpu_usage") and next(archive.jobs())
            assert "n3" not in job.hosts
    return heap_in_use(), sys.getallocatedblocks(), len(os.listdir("/dev/fd"))


gc.disable()  # large arrays must not wait for the collector of cycles
before = usage_after(50)
print(*(now - then for now, then in zip(usage_after(1000), before)))
