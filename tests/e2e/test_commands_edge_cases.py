"""Runs and captures on which the commands' bookkeeping is easy to get wrong."""

import json

import pytest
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
