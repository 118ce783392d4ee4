"""Helpers for the tests of graphs."""

import re

import h5py


def first_word(capture, phase):
    with h5py.File(capture) as file:
        return int(file[f"{phase}/0"][:4].view("u4")[0])


def captured_ids(kt):
    return [row["id"] for row in kt.json("ls", "run", "--captured")]


def warned(kt, warnings, app, *flags, **options):
    """Records a run that must give each of these warnings."""
    kt.allow_warnings(*map(re.escape, warnings))
    result = kt.record(app, *flags, **options)
    assert [text for text in warnings if text not in result.stderr] == [], result.stderr
    return result
