"""Replaying a recording, with other code too, and its launches as captures."""

import sys

import h5py
import numpy as np
import pytest
import python_app
from harness import TESTS
from known_warnings import NO_GPU_TIMES
from recordings import assert_replays_whole, launch_ids, pointed_bytes, recording_file
from test_suite import edited

standin_only = pytest.mark.standin_only


@pytest.fixture
def steps(kt):
    kt.record("steps", "--record")


def test_what_depends_on_a_varying_launch_is_left_out(kt):
    kt.record("partly-varying", "--record")
    report = kt.replay()
    assert (report["verdict"], [launch["id"] for launch in report["varying"]]) == ("same", [2])
    # The time, its copy, and the download of that.
    assert (report["left_out_bytes"], report["compared_downloads"]) == (24, 1)
    text = kt("replay", "run").stdout
    assert "left out: 24 B" in text and "varies by itself: launch 2 (read_clock)" in text
    assert kt.replay("run", "--once")["verdict"] == "differs"
    assert "did not end exactly as the application did" in kt("show", "run:4").stdout


def test_memory_that_is_overwritten_is_compared_again(kt):
    kt.record("varying-then-cleared", "--record")
    report = kt.replay()
    assert (report["verdict"], report["left_out_bytes"], report["compared_downloads"]) == (
        "same",
        8,
        1,
    )


def test_equal_code_is_not_blamed_for_writing_elsewhere_after_a_varying_launch(kt):
    kt.record("varying-footprint", "--record")
    for _ in range(2 if kt.on_gpu else 25):
        report = kt.replay("run", "--with", kt.build / "testing/kernels.cubin")
        assert (report["verdict"], report["first_difference"]) == ("unchecked", None)
        assert [launch["id"] for launch in report["varying"]] == [2]


def test_with_nothing_left_to_compare_it_is_unchecked(kt):
    kt.record("clock", "--record")
    report = kt.replay()
    assert (report["verdict"], report["varying"][0]["label"]) == ("unchecked", "read_clock")


def test_the_same_code_rebuilt_is_same(kt):
    kt.record("variables", "--record")
    report = assert_replays_whole(kt, "run", "--with", kt.build / "testing/kernels.cubin")
    assert (report["swapped_launches"], report["first_difference"]) == (2, None)


@standin_only
class TestOtherCode:
    def test_one_wrong_element_names_its_launch_and_the_effect(self, kt, steps):
        report = kt.replay("run", "--with", edited(kt, "wrong"))
        assert (report["verdict"], report["first_difference"]["id"]) == ("differs", 7)
        assert report["reason"].endswith("the end result differs") and report["varying"] == []
        text = kt("replay", "run", "--with", "wrong.cubin", status=1).stdout
        assert "first difference: launch 7 (scale)" in text
        assert "arg0[7]" in text and "the recorded code wrote 63.0, the new code 63.001" in text

    @pytest.mark.parametrize(
        "edit, verdict, launch",
        [
            ("empty", "differs", 1),
            ("noisy", "differs", 1),
            ("fault", "fault", 7),
            ("hangs", "hang", 1),
        ],
    )
    def test_other_faults_name_their_launch(self, kt, steps, edit, verdict, launch):
        report = kt.replay("run", "--with", edited(kt, edit), "--wait", "0.5")
        assert (report["verdict"], report["first_difference"]["id"]) == (verdict, launch)

    def test_a_kernel_that_the_code_lacks_keeps_its_own(self, kt, steps):
        report = assert_replays_whole(kt, "run", "--with", edited(kt, "gone"))
        assert report["swapped_launches"] == 10

    def test_a_changed_signature_is_refused(self, kt, steps):
        assert "scale" in kt.refusal("replay", "run", "--with", edited(kt, "wider"))

    def test_new_code_is_not_blamed_where_the_recorded_code_varies(self, kt):
        kt.env["STANDIN_EDIT"] = "EDIT noisy"
        kt.record("steps", "--record")
        report = kt.replay("run", "--with", edited(kt, "wrong"))
        assert (report["verdict"], report["first_difference"]) == ("unchecked", None)
        assert [launch["id"] for launch in report["varying"]] == [1, 4, 7, 10, 13]

    @pytest.mark.parametrize("edit, launch", [("crash", 1), ("empty", 9)])
    def test_a_fault_of_new_code_never_passes_as_the_applications(self, kt, edit, launch):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("bad-index-at-step 3", "--record", status=1)
        assert kt.json("test", "run")["passed"] == 1
        assert kt.json("test", "run", "--with", edited(kt, edit), status=1)["failed"] == 1
        assert kt.replay("run", "--with", f"{edit}.cubin")["failed_launch"]["id"] == launch

    def test_test_runs_recordings_beside_captures(self, kt, steps):
        kt.record("chain 3", "--all", out="captures")
        assert kt.json("test", "run", "captures")["passed"] == 3
        result = kt.json("test", "run", "captures", "--with", edited(kt, "wrong"), status=1)
        (failed,) = (case for case in result["cases"] if case["status"] == "failed")
        assert failed["kernel"] == "recording" and "launch 7 is the first" in failed["reason"]
        assert kt("test", "run", "--list").stdout.startswith("recording\t")


def test_time_is_that_of_one_graph(kt):
    kt.record("three-streams 2", "--record")
    assert assert_replays_whole(kt, "run", "--time")["time"]["median_us"] > 0
    assert "as one graph" in kt("replay", "run", "--time").stdout


def test_it_replays_at_other_addresses(kt):
    kt.record("upload-pointer", "--record")
    assert kt.replay("run", "--move")["verdict"] == "same"


@pytest.mark.parametrize("scenario", ["three-streams 2", "reuse 3", "pitched", "graph-pageable"])
def test_a_cut_launch_has_the_inputs_and_outputs_of_a_direct_capture(kt, scenario):
    kt.record(scenario, "--record")
    kt.record(scenario, "--all", out="direct")
    for launch in launch_ids(kt):
        cut, direct = (pointed_bytes(kt, f"{run}:{launch}") for run in ("run", "direct"))
        assert cut.keys() == direct.keys() and cut
        for number, sides in direct.items():
            # New memory holds what the driver happened to leave there.
            is_new = scenario.startswith("three") and launch % 4 == 2 and number == 1
            assert np.array_equal(cut[number][1], sides[1]), (launch, number)
            assert is_new or np.array_equal(cut[number][0], sides[0]), (launch, number)
        assert kt.json("show", f"run:{launch}")["gaps"] == []


@pytest.mark.parametrize(
    "scenario, launch", [("chain 3", 2), ("variables", 2), ("upload-pointer", 3)]
)
def test_a_cut_launch_has_what_its_pointers_lead_to(kt, scenario, launch):
    kt.record(scenario, "--record")
    kt.assert_same(f"run:{launch}")
    assert kt.json("test", f"run:{launch}")["passed"] == 1


def test_a_cut_launch_has_all_memory_if_its_recording_has(kt):
    kt.record("computed-address", "--record", "--memory", "all")
    kt.assert_same("run:1")


def test_the_check_of_healthy_programs_passes(kt):
    arguments = "--build", kt.build, "--launches", 3, "--command", *kt.command("steps")
    script = TESTS / "healthy/recordings"
    result = kt.execute(*python_app.launcher(kt), sys.executable, script, *arguments)
    assert " ok: " in result.stdout and "ok: 0 tensors" not in result.stdout


def test_a_cut_launch_becomes_a_project(kt, steps):
    assert kt.generated("run:4").startswith("same")


@standin_only
def test_a_launch_is_cut_once_and_then_needs_no_gpu(kt, steps):
    assert "cut launch 5 out of the recording" in kt("show", "run:5").stderr
    assert kt.json("show", f"{recording_file(kt).parents[1]}/trace.h5:5")["id"] == 5
    kt("pack", "run", "-o", "packed.h5")
    del kt.env["LD_LIBRARY_PATH"]
    assert kt("show", "packed.h5:5").stderr == ""
    assert kt.json("diff", "run:5", "packed.h5:5") == {"differences": []}
    assert "cannot cut launch 6 out" in kt.refusal("show", "run:6", status=3)


@standin_only
@pytest.mark.parametrize(
    "command, message",
    [
        ("show run:16", "names no launch that was recorded"),
        ("show run --as 0=f32", "name one, such as 'run:1'"),
        ("replay run --rtol 1e-3", "--rtol is for one launch"),
        ("replay run --grid 4", "--grid is for one launch"),
        ("generate run -o project", "name one, such as 'run:1'"),
        ("pack run --shrink -o packed.h5", "it is a recording"),
    ],
)
def test_what_needs_one_launch_says_so(kt, steps, command, message):
    assert message in kt.refusal(*command.split())


def edit_operation(path, index, **fields):
    with h5py.File(path, "r+") as file:
        row = file["operations"][index]
        for name, value in fields.items():
            row[name] = value
        file["operations"][index] = row


class TestDamage:
    COMMANDS = (["show", "run"], ["replay", "run"], ["history", "run:3", "0[1]"], ["show", "run:2"])

    def assert_refused(self, kt, message):
        for command in self.COMMANDS:
            assert message in kt.refusal(*command), command

    def test_a_truncated_file(self, kt):
        kt.record("pitched", "--record")
        path = recording_file(kt)
        path.write_bytes(path.read_bytes()[:3000])
        self.assert_refused(kt, "cannot read")

    @pytest.mark.parametrize("dataset", ["before/0", "blob/0", "blob/1"])
    def test_changed_bytes(self, kt, dataset):
        kt.record("pitched", "--record")
        with h5py.File(recording_file(kt), "r+") as file:
            file[dataset][100] ^= 1
        self.assert_refused(kt, "damaged")

    @pytest.mark.parametrize(
        "index, fields",
        [(0, {"blob": 99}), (1, {"width": 1 << 40}), (1, {"pitch": 1}), (2, {"buffers": 0})],
    )
    def test_an_operation_that_cannot_be(self, kt, index, fields):
        kt.record("pitched", "--record")
        edit_operation(recording_file(kt), index, **fields)
        self.assert_refused(kt, f"operation {index} is described wrongly")

    def test_a_copy_to_memory_that_is_not_the_recordings(self, kt):
        kt.record("pitched", "--record")
        edit_operation(recording_file(kt), 3, address=4096)
        assert "operation 3 of the recording lies outside" in kt.refusal("replay", "run")
