"""A large replay checks memory that the application's launch left alone by its digests."""

import h5py
import numpy as np
import pytest

MIB = 1 << 20


@pytest.mark.parametrize(
    ("size", "place"), [(25, 4 * MIB - 2000), (65, 0), (65, 4 * MIB - 2000), (65, 65 * MIB - 4000)]
)
def test_a_write_to_memory_that_should_not_change_is_found(kt, size, place):
    """The launch turns 1,000 zeros in the middle into 1.0, which has two bytes that are not 0."""
    kt.record(f"arena {size}", "--launch", "1")
    middle = size * MIB // 2
    with h5py.File(kt.captures()[0], "r+") as capture:
        pointer = capture["arguments"][:8].view("i8")
        capture["arguments"][:8] = np.array(pointer + place - middle).view("u1")
    (difference,) = kt.replay()["differences"]
    assert (difference["offset"], difference["bytes"]) == (min(place, middle) + 2, 4000)


@pytest.mark.standin_only
def test_a_gpu_with_no_room_for_the_check_still_gives_a_verdict(kt):
    kt.record("arena 65", "--launch", "1")
    assert kt.replay(env={"STANDIN_NO_ROOM_FOR": "ktrace_sift"})["verdict"] == "same"
