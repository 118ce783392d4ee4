"""`ktrace run --record`: what a recording holds, where it begins and ends, and what it lacks."""

import json
import signal

import h5py
import pytest
from known_warnings import NO_GPU_TIMES
from recordings import assert_replays_whole, gaps, launch_ids, recording_file
from test_blocks import command

standin_only = pytest.mark.standin_only
STEP = ["launch", "record", "wait", "alloc", "launch", "copy", "free", "launch", "record", "wait"]
STEP += ["memset", "launch", "download", "sync"]


@pytest.mark.parametrize(
    "scenario",
    [
        "three-streams 3",
        "pitched",
        "reuse 4",
        "upload-pointer",
        "upload-pointer 4",
        "chain 3",
        "variables",
        "kinds",
        "ways",
        "event",
        "graph-captured",
        "graph-updated",
        "graph-branches",
        "graph-pageable",
        "graph-nested",
    ],
)
def test_the_application_is_unchanged_and_its_recording_replays(kt, scenario):
    kt.record_harmlessly(scenario, "--record")
    assert launch_ids(kt) == [row["id"] for row in kt.json("ls", "run")]
    assert_replays_whole(kt)


@pytest.mark.parametrize("scenario", ["reload", "library"])
def test_code_that_is_loaded_twice(kt, scenario):
    kt.record_harmlessly(scenario, "--record")
    assert kt.replay()["verdict"] == "same"


@standin_only
def test_managed_memory_is_recorded(kt):
    kt.record_harmlessly("managed", "--record")
    assert_replays_whole(kt)


def test_every_operation_is_listed_with_its_stream_and_its_place(kt):
    summary = kt.record("three-streams 2", "--record").stderr
    assert "and 1 recording in 'run'" in summary and "next: ktrace replay run" in summary
    shown = kt.json("show", "run")
    operations = shown["operations"]
    assert [row["kind"] for row in operations] == [*STEP, "upload", *STEP]
    assert (shown["first_launch"], shown["last_launch"], shown["outcome"]) == (1, 8, "finished")
    launches = [row for row in operations if row["kind"] == "launch"]
    loading, computing, _, storing = (row["stream"] for row in launches[:4])
    assert len({loading, computing, storing}) == 3
    streams = {row["kind"]: row["stream"] for row in operations}
    assert [streams[kind] for kind in ("upload", "copy", "download")] == [
        loading,
        computing,
        storing,
    ]
    assert [row["where"]["ranges"] for row in launches] == [["other"]] * 4 + [["step"]] * 4
    report = kt.replay()
    assert (report["operations"], report["freed_bytes"]) == (len(operations), 2 * 256)
    assert "  copy of 256 B   [step]\n" in kt("show", "run").stdout


@pytest.mark.parametrize(
    "flags, wanted",
    [
        ("--nvtx step", range(5, 9)),
        ("--launch 3-6", range(3, 7)),
        ("--launch 3,9", range(3, 10)),
        ("-k divide", [2]),
        ("-k divide --all", range(2, 13)),
        ("-k scale --all", range(1, 12)),
        ("-k scale -n 2,4", range(3, 8)),
        ("-k divide --all -c 2", range(2, 5)),
        ("--nvtx other", range(1, 13)),
    ],
)
def test_it_runs_from_the_first_selected_launch_to_the_last(kt, flags, wanted):
    kt.record_harmlessly("three-streams 3", "--record", *flags.split())
    assert launch_ids(kt) == list(wanted)
    assert_replays_whole(kt)


def test_kill_ends_the_application_after_the_recording(kt):
    result = kt.record("three-streams 3", "--record", "--launch", "2-5", "--kill")
    assert "step 0" in result.stdout and "step 1" not in result.stdout
    assert launch_ids(kt) == [2, 3, 4, 5]
    assert_replays_whole(kt)


@standin_only
def test_it_does_not_wait_for_a_launch(kt):
    """The second launch overtakes the first only if ktrace has not waited in between."""
    kt.record_harmlessly("overtaking", "--record")
    report = kt.replay()
    assert report["verdict"] == "differs" and "a race between streams" in report["reason"]
    assert (report["differing_downloads"], report["varying"]) == (1, [])
    assert (report["differences"][0]["expected"], report["differences"][0]["got"]) == (921, 912)


def test_only_the_first_and_the_last_state_of_memory_are_stored(kt):
    kt.record("three-streams 12", "--record")
    touched = sum(buffer["size"] for buffer in kt.json("show", "run")["buffers"])
    stored = sum(path.stat().st_size for path in (kt.folder / "run").rglob("*.h5"))
    assert 3 << 20 < touched < stored <= 1.2 * 2 * touched


def test_a_packed_recording_is_one_file_that_h5py_reads(kt):
    kt.record("pitched", "--record")
    kt("pack", "run", "-o", "packed.h5")
    recording_file(kt).parents[1].rename(kt.folder / "gone")
    assert_replays_whole(kt, "packed.h5")
    with h5py.File(kt.folder / "packed.h5") as file:
        assert file.attrs["version"] == 3
        kinds = {
            n: name for name, n in h5py.check_enum_dtype(file["operations"].dtype["kind"]).items()
        }
        (upload,) = (row for row in file["operations"] if kinds[row["kind"]] == "upload")
        sent = file[f"blob/{upload['blob']}"][:].view("f4").reshape(4, 32)
    assert sent.tolist() == [[1016 + 64 * row + i for i in range(32)] for row in range(4)]


def test_a_kill_leaves_what_was_recorded_until_then(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("killed-midway 5", "--record", status=-signal.SIGKILL)
    report = kt.replay()
    assert launch_ids(kt) == [1, 2, 3, 4, 5]
    assert (report["verdict"], report["compared_downloads"]) == ("unchecked", 5)
    assert "as far as it goes" in report["reason"] and "ended abruptly" in report["reason"]
    cut = kt.json("show", "run:5")
    assert "has no outputs to check that against" in cut["gaps"][0]["text"]


def test_a_fault_ends_it_and_the_replay_names_the_launch(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("fault", "--record", status=1)
    report = kt.replay()
    assert (report["verdict"], report["failed_launch"]["id"]) == ("fault", 3)
    assert "which the application had too" in report["reason"]
    assert kt.json("show", "run:3")["outcome"] == "faulted"
    assert kt.json("show", "run:2")["outcome"] == "finished"
    assert "gets no further than launch 3" in kt.refusal("show", "run:4", status=3)


@standin_only
@pytest.mark.parametrize(
    "scenario, warning, gap, ids",
    [
        ("collective", "ends early, after launch 3", "it ends early, because launch 4", [1, 2, 3]),
        ("graph-every-kind", "ends early", "a stream's memory values", [1, 2, 3]),
        ("contexts", r"launch 2 \(scale\) is not recorded", "launches of other contexts", [1]),
        ("graph-device-launchable", "not recorded|nothing was captured", None, None),
    ],
)
def test_work_that_it_cannot_hold_makes_it_partial(kt, scenario, warning, gap, ids):
    kt.allow_warnings(warning)
    assert "warning" in kt.record_harmlessly(scenario, "--record").stderr
    if not gap:
        assert "holds no capture" in kt.refusal("replay", "run")
        return
    report = kt.replay()
    assert launch_ids(kt) == ids
    assert report["verdict"] == "unchecked" and "matches, but it is partial" in report["reason"]
    assert any(gap in text for text in gaps(report))


@standin_only
def test_a_recording_that_begins_late_says_so(kt):
    kt.allow_warnings(r"launch 1 \(ncclDevKernel_Pretend\) was not recorded")
    kt.record("collective-first", "--record")
    report = kt.replay()
    assert launch_ids(kt) == [2] and report["verdict"] == "unchecked"
    assert "it begins late, because launch 1 (ncclDevKernel_Pretend)" in report["reason"]


@standin_only
def test_textures_are_a_gap_and_no_launch_is_blamed(kt):
    kt.record_harmlessly("textures", "--record")
    report = kt.replay()
    assert report["verdict"] == "unchecked" and "texture or surface objects" in report["reason"]


def test_a_launch_that_the_driver_refused_is_listed_and_not_run(kt):
    kt.record_harmlessly("refused", "--record")
    statuses = [row["status"] for row in kt.json("show", "run")["operations"]]
    assert len([status for status in statuses if status]) == 1
    assert_replays_whole(kt)


@standin_only
def test_threads_that_launch_at_once_are_recorded_in_one_order(kt):
    kt.record_harmlessly("threads 50", "--record")
    assert sorted(launch_ids(kt)) == [row["id"] for row in kt.json("ls", "run")]
    assert_replays_whole(kt)


@standin_only
@pytest.mark.parametrize(
    "flags, message",
    [
        ("--on-nan", "needs a run of its own"),
        ("--digest", "needs a run of its own"),
        ("--memory tensors", "saves whole allocations"),
        ("--kill", "cannot tell where the recording ends"),
    ],
)
def test_options_that_do_not_go_with_it(kt, flags, message):
    assert message in kt.refusal("run", "--record", *flags.split(), "--", "true")


def test_a_block_is_recorded_and_read_from_python(kt):
    script = """
        start()
        launch()
        for folder in ("run", "second"):
            with ktrace.record(folder):
                launch(2.0)
                app.on_thread(launch).join()
                launch(3.0)
            launch()
        block("single")
        (recording,) = ktrace.open("run").captures
        result, cut = recording.replay(), recording.launch(3)
        answer(
            recording.is_recording, recording.launch_ids, result.verdict, result.varying,
            cut.is_recording, cut.tensors[0].before[:2].tolist(), cut.tensors[0].after[:2].tolist(),
            refusal(recording.launch, 5), refusal(cut.launch, 3), ids("single"),
        )"""
    ran = kt.execute(*command(kt, script))
    assert ran.stderr == "ktrace: cut launch 3 out of the recording; its memory is from a replay\n"
    result = json.loads(ran.stdout)
    assert result[:7] == [True, [2, 3, 4], "same", [], False, [1, -1], [0, 2]]
    assert "names no launch that was recorded" in result[7] and "no recording" in result[8]
    assert result[9] == [10] and launch_ids(kt, "second") == [6, 7, 8]
    assert_replays_whole(kt, "second")
