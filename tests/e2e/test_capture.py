"""Selecting launches, what a capture holds, and replaying it."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest


def test_nth_launch_of_an_in_place_kernel_replays_and_opens_in_h5py(kt):
    kt.record_harmlessly("steps", "-k", "scale", "-n", "3")
    (path,) = kt.captures()
    with h5py.File(path) as capture:
        assert (capture.attrs["id"], capture.attrs["nth"]) == (7, 3)
        assert capture["cubin"][:4].tobytes() == b"\x7fELF"
        before, after = (capture[name][:].view("f4") for name in ("before/0", "after/0"))
    assert (before == 4 * np.arange(1000) + 3).all() and (after == 2 * before + 1).all()
    changed = (before.view("u1") != after.view("u1")).sum()
    assert kt.assert_same()["changed_bytes"] == changed
    assert kt("replay", path).stdout.startswith("same: ")
    assert kt.generated().startswith("same: ")


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "flags, ids",
    [
        ("-k scale", [1]),
        ("-k blur", [2, 3]),
        ("-k img::blur<int,2> -n 2,4-5", [6, 12, 15]),
        ("-k _Z5scalePffi -n all", [1, 4, 7, 10, 13]),
        ("-k regex:^(scale|img::blur<float) -n 2", [4, 5]),
        ("-n 8", [8]),
        ("--launch 2-7 -k scale", [4, 7]),
        ("--launch 1-6 -k blur -n 2-3", [5, 6]),
        ("-k blur -n all --count 3", [2, 3, 5]),
    ],
)
def test_selectors_intersect_and_never_renumber(kt, flags, ids):
    kt.record("steps", *flags.split())
    assert [row["id"] for row in kt.json("ls", "run") if row["capture"]] == ids


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "kernel, nth, message",
    [
        ("Scael", "1", "no kernel matched 'Scael'; the nearest: scale, blur"),
        ("blur<double>", "1", "img::blur<"),
        ("scale", "6", "'scale' was launched 5 times"),
    ],
)
def test_a_selection_that_matches_nothing_says_so(kt, kernel, nth, message):
    kt.allow_warnings(f"nothing was captured: .*{re.escape(message)}")
    assert message in kt.record("steps", "-k", kernel, "-n", nth).stderr
    bare = kt.execute(kt.scenario, "steps", env=kt.injected(kernel=kernel, nth=nth))
    assert message in bare.stderr


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "flags, message",
    [
        ("--launch 3,99", "part of the selection never came: the process made 15 launches"),
        ("-k blur -n 3,99", "each kernel matching 'blur' was launched at most 5 times"),
        ("-k scale --launch 2", "no launch that --launch names fits the other selectors"),
    ],
)
def test_a_selection_that_is_not_met_in_full_says_why(kt, flags, message):
    kt.allow_warnings(re.escape(message))
    assert message in kt.record("steps", *flags.split()).stderr
    assert "the nearest: scale" in kt("ls", "run", "-k", "scael").stderr


@pytest.mark.parametrize(
    "flags, launches", [("-k scale -n 2,3", 7), ("-k blur -n 2", 6), ("-k blur -n all -c 1", 2)]
)
def test_kill_ends_the_application_after_the_last_capture(kt, flags, launches):
    assert "checksum" not in kt.record("steps", "--kill", *flags.split()).stdout
    process = kt.process()
    assert (process["ending"], len(process["launches"])) == ("stopped", launches)
    kt.assert_same(f"run:{launches}")


def test_every_way_of_launching_is_captured(kt):
    kt.record_harmlessly("ways", "-n", "all")
    assert [kt.assert_same(path)["changed_bytes"] for path in kt.captures()] == [1] * 6


def allocations(kt, capture):
    """Apart from variables, and allocations that merely end where another begins."""
    buffers = kt.json("show", capture)["buffers"]
    return [b for b in buffers if b["memory"] != "variable" and b["reason"] != "argument_end"]


def test_only_reachable_memory_is_saved_unless_all_is_asked_for(kt):
    kt.record("steps", "--launch", "2")
    assert [(b["reason"], b["from"]) for b in allocations(kt, "run")] == [
        ("argument", 0), ("argument", 1),
    ]  # fmt: skip
    kt.record("steps", "--launch", "2", "--memory", "all", out="all")
    assert sorted(b["size"] for b in kt.json("show", "all")["buffers"])[-4:] == [4000] * 3 + [12000]
    kt.assert_same("all")


def test_pitched_pool_vmm_pinned_and_registered_memory_replay(kt):
    kt.record_harmlessly("kinds", "-n", "all")
    found = [[(b["memory"], b["size"]) for b in allocations(kt, c)] for c in kt.captures()]
    assert found == [
        [("pitched", 3584)],
        [("pool", 4000)],
        [("vmm", 4 << 20), ("vmm", 2 << 20)],
        [("pinned", 4000)],
        [("registered", 4000)],
    ]
    for path in kt.captures():
        assert kt.assert_same(path)["moved_buffers"] == 0 or not kt.on_gpu


@pytest.mark.standin_only
def test_managed_memory_replays(kt):
    kt.record_harmlessly("managed", "-n", "1")
    assert allocations(kt, "run")[0]["memory"] == "managed"
    kt.assert_same()


def test_pointer_chains_are_followed_from_arguments_and_variables(kt):
    kt.record_harmlessly("chain 300", "-n", "all")
    for path in kt.captures():
        assert len(allocations(kt, path)) >= 300
        kt.assert_same(path)
        assert kt.assert_same(path, "--move")["patched_pointers"] == 301
    assert kt.generated("run:2").startswith("same: ")


def test_each_capture_finds_the_pointers_anywhere_in_a_chunk_and_to_newer_memory(kt):
    kt.record_harmlessly("scattered 50", "-n", "all")
    for path, count in zip(kt.captures(), (50, 50, 100), strict=True):
        with h5py.File(path) as capture:
            buffers = capture["buffers"][:]
        pointed_to = buffers[(buffers["size"] == 8) & (buffers["from_offset"] > 0)]
        places = [(512 << 10) - 8 - 5000 * i for i in range(count)]
        assert sorted(pointed_to["from_offset"], reverse=True) == places
        kt.assert_same(path)


def test_pointers_into_module_variables_are_translated(kt):
    kt.record_harmlessly("variables", "-n", "all")
    for path in kt.captures():
        kt.assert_same(path)
    assert kt.generated("run:1").startswith("same: ")


def test_a_pointer_just_past_the_end_reaches_its_allocation(kt):
    kt.record_harmlessly("end", "-n", "1")
    assert "argument_end" in [b["reason"] for b in kt.json("show", "run")["buffers"]]
    kt.assert_same()


def test_contexts_resets_and_reloaded_modules(kt):
    kt.record_harmlessly(f"contexts {0 if kt.on_gpu else 1}", "-n", "all")
    assert [allocations(kt, path)[0]["size"] for path in kt.captures()] == [4000, 2000, 1000]
    assert [row["device"] for row in kt.json("ls", "run")] == [0, 0, 0 if kt.on_gpu else 1]
    for path in kt.captures():
        kt.assert_same(path)


def test_a_capture_larger_than_the_pool_streams_through_it(kt):
    kt.record_harmlessly("large 5", "-n", "2,3", "--pool", "1 MiB")
    second, third = kt.captures()
    with h5py.File(second) as earlier, h5py.File(third) as later:
        assert earlier["after/0"].shape == ((5 << 20) + 29,)
        assert (earlier["after/0"][:] == later["before/0"][:]).all()
    assert kt.assert_same(third)["changed_bytes"] > 4 << 20
    assert not list(kt.folder.glob("run/*/chunks"))


def test_digests_are_xxh3_of_the_padded_chunk(kt):
    xxhash = pytest.importorskip("xxhash")
    kt.record("large 1", "-n", "2")
    with h5py.File(kt.captures()[0]) as capture:
        data, first = capture["before/0"][:].tobytes(), int(capture["buffers"][0]["before"])
        for i in range(5):
            chunk = data[i << 18 : (i + 1) << 18]
            low, high = capture["digests"][first + i]
            expected = xxhash.xxh3_128_intdigest(chunk + bytes(-len(chunk) % 1024))
            assert int(high) << 64 | int(low) == expected


@pytest.mark.costly
def test_a_large_capture_stays_a_manifest_until_it_is_packed(kt):
    kt.record("large 520", "-n", "2")
    (path,) = kt.captures()
    assert path.stat().st_size < 1 << 20
    chunks = sorted(kt.folder.glob("run/*/chunks/*.h5"), key=lambda p: p.stat().st_size)
    with h5py.File(path) as manifest:
        assert "before" not in manifest
        row = manifest["chunks"][-1]
    with h5py.File(chunks[0].parent / f"{row['file']}.h5") as store:
        assert row in store["index"][:] and store["data"][row["offset"] :][: row["size"]].any()
    kt.assert_same()
    kt("pack", "run", "-o", "packed.h5")
    with chunks[-1].open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damage")
    message = kt.refusal("replay", "run")
    assert chunks[-1].name in message and "does not match its digest" in message
    chunks[-1].unlink()
    assert f"{chunks[-1].name}': No such file" in kt.refusal("show", "run")
    shutil.rmtree(kt.folder / "run")
    kt.assert_same("packed.h5")
    (kt.folder / "packed.h5").unlink()


def test_zeros_cost_nothing(kt):
    kt.record("arena 256", "-n", "2")
    assert kt.captures()[0].stat().st_size < 1 << 20
    with h5py.File(kt.captures()[0]) as capture:
        assert np.count_nonzero(capture["after/0"][:].view("f4")) == 1000
    kt.assert_same()


def test_a_hundred_captures_allocate_nothing(kt):
    result = kt.record("allocations 100", "-n", "2-101")
    counts = dict(line.split(": ") for line in result.stdout.splitlines()[:4])
    assert counts.pop("during the launches") == "0"
    assert all(int(count) > 0 for count in counts.values()), "the counter must see all three"
    assert len(kt.captures()) == 100
    kt.assert_same("run:101")


def test_a_kernel_that_reads_the_clock_is_not_same(kt):
    kt.record("clock", "-n", "all")
    report = kt.replay("run:1")
    assert report["verdict"] == "unchecked" and "varies by itself" in report["reason"]
    assert kt.generated("run:1", status=3).startswith("unchecked: ")
    assert "changed nothing" in kt("replay", "run:2").stdout


def test_a_difference_names_buffer_offset_count_and_both_values(kt):
    kt.record("steps", "--launch", "1")
    with h5py.File(kt.captures()[0], "r+") as capture:
        capture["arguments"][12:16] = np.array([998], "i4").view("u1")
    report = kt.replay()
    assert report["verdict"] == "differs"
    assert report["differences"] == [
        {"buffer": 0, "offset": 3993, "bytes": 4, "type": "f32", "expected": 1997.0, "got": 998.0}
        | {"tensor": None, "index": None, "place": None}
    ]
    line = (
        "buffer 0: 4 bytes differ, first at offset 3993 (f32 element 998): "
        "the application wrote 1997.0, the replay 998.0"
    )
    assert line in kt("replay", "run", status=1).stdout
    assert line in kt.generated(status=1)
    assert kt.replay("run", "--move")["verdict"] == "unchecked"


@pytest.mark.standin_only
def test_replay_announces_that_it_moves_when_addresses_are_taken(kt):
    kt.record("chain 3", "-n", "1")
    result = kt("replay", "run", "--json", env={"STANDIN_NO_ADDRESSES": 1})
    assert result.stderr.count("moving, as with --move") == 1
    assert json.loads(result.stdout)["moved_buffers"] == 4


def test_a_refused_launch_is_a_row_and_a_capture(kt):
    kt.record_harmlessly("refused", "-n", "all")
    assert [row["status"] for row in kt.json("ls", "run")] == [1, 0]
    assert kt.json("show", "run:1")["outcome"] == "rejected"
    assert kt.replay("run:1")["reason"] == "CUDA_ERROR_INVALID_VALUE, as in the application"
    kt.assert_same("run:2")
