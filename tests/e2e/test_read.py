"""show, export, pack and generate."""

import fcntl
import os
import pty
import re
import select
import termios
import time
import unicodedata

import h5py
import numpy as np
import pytest
from samples import EXAMPLE, example, replace_dataset, strict_json

pytestmark = pytest.mark.standin_only

MIXED = [-3, 300, str(-(2**53) - 1), str(2**64 - 1), 0.1, "NaN", 1]
HOSTILE = (
    b'a"b\n#error c\\\n*/ ??/\r\x1b[2J %s%n @GRID@ \xff\xc0\xaf\xed\xa0\x80 \xc2\x9b \xc3\xa9\\'
)


def test_show_types_arguments_from_the_name(kt):
    kt.record("values", "-k", "mixed")
    arguments = kt.json("show", "run")["arguments"]
    assert [argument["value"] for argument in arguments[:7]] == MIXED
    assert arguments[7]["type"] == "pair"
    assert arguments[7]["pointers"] == [{"at": 8, "buffer": 0, "offset": 0}]
    text = kt("show", "run").stdout
    for index, (argument, value) in enumerate(zip(arguments, MIXED)):
        assert re.search(rf"^ +{index}  {argument['type']} +{value}$", text, re.M)
    assert "at byte 8: buffer 0 + 0" in text


def test_show_gives_a_pointer_as_buffer_and_offset_and_says_what_changed(kt):
    kt.record("arena 2", "-n", "1")
    shown = kt.json("show", "run")
    assert (shown["arguments"][0]["buffer"], shown["arguments"][0]["offset"]) == (0, 2**20)
    assert shown["changed_bytes"] == shown["buffers"][0]["changed_bytes"] == 2000
    assert "before" not in shown["buffers"][0]
    text = kt("show", "run").stdout
    assert "buffer 0 + 1048576" in text and "f32[262144]: 0.0 -> 1.0" in text
    assert "2000 bytes changed, from offset 1048578 to 1052575" in text


def test_export_keeps_wide_integers_and_special_floats(kt):
    kt.record("values", "-k", "copy_wide")
    (process,) = strict_json(kt("export", "run").stdout)["processes"]
    assert [argument["value"] for argument in process["launches"][0]["arguments"][:7]] == MIXED
    assert [event["kind"] for event in process["events"]].count("alloc") == 5
    kt("export", "run:2", "--format", "json", "-o", "out.json")
    capture = strict_json((kt.folder / "out.json").read_text())
    _, wide, _, floats = (capture["buffers"][a["buffer"]] for a in capture["arguments"])
    assert wide["before"] == ["0"] * 4
    assert wide["after"] == [str(n) for n in (-(2**63), 2**63 - 1, 2**53 + 1, -1)]
    assert repr(floats["after"]) == "['NaN', '-Infinity', -0.0, 0.1]"
    assert (kt.folder / "out.json").stat().st_mode & 0o077 == 0


def test_export_does_not_overwrite_a_capture(kt):
    path = example(kt)
    assert "not overwritten" in kt.refusal("export", path, "-o", path)
    assert path.read_bytes() == EXAMPLE.read_bytes()


def blobs(path):
    with h5py.File(path) as file:
        names = ["cubin"] + [f"{group}/{n}" for group in ("before", "after") for n in file[group]]
        return {name: file[name][:].tobytes() for name in names}


@pytest.mark.parametrize("scenario", ["values", "steps", "arena 2", "large 1"])
def test_plain_h5py_reads_a_packed_capture_and_it_replays(kt, scenario):
    kt.record(scenario, "-n", "2")
    (original,) = kt.captures()
    kt("pack", "run", "-o", "packed.h5")
    packed = kt.folder / "packed.h5"
    assert blobs(packed) == blobs(original)
    with h5py.File(packed) as file:
        assert file["after/0"].compression == "gzip"
        assert file["cubin"].id.get_storage_size() < file["cubin"].size / 2
    assert packed.stat().st_mode & 0o077 == 0
    kt.assert_same(packed)


def test_memory_that_another_program_stored_anew_is_still_read(kt):
    path = example(kt)
    data = np.frombuffer(blobs(path)["before/1"], "u1")
    replace_dataset(path, "before/1", data=data, chunks=(100,), shuffle=True, compression="gzip")
    assert kt("export", path).stdout == kt("export", EXAMPLE).stdout


def test_pack_overwrites_only_when_forced(kt):
    path = example(kt)
    assert "--force" in kt.refusal("pack", EXAMPLE, "-o", path)
    assert path.read_bytes() == EXAMPLE.read_bytes()
    kt("pack", path, "-o", path, "--force")
    assert blobs(path) == blobs(EXAMPLE)


def test_a_project_passes_arguments_bit_for_bit(kt):
    kt.record("values", "-k", "mixed")
    assert kt.generated().startswith("same")


def test_generate_leaves_a_folder_with_files_alone(kt):
    example(kt)
    assert "--force" in kt.refusal("generate", EXAMPLE, "-o", ".")
    assert os.listdir(kt.folder) == ["capture.h5"]


@pytest.fixture
def hostile(kt):
    """A capture whose kernel, parameter type, variables and device have hostile names."""
    kt.record("variables", "-n", "1")
    (path,) = kt.captures()
    with h5py.File(path, "r+") as file:
        count = len(file["names"])
        file.attrs.create("device", HOSTILE, dtype=h5py.string_dtype("utf-8", len(HOSTILE)))
    word = b"%d%s" % (len(HOSTILE), HOSTILE)
    names = [b"_Z" + word + b"P" + word + b"Pi"] + [HOSTILE] * (count - 1)
    replace_dataset(path, "names", data=np.array(names))
    return path


def test_hostile_names_stay_text_in_a_project(kt, hostile):
    kt("generate", hostile, "-o", "project")
    source = b"".join(
        (kt.folder / "project" / name).read_bytes() for name in ("replay.cu", "capture.h")
    )
    assert re.fullmatch(rb"[ -~\n]*", source)
    assert not re.search(rb"^#error|\\$|\?\?", source, re.M)
    literal = re.search(rb'launch.kernel = "([^"]*)";', source)[1]
    assert HOSTILE in literal.decode("unicode_escape").encode("latin-1")


def test_hostile_names_stay_text_in_json(kt, hostile):
    for command in (["show", "--json"], ["export"]):
        capture = strict_json(kt(*command, hostile, errors="strict").stdout)
        names = [buffer["name"] for buffer in capture["buffers"] if buffer["name"]]
        assert names and capture["device"].endswith("é\\")
        for text in [capture["kernel"], capture["device"], *names]:
            assert text.startswith('a"b\n#error c\\\n')


def test_hostile_names_cannot_steer_a_terminal(kt, hostile):
    text = kt("show", hostile, "--all", errors="surrogateescape").stdout
    text += kt.refusal("show", os.fsdecode(HOSTILE), errors="surrogateescape")
    assert "#error" in text and "\n#error" not in text
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cs")} == {"\n"}


def test_the_shipped_capture_is_read_without_a_driver(kt):
    del kt.env["LD_LIBRARY_PATH"]
    assert kt.json("show", EXAMPLE)["changed_bytes"] > 0
    assert strict_json(kt("export", EXAMPLE).stdout)["kernel"] == "blur"
    kt("generate", EXAMPLE, "-o", "project")
    assert (kt.folder / "project/kernel.cubin").read_bytes() == blobs(EXAMPLE)["cubin"]


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="there is a GPU")
def test_replay_and_doctor_say_that_there_is_no_driver(kt):
    del kt.env["LD_LIBRARY_PATH"]
    assert "no GPU here" in kt.refusal("replay", EXAMPLE, status=3)
    assert re.search("^MISSING +GPU", kt("doctor", status=3).stdout, re.M)


def export_slowly(kt, **options):
    """Holds the export at a full pipe until progress is due, however fast the machine is."""
    with kt.start(kt.program, "export", "run:1", **options) as process:
        assert process.stdout.read(1) == "{"
        time.sleep(0.35)
        assert process.stdout.read().endswith("}\n") and process.wait() == 0
        return process.stderr and process.stderr.read()


def test_progress_shows_on_a_terminal_and_not_on_a_pipe(kt):
    kt.record("arena 1", "-n", "1")
    assert export_slowly(kt) == ""
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        export_slowly(
            kt,
            stderr=terminal,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0),
        )
        shown = b""
        while not shown.endswith(b"%)\r\x1b[K") and select.select([screen], [], [], 10)[0]:
            shown += screen.read(4096)
    kt.note_warnings(shown.decode())
    assert b"ktrace: reading: " in shown and shown.endswith(b"\r\x1b[K")
