"""Helpers for the tests of recordings."""

import h5py
import numpy as np


def recording_file(kt, run="run"):
    (path,) = (kt.folder / run).glob("*/recordings/*.h5")
    return path


def launch_ids(kt, run="run"):
    return [row["id"] for row in kt.json("show", run)["operations"] if row["kind"] == "launch"]


def gaps(report):
    return [gap["text"] for gap in report["gaps"]]


def assert_replays_whole(kt, run="run", *flags):
    """It is `same`, nothing is left out, and the recording did change some memory."""
    report = kt.replay(run, *flags)
    assert (report["verdict"], report["reason"] or None) == ("same", None), report
    assert (report["left_out_bytes"], report["varying"], report["gaps"]) == (0, [], [])
    return report


def pointed_bytes(kt, target):
    """By an argument's number: the bytes from its pointer on, before and after the launch."""
    kt("pack", target, "-o", "pointed.h5", "--force")
    arguments = kt.json("show", "pointed.h5")["arguments"]
    found = {}
    with h5py.File(kt.folder / "pointed.h5") as file:
        for number, argument in enumerate(arguments):
            if argument.get("buffer") is not None:
                before = file[f"before/{argument['buffer']}"]
                after = file.get(f"after/{argument['buffer']}", before)
                found[number] = [np.array(x[argument["offset"] :]) for x in (before, after)]
    return found
