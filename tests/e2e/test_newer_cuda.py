"""Calls, attributes and kinds of memory that the GPU of the other tests never shows. The stand-in
acts as NVIDIA's headers say, so these prove ktrace's reaction and nothing about a driver."""

import os
import re
from pathlib import Path

import pytest
from known_warnings import NO_GPU_TIMES

pytestmark = pytest.mark.standin_only
UNKNOWN = 2000  # an id that no CUDA has yet
# CUPTI 13.5 reports these under no name, and docs/limits.md says so.
UNREPORTED = {"cuFabricCpyBatchAsync", "cuTensorMapSetAllocationClass"}


def with_calls(kt, **ids):
    header = kt.folder / "cupti_driver_cbid.h"
    header.write_text("".join(f"  CUPTI_DRIVER_TRACE_CBID_{n} = {i},\n" for n, i in ids.items()))
    return {"STANDIN_CALLS": header}


def events_of(kt, call):
    return [event for event in kt.process()["events"] if event["call"] == call]


def gaps_of(kt, capture="run"):
    return [gap["text"] for gap in kt.json("show", capture)["gaps"]]


def test_every_call_of_the_headers_is_hooked_or_classed(kt):
    cache = (kt.build / "CMakeCache.txt").read_text()
    own = re.search("^KT_CUPTI_INCLUDE:PATH=(.*)", cache, re.M)[1]
    folders = [Path(f).absolute() for f in os.environ.get("KT_CUDA_HEADERS", own).split(":")]
    headers = [header for folder in folders for header in folder.glob("cupti_driver_cbid.h")]
    for header in headers:
        notes = kt.record("named_calls", "--force", env={"STANDIN_CALLS": header}).stderr
        assert not re.findall(r"calls (\w+);.* newer than this ktrace", notes)
        assert "calls cuWaitExternalSemaphoresAsync; ktrace does not see the order" in notes
    if "KT_CUDA_HEADERS" in os.environ:
        declared = re.findall(r"CUDAAPI (cu\w+)\(", (folders[-1] / "cuda.h").read_text())
        reported = re.findall(r"CBID_(cu\w+)", headers[-1].read_text())
        assert set(declared) - set(reported) <= UNREPORTED


def test_an_unknown_call_is_named_and_ends_a_recording_unless_it_only_asks(kt):
    app = f"call_on_stream {UNKNOWN}"
    question = with_calls(kt, cuStreamGetMood=UNKNOWN)
    assert "note" not in kt.record(app, "--record", "--all", env=question).stderr
    assert gaps_of(kt) == []
    kt.allow_warnings("cuMemShuffleAsync")
    work = with_calls(kt, cuMemShuffleAsync=UNKNOWN)
    messages = kt.record(app, "--record", "--all", "--force", env=work).stderr
    assert "calls cuMemShuffleAsync; ktrace does not see what it does" in messages
    assert "cuMemShuffleAsync" in " ".join(gaps_of(kt))


@pytest.mark.parametrize(
    "driver, attribute, reported, is_noted",
    [
        (13050, 153, {}, True),
        (13050, 154, {}, True),
        (13050, -1, {}, False),
        (13040, 153, {}, False),
        (13050, 153, {"cuFabricCpyBatchAsync": UNKNOWN}, False),
    ],
    ids=["unicast", "multicast", "no endpoints", "older driver", "newer CUPTI"],
)
def test_copies_that_cupti_hides_are_noted_only_where_they_can_be_made(
    kt, driver, attribute, reported, is_noted
):
    machine = {"STANDIN_DRIVER_VERSION": driver, "STANDIN_DEVICE_HAS": attribute}
    messages = kt.record("chain 3", env=machine | with_calls(kt, **reported)).stderr
    assert messages.count("has cuFabricCpyBatchAsync, which this CUPTI does not") == is_noted


@pytest.mark.parametrize(
    "id, call, kind",
    [
        (761, "cuMemBatchDecompressAsync", "memory_op"),
        (790, "cuMemDiscardBatchAsync_ptsz", "memory_op"),
        (791, "cuMemDiscardAndPrefetchBatchAsync", "memory_op"),
        (831, "cuLaunchHostFunc_v2", "host_function"),
    ],
)
def test_newer_work_has_a_row_on_its_stream(kt, id, call, kind):
    kt.record(f"call_on_stream {id}")
    (row,), (stream,) = events_of(kt, call), events_of(kt, "cuStreamCreate")
    assert (row["kind"], row["stream"], row["after_launch"]) == (kind, stream["stream"], 1)


def test_a_copy_with_attributes_is_recorded(kt):
    kt.record("copy_with_attributes", "--record", "--all")
    assert [row["bytes"] for row in events_of(kt, "cuMemcpyWithAttributesAsync")] == [1024]
    assert kt.replay()["verdict"] == "same" and gaps_of(kt) == []


@pytest.mark.parametrize("id, call", [(776, "cuMemcpyBatchAsync"), (796, "cuMemcpyBatchAsync_v2")])
@pytest.mark.parametrize("cupti, timed", [(26, True), (130000, True), (24, False)])
def test_merged_copies_have_times_from_the_cupti_that_counts_them(kt, id, call, cupti, timed):
    kt.record(f"copy_batch {id}", env={"STANDIN_CUPTI_VERSION": cupti})
    rows = [(row["bytes"], bool(row["gpu_end"])) for row in events_of(kt, call)]
    assert rows == [(24, timed), (1000, timed)]


def test_a_copy_into_an_array_counts_bytes_and_not_elements(kt):
    kt.record("copy_to_array")
    rows = [row for row in kt.process()["events"] if "3D" in row["call"] and row["kind"] == "copy"]
    assert [row["bytes"] for row in rows] == [4 * 3 * 4] * 3


@pytest.mark.parametrize("begin", [846, 783, UNKNOWN], ids=["recapture", "cig", "unknown"])
def test_another_way_to_capture_a_graph_makes_no_phantom_launches(kt, begin):
    kt.record(f"recapture {begin}", "-k", "append")
    assert len(kt.json("ls", "run")) == 1
    kt.assert_same()


@pytest.mark.parametrize(
    "app", ["shared_mode_of_launch 0", "shared_mode_of_launch 1", "function_attribute 17"]
)
def test_a_mode_that_allows_more_shared_memory_is_replayed(kt, app):
    kt.record(app, "-k", "scale")
    assert gaps_of(kt) == []
    kt.assert_same()


@pytest.mark.compiler_bound
def test_a_project_has_that_mode_too(kt):
    kt.record("function_attribute 17", "-k", "scale")
    assert kt.generated().startswith("same: ")


@pytest.mark.parametrize("kind, id", [("launch", 15), ("launch", 40), ("function", 25)])
def test_an_unknown_attribute_is_a_gap(kt, kind, id):
    kt.allow_warnings("newer than this ktrace")
    kt.record(f"{kind}_attribute {id}", "-k", "scale")
    (gap,) = gaps_of(kt)
    assert f"{kind} attribute {id}" in gap


def test_an_access_policy_window_is_a_note_and_no_gap(kt):
    messages = kt.record("launch_attribute 1", "-k", "scale").stderr
    assert "do not keep the program's access policy windows" in messages and gaps_of(kt) == []


def test_only_the_depth_of_waits_may_be_refused_by_the_gpu_that_replays(kt):
    refusing = {"STANDIN_REFUSE": "cuCtxSetLimit"}
    kt.record("limit 3", "-k", "scale")
    assert kt.replay(env=refusing)["verdict"] == "same"
    kt.record("limit 0", "-k", "scale", "--force")
    assert "cuCtxSetLimit gave" in kt.refusal("replay", "run", status=3, env=refusing)


def test_host_memory_is_saved_under_the_devices_address_until_it_is_freed(kt):
    assert kt.record_harmlessly("write_combined", "--all").stdout.startswith("23\n")
    for launch in (1, 2):
        (buffer,) = [b for b in kt.json("show", f"run:{launch}")["buffers"] if b["size"] == 1024]
        assert buffer["memory"] == "pinned"
        kt.assert_same(f"run:{launch}")
    assert "pinned" not in [b["memory"] for b in kt.json("show", "run:3")["buffers"]]


@pytest.mark.parametrize("concurrent, unread", [(0, [True, False, True]), (1, [False] * 3)])
def test_attached_memory_is_read_only_where_any_stream_may_do_so(kt, concurrent, unread):
    kt.allow_warnings("attached to one stream")
    kt.record("attached", "--all", env={"STANDIN_CONCURRENT_MANAGED_ACCESS": concurrent})
    gaps = [" ".join(gaps_of(kt, f"run:{launch}")) for launch in (1, 2, 3)]
    assert ["attached to one stream" in text for text in gaps] == unread


def test_under_wsl_the_gpus_times_are_on_the_clock_of_the_calls(kt):
    kt.record("chain 3", env={"STANDIN_WSL": 1})
    rows = kt.json("ls", "run")
    assert [0 <= row["gpu_start"] - row["call_start"] < 10**10 for row in rows] == [True] * 2


class TestSharedCupti:
    @staticmethod
    def record(kt, *flags, version=130300, **variables):
        env = {f"STANDIN_{name}": value for name, value in variables.items()}
        env |= {"STANDIN_CUPTI_VERSION": version}
        return kt.record("chain 3", "-n", "1", *flags, env=env).stderr

    @staticmethod
    def assert_timed_and_captured(kt):
        rows = kt.json("ls", "run")
        assert [0 <= row["gpu_start"] - row["call_start"] < 10**10 for row in rows] == [True] * 2
        kt.assert_same()

    def test_a_tool_that_came_first_may_share(self, kt):
        messages = self.record(kt, CUPTI_TAKEN=1, CUPTI_SHARES=1, WSL=1)
        assert "another tool came first, and shares CUPTI" in messages
        self.assert_timed_and_captured(kt)

    @pytest.mark.parametrize("shares", [1, 2])
    def test_it_shares_on_request_with_or_without_a_clock_of_its_own(self, kt, shares):
        assert "CUPTI" not in self.record(kt, "--share-cupti", CUPTI_SHARES=shares)
        self.assert_timed_and_captured(kt)

    def test_it_does_not_share_unasked(self, kt):
        # Only an unshared CUPTI lets this clock be set.
        self.record(kt, CUPTI_SHARES=2, WSL=1)
        self.assert_timed_and_captured(kt)

    def test_times_of_another_clock_are_left_out(self, kt):
        kt.allow_warnings("keeps to another clock", NO_GPU_TIMES)
        assert "no GPU times" in self.record(kt, "--share-cupti", CUPTI_SHARES=2, WSL=1)
        assert [row["gpu_start"] for row in kt.json("ls", "run")] == [None] * 2

    @pytest.mark.parametrize("machine", [{}, {"version": 130200, "CUPTI_SHARES": 1}])
    def test_a_request_that_cannot_be_met_is_a_warning(self, kt, machine):
        kt.allow_warnings("CUPTI is not shared")
        assert "takes CUPTI 13.3 and driver 610" in self.record(kt, "--share-cupti", **machine)
        self.assert_timed_and_captured(kt)


@pytest.mark.parametrize(
    "config, kernel, is_noted", [(1, "scale", True), (1, "plain", False), (0, "scale", False)]
)
def test_a_cache_configuration_is_a_note_and_no_gap(kt, config, kernel, is_noted):
    messages = kt.record(f"cache_config {config}", "-k", kernel).stderr
    assert ("do not keep the program's cache configuration" in messages) == is_noted
    assert gaps_of(kt) == []


def test_a_recording_notices_a_cache_configuration_after_a_kernels_first_launch(kt):
    messages = kt.record("late_settings 0", "--record").stderr
    assert "do not keep the program's cache configuration" in messages


def test_a_recording_notices_an_unknown_attribute_after_a_kernels_first_launch(kt):
    kt.allow_warnings("newer than this ktrace")
    kt.record("late_settings 25", "--record")
    (gap,) = gaps_of(kt)
    assert "function attribute 25" in gap
