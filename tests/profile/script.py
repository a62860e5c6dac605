"""Spends 70% and 30% of its time in two functions, for as many turns of 0.1 s as it is told."""

import hashlib
import sys
import threading
import time

BLOCK = bytes(1 << 20)


def seventy(end):
    while time.thread_time() < end:
        for i in range(20000):
            i * i  # noqa: B018 (this is the work)


def thirty(end):
    while time.thread_time() < end:
        for i in range(20000):
            i + i  # noqa: B018


def prüfsumme():
    while time.thread_time() < 0.1:
        hashlib.md5(BLOCK)


def main():
    print("ready", flush=True)
    sys.stdin.readline()
    # This comes first, since a profiler that has just attached is busy reading symbols.
    thread = threading.Thread(target=prüfsumme)
    thread.start()
    thread.join()
    for _ in range(int(sys.argv[1])):
        seventy(time.thread_time() + 0.07)
        sorted([0], key=lambda _: thirty(time.thread_time() + 0.03))
    print("ready", flush=True)
    sys.stdin.readline()


main()
