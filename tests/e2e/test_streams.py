"""Streams that wait for events, and kernels that hang while CUPTI withholds their records."""

import json
import os
import signal
import time

from harness import wait_until

SECOND = 10**9
SPINNER = 1001  # the id of the launch that hangs in the scenario `hang`
STUCK = list(range(SPINNER, SPINNER + 4))


def test_a_capture_waits_for_the_event_that_its_stream_waits_for(kt):
    assert kt.record("event", "--launch", "2").stdout.startswith("12\n")
    process = kt.process()
    slow, waiting = process["launches"]
    assert int(slow["gpu_end"]) <= int(waiting["gpu_start"]) and slow["stream"] != waiting["stream"]
    (wait,) = [e for e in process["events"] if e["kind"] == "wait"]
    (sync,) = [e for e in process["events"] if e["call"] == "cuEventSynchronize"]
    assert (wait["stream"], wait["after_launch"]) == (waiting["stream"], 1)
    assert (sync["value"], sync["after_launch"]) == (wait["value"], 2)
    assert kt.json("show", "run")["gaps"] == []
    kt.assert_same()


def start_hang(kt, streams):
    process = kt.start(kt.scenario, "hang", streams, env=kt.injected(out="run"))
    assert process.stdout.readline() == "ready\n"
    return process


def finished(kt):
    return [row["id"] for row in kt.json("ls", "run") if row["gpu_end"]]


def assert_hang_is_named(kt):
    reports = []

    def names_a_cause():
        result = kt("why", "run", "--wait", "1", "--json", status=None)
        reports.append(json.loads(result.stdout))
        return result.returncode == 1

    wait_until(names_a_cause)
    report = reports[-1]
    assert (report["cause"], report["launch"]["id"]) == ("hang", SPINNER)
    (process,) = report["processes"]
    assert [[x["id"] for x in stream["launches"]] for stream in process["streams"]] == [STUCK]
    return process


def test_a_hang_is_named_from_a_withheld_buffer_and_loses_no_times(kt):
    with start_hang(kt, streams=1) as process:
        wait_until(lambda: finished(kt) == list(range(1, SPINNER)))
        assert assert_hang_is_named(kt)["ending"] == "running"
        process.communicate("\n")
    trace = kt.process()
    # A record that was read in place must not be sent again when its buffer is delivered.
    assert (len(trace["launches"]), trace["untimed"], trace["unmatched"]) == (STUCK[-1], 0, 0)
    spinner = trace["launches"][SPINNER - 1]
    assert int(spinner["gpu_end"]) - int(spinner["gpu_start"]) > SECOND // 2
    assert kt.json("why", "run")["cause"] == "none"


def test_a_long_stall_shows_what_other_streams_finished_and_outlives_the_process(kt):
    with start_hang(kt, streams=2) as process:
        time.sleep(4.5)  # ktrace forces a flush after 5 s, and polling that long would be wasteful
        wait_until(lambda: STUCK[-1] + 1 in finished(kt), 20)
        os.kill(process.pid, signal.SIGKILL)
    assert finished(kt) == [*range(1, SPINNER), STUCK[-1] + 1]
    assert assert_hang_is_named(kt)["ending"] != "running"


def test_on_fault_proves_a_hang(kt):
    kt.allow_warnings(f"launch {SPINNER} .* was still running after --wait")
    flags = ["--on-fault", "-k", "append_later", "--wait", 2 if kt.on_gpu else 0.3, "--kill"]
    kt.record("hang", *flags)
    assert kt.json("show", f"run:{SPINNER}")["outcome"] == "timed_out"
    report = kt.json("why", "run", status=1)
    assert (report["cause"], report["certainty"]) == ("hang", "proven")
    assert report["launch"]["id"] == SPINNER
