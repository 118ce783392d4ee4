"""The journal of a long run is compacted as it grows."""

import random
import time

import pytest
from harness import wait_until

COUNT = 400_000  # launches, whose records take 96 MB


def counted(kt, run="run"):
    return kt.json("summary", run)["launches"]


def reading(kt):
    return kt.json("summary", "run")["kernels"], kt("ls", "run").stdout


def test_a_live_run_is_small_and_reads_as_it_does_when_finished(kt):
    with kt.start(kt.scenario, "flood", COUNT, env=kt.injected(out="run")) as process:
        assert process.stdout.readline() == "done\n"
        wait_until(lambda: counted(kt) == COUNT)
        wait_until(lambda: not kt.json("why", "run")["processes"][0]["unfinished"])
        live = reading(kt)
        sizes = {path.name: path.stat().st_size for path in kt.folder.glob("run/*/journal*")}
        process.communicate("\n")
    assert sizes["journal"] < 24 << 20 and 0 < sizes["journal-blocks"] < 30 * COUNT
    assert [path.name for path in kt.folder.glob("run/*/*")] == ["trace.h5"]
    assert live == reading(kt)


@pytest.mark.costly
def test_a_kill_at_any_moment_leaves_every_launch_up_to_the_last(kt):
    dice = random.Random(1)
    for attempt in range(4):
        run = kt.folder / f"run{attempt}"
        with kt.start(kt.scenario, "flood", 10**8, env=kt.injected(out=run)) as process:
            recorder = kt.recorder(run.name)
            wait_until(lambda run=run: list(run.glob("*/journal-blocks")))
            time.sleep(dice.random() * attempt / 5)  # the first kill falls into the compacting
            kt.kill_both(recorder, process)
        count = counted(kt, run)
        rows = kt("ls", run).stdout.splitlines()[1:]
        assert count > 60_000  # what the first compacting takes in
        assert [int(row.split()[0]) for row in rows] == list(range(1, count + 1))
    kt.record("steps", "--force", out=run)
    assert [path.name for path in run.glob("*/*")] == ["trace.h5"]
