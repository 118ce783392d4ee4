"""Runs and captures on which the commands' bookkeeping is easy to get wrong."""

import json

import pytest
from timelines import Timeline

pytestmark = pytest.mark.standin_only


def allocate(trace, time, address, size, to="device", **more):
    trace.event("cuMemAlloc", "alloc", (time, time + 1), to=to, address=address, bytes=size, **more)


def test_a_process_in_perfetto_does_not_inherit_the_leaks_of_the_one_before(kt):
    trace = Timeline()
    allocate(trace, 10, 0x1000, 100)
    for process in "ab":
        trace.write(kt.folder / "run" / process)
    events = json.loads(kt("export", "run", "--format", "perfetto").stdout)["traceEvents"]
    assert [event["args"]["bytes"] for event in events if event["ph"] == "C"] == [100, 100]
