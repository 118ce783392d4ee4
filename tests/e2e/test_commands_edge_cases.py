"""Runs and captures on which the commands' bookkeeping is easy to get wrong."""

import json
import signal

import h5py
import numpy as np
import pytest
import synthetic
from known_warnings import FAULT_FOUND, NO_FAULT_FOUND, NO_GPU_TIMES
from made_up import spans
from served import serving
from timelines import Timeline

pytestmark = pytest.mark.standin_only


def allocate(trace, time, address, size, to="device", **more):
    trace.event("cuMemAlloc", "alloc", (time, time + 1), to=to, address=address, bytes=size, **more)


def free(trace, time, address, size):
    trace.event("cuMemFree", "free", (time, time + 1), to="device", address=address, bytes=size)


def test_a_process_in_perfetto_does_not_inherit_the_leaks_of_the_one_before(kt):
    trace = Timeline()
    allocate(trace, 10, 0x1000, 100)
    for process in "ab":
        trace.write(kt.folder / "run" / process)
    events = json.loads(kt("export", "run", "--format", "perfetto").stdout)["traceEvents"]
    assert [event["args"]["bytes"] for event in events if event["ph"] == "C"] == [100, 100]


def test_the_page_and_the_summary_agree_on_the_memory_in_use(kt):
    trace = Timeline()
    allocate(trace, 10, 0x1000, 500)
    allocate(trace, 20, 0x1000, 300)  # the end of its context has freed the first
    free(trace, 30, 0x9000, 50)  # of memory that the trace never saw allocated
    allocate(trace, 40, 0x2000, 7000, to="pinned")
    allocate(trace, 50, 0x3000, 7000, status=2)
    for time in range(100, 50_100, 10):  # several blocks of rows
        allocate(trace, time, 0x4000, 10)
        free(trace, time + 5, 0x4000, 10)
    allocate(trace, 60_000, 0x1000, 600)
    allocate(trace, 60_010, 0x5000, 1)
    trace.write(kt.folder / "run/p")
    with serving(kt, "run") as server:
        late = server.timeline(start=59_000_000, end=61_000_000, columns=2000)
        early = server.timeline(start=1000, end=102_000, columns=100)
    assert late["peak"] == kt.json("summary", "run")["devices"][0]["peak_bytes"] == 601
    assert [late["in_use"], *(span["busy"] for span in spans(late, "memory"))] == [300, 600, 601]
    assert [span["busy"] for span in spans(early, "memory")] == [500, 300, 310]


def suspects(kt):
    (process,) = kt.json("why", "run", status=1)["processes"]
    return [launch["id"] for stream in process["streams"] for launch in stream["launches"]]


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_a_proven_fault_leaves_no_other_suspect(kt, blocking):
    kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
    options = {"status": -signal.SIGABRT, "env": {"CUDA_LAUNCH_BLOCKING": blocking}}
    kt.record("one-faults 17", "--on-fault", "--no-timing", **options)
    assert suspects(kt) == [17]


def test_a_capture_that_other_work_overlapped_clears_only_its_own_stream(kt):
    kt.allow_warnings(FAULT_FOUND)
    kt.record("one-faults 17", "--on-fault", "--no-timing", status=-signal.SIGABRT)
    with h5py.File(next(kt.folder.glob("run/*/trace.h5")), "r+") as trace:
        launches = trace["launches"][:]
        launches["stream"][4] += 100
        trace["launches"][:] = launches
    assert suspects(kt) == [17]
    words = ["code", "inputs", "outputs", "overlap", "state"]
    gap = [("kind", synthetic.choice(words)), ("text", synthetic.text(252))]
    with h5py.File(kt.captures()[0], "r+") as capture:
        capture["gaps"] = np.array([(words.index("overlap"), b"still working")], gap)
    assert suspects(kt) == [5, 17]


def test_a_kernels_name_does_not_put_its_nan_in_doubt(kt):
    trace = Timeline()
    trace.launch("rank_suspects", (10, 11), (12, 13))
    trace.write(kt.folder / "run/p")
    with h5py.File(kt.folder / "run/p/trace.h5", "r+") as file:
        file["notes"] = np.array([b"launch 1 (rank_suspects) wrote the first NaN: f32 element 0"])
    assert kt.json("why", "run", status=1)["certainty"] == "proven"


@pytest.mark.standin_only
def test_variables_that_ask_for_two_watches_are_warned_of(kt):
    kt.allow_warnings("some variables have no effect", NO_FAULT_FOUND)
    variables = kt.injected(out="run", on_fault=1, digest=1)
    messages = kt.execute(*kt.command("steps"), env=variables).stderr
    assert "some variables have no effect" in messages and "a run of their own" in messages
