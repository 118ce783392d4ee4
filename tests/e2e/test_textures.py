"""Texture and surface objects, and the CUDA arrays under them, are captured and restored."""

import h5py
import numpy as np
import pytest

SAMPLED = "1 129 699001 118 2017\n"
FLAT, VOLUME, CANVAS, LEVELS = 1000 * 700, 9 * 5 * 4, 33 * 9, [32 * 16, 16 * 8, 8 * 4]


def array_contents(kt, phase):
    """Each level of each array, as floats, by their count."""
    buffers = kt.json("show", "run")["buffers"]
    with h5py.File(*kt.captures()) as file:
        return {
            buffer["size"] // 4: file[f"{phase}/{index}"][:].view("f4")
            for index, buffer in enumerate(buffers)
            if buffer["memory"] == "array"
        }


@pytest.mark.parametrize("scenario", ["textures", "textures-reset"])
def test_live_objects_are_captured_and_replay_the_same(kt, scenario):
    assert kt.record_harmlessly(scenario, "-n", "2").stdout.startswith(SAMPLED)
    capture = kt.json("show", "run")
    arrays = [b["size"] // 4 for b in capture["buffers"] if b["memory"] == "array"]
    assert sorted(arrays) == sorted([FLAT, VOLUME, CANVAS, *LEVELS])
    assert len(capture["textures"]) == 7 and capture["gaps"] == []
    assert kt.assert_same()["compared_bytes"] >= 4 * sum(arrays)
    assert kt.assert_same("run", "--move")["moved_buffers"] > 0


def test_arrays_are_saved_as_they_were_before_and_after_the_launch(kt):
    kt.record("textures", "-n", "2")
    before, after = array_contents(kt, "before"), array_contents(kt, "after")
    for contents, launches in ((before, 1), (after, 2)):
        expected = {count: np.arange(count, dtype="f4") for count in contents}
        expected[LEVELS[1]] += 1000
        expected[LEVELS[2]] += 2000
        expected[LEVELS[1]][16:24] += launches
        expected[CANVAS][3 * 33 : 3 * 33 + 8] += launches * np.arange(8)
        assert len(contents) == 6
        assert all((contents[count] == expected[count]).all() for count in contents)
    assert "of a 32x16 mipmapped array" in kt("show", "run").stdout


@pytest.mark.standin_only
def test_a_texture_whose_array_cannot_be_saved_is_named_as_a_gap(kt):
    assert kt.record("textures-compressed", "-n", "2").stdout.startswith(SAMPLED)
    capture = kt.json("show", "run")
    (gap,) = capture["gaps"]
    assert "texture or surface 1 is left out: its array is compressed" in gap["text"]
    assert len(capture["textures"]) == 7
    kt.assert_same()


@pytest.mark.standin_only
def test_an_object_that_cannot_be_made_again_is_named(kt):
    kt.record("textures", "-n", "2")
    message = kt.refusal("replay", "run", status=3, env={"STANDIN_REFUSE": "cuSurfObjectCreate"})
    assert "cannot restore texture or surface 9" in message
