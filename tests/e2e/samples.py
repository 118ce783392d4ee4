"""Files for the tests of reading, and ways to alter them."""

import json
import shutil

import h5py
from harness import TESTS

EXAMPLE = TESTS.parent / "docs/example/blur.h5"


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def example(kt):
    """A copy of the shipped capture, to alter."""
    return shutil.copyfile(EXAMPLE, kt.folder / "capture.h5")


def replace_dataset(path, name, **description):
    with h5py.File(path, "r+") as file:
        del file[name]
        file.create_dataset(name, **description)


def set_field(path, table, field, value):
    with h5py.File(path, "r+") as file:
        rows = file[table][:]
        rows[field][0] = value
        file[table][:] = rows
