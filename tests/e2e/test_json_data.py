"""Projects whose inputs are JSON."""

import json
import re

import pytest


class Project:
    def __init__(self, kt, *flags):
        kt("generate", "run", "-o", "project", "--data", "json", *flags)
        kt.execute("make", "-j2", "-C", "project")
        self.kt, self.path = kt, kt.folder / "project/inputs.json"
        self.inputs = json.loads(self.path.read_text())

    def run(self, text, status):
        self.path.write_bytes(text if isinstance(text, bytes) else json.dumps(text).encode())
        result = self.kt.execute("project/replay", status=status)
        return result.stdout + result.stderr

    def outputs(self):
        return json.loads(self.path.with_name("outputs.json").read_text())


def test_edits_change_the_output_and_mistakes_name_their_key(kt):
    kt.record("steps", "-k", "scale", "-n", "1")
    project = Project(kt)
    inputs, written = project.inputs, project.path.read_bytes()
    factor, values = inputs["arg1"]["value"], inputs["arg0"]["values"]
    assert not (kt.folder / "project/data/0.before").exists()
    assert project.run(written, 0).startswith("same: ")
    assert project.outputs()["arg0"]["values"] == [factor * value + 1 for value in values]

    saved = json.dumps(dict(reversed(inputs.items())), indent="\t").replace("\n", "\r\n")
    saved = re.sub(r"\b1000\b(?!\.)", "1e3", saved)
    assert "1e3" in saved and project.run(b"\xef\xbb\xbf" + saved.encode(), 0).startswith("same: ")

    rows = [[0.5, *values[1:10]], values[10:]]
    text = project.run(inputs | {"arg0": rows, "arg1": 8}, 1)
    assert 'other values than the application had for "arg1", "arg0"' in text
    assert project.outputs()["arg0"]["values"] == [5] + [8 * value + 1 for value in values[1:]]

    for mistake, message in [
        (inputs | {"arg0": values[1:]}, f'"arg0": it has {len(values) - 1} values, and needs'),
        (inputs | {"arg0": {"type": "f64", "values": values}}, '"arg0": its type is f32'),
        (inputs | {"arg0": [None, *values[1:]]}, '"arg0": element 0: a number of type f32'),
        (inputs | {"arg0": {"shape": [3], "values": values}}, '"arg0": its shape must have'),
        (inputs | {"arg2": 1.5}, '"arg2": 1.5 is not of type i32'),
        (inputs | {"arg2": "many"}, '"arg2": "many" is not of type i32'),
        (inputs | {"arg1": 1e39}, '"arg1": 1e+39 is not of type f32'),
        (inputs | {"gain": 1}, '"gain" is not an input'),
        ({"arg0": values, "arg1": 1}, '"arg2" is missing'),
        (b'{"arg1": 1, "arg1": 2}', '"arg1" is there twice'),
        (b'{\n"arg1": 1,\n}', "line 3 is not JSON"),
        (written.decode().encode("utf-16"), "not UTF-8"),
        (b"[" * 100000, "is not JSON"),
    ]:
        assert message in project.run(mistake, 2)


def test_every_kind_of_argument_survives_the_trip(kt):
    kt.record("values", "-k", "mixed")
    project = Project(kt)
    assert project.run(project.path.read_bytes(), 0).startswith("same")


@pytest.mark.standin_only
def test_a_large_capture_needs_a_view(kt):
    kt.record("large 101", "-n", "2")
    result = kt("generate", "run", "-o", "project", "--data", "json", status=2)
    assert "the limit is 100.0 MiB" in result.stderr and "--as 'arg0=" in result.stderr
    assert not (kt.folder / "project").exists()
    project = Project(kt, "--as", "0=bf16[8,256]")
    assert (project.inputs["arg0"]["shape"], project.inputs["arg0"]["type"]) == ([8, 256], "bf16")
    assert project.run(project.path.read_bytes(), 0).startswith("same")
