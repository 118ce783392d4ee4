"""What `show`, `pack --shrink` and `history` make of a launch's reads and writes."""

import h5py
import pytest

MISSING = {"KTRACE_SANITIZER": "nowhere.so"}


def memory(path, side):
    with h5py.File(path) as file:
        return [file[side][str(i)][:].tobytes() for i in range(2)]


def test_show_counts_the_bytes_that_were_read_and_written(kt):
    kt.record("rewrite", "--launch", "2")
    shown = kt.json("show", "run", "--accesses")
    assert shown["changed_bytes"] == 0
    assert shown["accesses"]["buffers"][:2] == [
        {"size": 120, "read": 40, "written": 0, "bounded": False},
        {"size": 120, "read": 0, "written": 40, "bounded": False},
    ]
    text = kt("show", "run", "--accesses").stdout
    assert "buffer 0  read (40 of 120 bytes)\n  buffer 1  written (40 of 120 bytes)" in text
    assert "accesses" not in kt.json("show", "run")
    assert "nowhere.so" in kt("show", "run", "--accesses", env=MISSING, status=3).stderr


def test_show_follows_a_launch_of_a_recording_but_not_the_whole(kt):
    kt.record("rewrite", "--record")
    assert kt.json("show", "run:2", "--accesses")["accesses"]["buffers"][0]["read"] == 40
    assert "--accesses is" in kt("show", "run", "--accesses", status=2).stderr


def test_a_shrunk_capture_holds_no_byte_that_its_launch_did_not_use(kt):
    kt.record("rewrite", "--launch", "2")
    kt("pack", "run", "-o", "whole.h5")
    kt("pack", "run", "-o", "small.h5", "--shrink")
    x, y = memory(kt.folder / "whole.h5", "after")
    poison = b"\xff" * 120
    assert memory(kt.folder / "small.h5", "before") == [x[:40] + poison[40:], poison]
    assert memory(kt.folder / "small.h5", "after") == [x[:40] + poison[40:], y[:40] + poison[40:]]
    assert kt.assert_same("small.h5")["changed_bytes"] > 0
    assert "it is shrunk" in kt("show", "small.h5").stdout
    assert [kt.json("show", name)["is_masked"] for name in ("whole.h5", "small.h5")] == [0, 1]


def test_without_the_sanitizer_shrinking_keeps_chunks_and_says_so(kt):
    kt.allow_warnings("keeps whole chunks")
    kt.record("window 8", "-k", "blur")
    said = kt("pack", "run", "-o", "small.h5", "--shrink", env=MISSING).stderr
    assert "which may hold other data: KTRACE_SANITIZER: there is no file" in said
    buffer = kt.json("show", "small.h5")["buffers"][0]
    assert buffer["size"] - buffer["dropped_bytes"] == 5 << 18
    assert kt.assert_same("small.h5")["changed_bytes"] == kt.json("show", "run")["changed_bytes"]


def test_history_sees_a_write_of_the_same_value_with_its_thread(kt):
    kt.record("rewrite", "--record")
    history = kt.json("history", "run:2", "arg1[7]")
    again, first = history["writes"][:2]
    assert history["follows_accesses"] and again["before"] == again["after"] == first["after"]
    for write, launch in (again, 2), (first, 1):
        assert (write["launch"]["id"], write["block"], write["thread"]) == (
            launch,
            [0] * 3,
            [7, 0, 0],
        )
    assert "by thread (7, 0, 0) of block (0, 0, 0)" in kt("history", "run:2", "arg1[7]").stdout
    assert not [w for w in kt.json("history", "run:2", "arg1[10]")["writes"] if w["launch"]]


def test_history_sees_a_write_of_any_byte_of_the_element(kt):
    kt.record("last-byte", "--record")
    (write,) = kt.json("history", "run:2", "arg0[0]")["writes"]
    assert (write["before"], write["after"], write["thread"]) == (0, 0, [0, 0, 0])


@pytest.mark.parametrize("flags, env", [(["--changes"], {}), ([], MISSING)])
def test_history_without_the_sanitizer_lists_changes(kt, flags, env):
    kt.record("rewrite", "--record")
    history = kt.json("history", "run:2", "arg1[7]", *flags, env=env)
    launches = [(w["launch"]["id"], w["thread"]) for w in history["writes"] if w["launch"]]
    assert (launches, history["follows_accesses"]) == ([(1, None)], False)
    text = kt("history", "run:2", "arg1[7]", *flags, env=env).stdout
    assert ("writes that changed nothing, are left out" in text) == bool(env)
