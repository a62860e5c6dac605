"""kill -9 of the shipper at random moments, while it packs, sends, joins, removes and deletes.

JOBSTATS_TEST_ROUNDS says how many kills there are; over TLS, half as many.
"""

import random
import shutil
import signal
import time

import pytest
from faults import Allocations, SystemCalls, each_failure, rounds
from shipped_spool import joined, names_in, segments_in

ROUNDS = rounds(40)


def check_nothing_is_lost(spool, there, reached):
    """Each file is whole on the node or in the archive, and what has arrived stays and is right."""
    recording = spool.recording
    for start, size in spool.written.items():
        if start not in recording.live:
            continue
        live, packed, unpacked, shipped = (
            file.read_bytes() if file.exists() else None
            for file in (
                spool.folder / f"{start}.jsl",
                spool.folder / f"{start}.jsp",
                there / f"{start}.jsl",
                there / f"{start}.jsp",
            )
        )
        assert {live, unpacked} <= {None, recording.live[start][:size]}
        assert {packed, shipped} <= {None, recording.packed[start]}
        assert {live, packed, unpacked, shipped} != {None}
        assert shipped or not (spool.folder / f".{start}.jsp.shipped").exists()
        segments = segments_in(there, start)
        assert all(recording.live[start].startswith(data, at) for at, data in segments.items())
        arrived = size if shipped or unpacked else len(joined(segments))
        assert arrived >= reached.get(start, 0)
        reached[start] = arrived


def advance(spool, chance):
    if not spool.written or chance.random() < 0.25:
        spool.rotate()
        # Now and then, so many segments that they are about to be joined.
        for _ in range(15 if chance.random() < 0.15 and not spool.is_complete else 0):
            spool.grow().ship("--keep=0")
    if not spool.is_complete:
        spool.grow(chance.randint(1, 3))
    if chance.random() < 0.05:
        spool.lose_state()


def kill_at_random(spool, there, n_kills, seed, settle=lambda: None):
    chance, reached, n_killed = random.Random(seed), {}, 0
    horizon = 0.02  # it settles where most runs, but not all, are cut short
    while n_killed < n_kills or spool.written:
        if not spool.is_complete:
            advance(spool, chance)
        with spool.launch("--keep=0") as shipper:
            time.sleep(chance.uniform(0, horizon))
            shipper.kill()
            assert shipper.communicate()[1] == b""
        assert shipper.returncode in (0, -signal.SIGKILL)
        n_killed += shipper.returncode != 0
        horizon *= 1.1 if shipper.returncode else 0.75
        settle()
        check_nothing_is_lost(spool, there, reached)
        if spool.is_complete and (n_killed >= n_kills or chance.random() < 0.3):
            spool.ship("--keep=0")
            spool.assert_arrived(names_in(there))
            assert not list(spool.folder.glob("*.jsp"))
            spool.clear()
            shutil.rmtree(there, ignore_errors=True)
            reached = {}


def test_killed_while_shipping_to_a_folder(spool):
    kill_at_random(spool, spool.archive / "n01", ROUNDS, seed=1)


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_any_one_allocation_or_system_call_fails(spool, injector, build, tmp_path):
    for _ in range(2):
        spool.grow(3).ship()
    spool.rotate()
    spool.grow(3)
    saved = {path: shutil.copytree(path, f"{path}.saved") for path in (spool.path, spool.archive)}
    there, (first, second, _) = spool.archive / "n01", spool.recording.starts
    reached = {first: len(joined(segments_in(there, first)))}

    def prepare():
        for path, copy in saved.items():
            shutil.rmtree(path)
            shutil.copytree(copy, path)

    command = [spool.shipper.path, *spool.arguments("--keep=0")]
    for point, done in each_failure(injector(build, tmp_path), command, prepare, 12):
        assert done.stderr or not done.returncode or point[0] == "write", point
        check_nothing_is_lost(spool, there, dict(reached))
        spool.ship("--keep=0")
        check_nothing_is_lost(spool, there, dict(spool.written))
        assert names_in(spool.folder) == [f"{second}.jsl"], point
        assert not segments_in(there, first) and len(names_in(there)) == 2, point


@pytest.mark.system
def test_killed_while_shipping_over_tls(spool, nginx):
    def finish_requests():
        """So that none of a killed shipper's is carried out while the files are looked at."""
        nginx.stop()
        nginx.start()

    spool.to = nginx.place()
    kill_at_random(spool, nginx.path(spool.to) / "n01", ROUNDS // 2, 2, finish_requests)
