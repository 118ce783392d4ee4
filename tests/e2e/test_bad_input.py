"""A bad file gets one line and exit 2, and never yields another result than the good one."""

import os
import random
import zlib

import h5py
import numpy as np
import pytest
from harness import wait_until
from samples import example, replace_dataset, set_field

pytestmark = pytest.mark.standin_only

READERS = {
    "capture": [["show"], ["replay"]] + [[c, "-o", "out"] for c in ("export", "pack", "generate")],
    "trace": [["ls"], ["export", "-o", "out"]],
}
TABLES = {"capture": "buffers", "trace": "launches"}


def sample(kt, kind):
    if kind == "capture":
        return example(kt)
    kt.record("steps")
    return next(kt.folder.glob("run/*/trace.h5"))


def assert_refused(kt, kind, path, words):
    for command in READERS[kind]:
        line = kt.refusal(*command, path)
        assert words in line and path.name in line, command
        assert not list(kt.folder.glob("out*")), command


def empty(path, table):
    path.write_bytes(b"")
    return "not an HDF5 file"


def text(path, table):
    path.write_text("launch 1\n" * 1000)
    return "not an HDF5 file"


def fifo(path, table):
    path.unlink()
    os.mkfifo(path)
    return "not a regular file"


def missing(path, table):
    path.unlink()
    return "No such file"


def truncated(path, table):
    os.truncate(path, path.stat().st_size - 1)
    return "truncated"


def foreign(path, table):
    with h5py.File(path, "w") as file:
        file["weights"] = [1, 2, 3]
    return "not a ktrace"


def newer(path, table):
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 4
    return "upgrade ktrace"


def corrupt(path, table):
    with h5py.File(path, "r+") as file:
        mask, chunk = file[table].id.read_direct_chunk((0,))
        file[table].id.write_direct_chunk((0,), chunk[:-9] + bytes(9), mask)
    return "damaged"


def shorter_than_its_checksum(path, table):
    with h5py.File(path, "r+") as file:
        file[table].id.write_direct_chunk((0,), b"x")
    return "damaged"


def inflates_to_too_little(path, table):
    with h5py.File(path) as file:
        dtype = file[table].dtype
    replace_dataset(path, table, shape=(9000,), chunks=(9000,), dtype=dtype, compression="gzip")
    with h5py.File(path, "r+") as file:
        file[table].id.write_direct_chunk((0,), zlib.compress(random.Random(1).randbytes(2000)))
    return "damaged"


def external_link(path, table):
    with h5py.File(path, "r+") as file:
        del file[table]
        file[table] = h5py.ExternalLink("other.h5", table)
    return "external or soft link"


def soft_link(path, table):
    with h5py.File(path, "r+") as file:
        file.move(table, "moved")
        file[table] = h5py.SoftLink("/moved")
    return "external or soft link"


def external_storage(path, table):
    replace_dataset(path, "arguments", shape=(8,), dtype="u1", external=[("other.bin", 0, 8)])
    return "external storage"


def virtual(path, table):
    layout = h5py.VirtualLayout((8,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "bytes", (8,))
    with h5py.File(path, "r+") as file:
        del file["arguments"]
        file.create_virtual_dataset("arguments", layout)
    return "external storage"


def huge(path, table):
    with h5py.File(path) as file:
        dtype = file[table].dtype
    replace_dataset(path, table, shape=(2**50,), dtype=dtype, chunks=(16,))
    return "claims more rows"


def unwritten(path, table):
    replace_dataset(path, "arguments", shape=(500,), dtype="u1", chunks=(16,))
    return "claims more rows"


def other_type(path, table):
    replace_dataset(path, table, data=np.zeros(3, [("id", "u8")]))
    return "damaged"


DAMAGE = [empty, text, fifo, missing, truncated, foreign, newer, corrupt, shorter_than_its_checksum]
DAMAGE += [external_link, soft_link, external_storage, virtual, huge, unwritten, other_type]
DAMAGE += [inflates_to_too_little]


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_every_reader_refuses_a_bad_file(kt, kind, damage):
    path = sample(kt, kind)
    assert_refused(kt, kind, path, damage(path, TABLES[kind]))


@pytest.mark.parametrize(
    "kind, table, field, value",
    [
        ("capture", "buffers", "size", 2**56),
        ("capture", "buffers", "before", 2**40),
        ("capture", "buffers", "name", 99),
        ("capture", "buffers", "memory", 99),
        ("capture", "parameters", "offset", 2**32 - 1),
        ("capture", "digests", "low", 1),
        ("trace", "launches", "kernel", 99),
        ("trace", "launches", "argument_offset", 2**64 - 1),
        ("trace", "launches", "argument_size", 2**31),
        ("trace", "kernels", "first_parameter", 2**32 - 1),
    ],
)
def test_every_reader_refuses_a_value_out_of_range(kt, kind, table, field, value):
    path = sample(kt, kind)
    set_field(path, table, field, value)
    assert_refused(kt, kind, path, "damaged")


@pytest.mark.parametrize("dataset", ["cubin", "before/0", "before/1", "after/1"])
def test_altered_data_is_caught_by_its_digest(kt, dataset):
    path = example(kt)
    with h5py.File(path, "r+") as file:
        file[dataset][100] ^= 1
    assert_refused(kt, "capture", path, "digest")


@pytest.mark.parametrize(
    "mask, chunk", [(0, zlib.compress(b"short")), (1, b"short")], ids=["deflated", "raw"]
)
def test_a_short_chunk_of_memory_is_refused(kt, mask, chunk):
    kt("pack", example(kt), "-o", "packed.h5")
    with h5py.File(kt.folder / "packed.h5", "r+") as file:
        file["before/0"].id.write_direct_chunk((0,), chunk, mask)
    assert_refused(kt, "capture", kt.folder / "packed.h5", "damaged")


def test_a_trace_is_no_capture_and_a_capture_no_trace(kt):
    trace = sample(kt, "trace")
    assert_refused(kt, "capture", trace.rename(kt.folder / "t.h5"), "not a capture file")
    assert_refused(kt, "trace", example(kt).rename(trace), "not a trace file")


def test_a_folder_without_a_trace_is_no_run(kt):
    (kt.folder / "nothing").mkdir()
    for kind in READERS:
        assert_refused(kt, kind, kt.folder / "nothing", "not a run")


def assert_flips_never_mislead(kt, path, *command):
    # HDF5 leaks memory of its own when it finds its metadata damaged.
    kt.env["ASAN_OPTIONS"] += f":detect_leaks={int(path.suffix != '.h5')}"
    original, expected = path.read_bytes(), kt(*command).stdout
    # Zeros are mostly space that nothing reads.
    places = [at for at, byte in enumerate(original) if byte]
    generator, refused = random.Random(1), 0
    for at in generator.sample(places, 50):
        altered = bytearray(original)
        altered[at] ^= 1 << generator.randrange(8)
        path.write_bytes(altered)
        result = kt(*command, status=None)
        if result.returncode == 0:
            assert result.stdout == expected, at
        else:
            assert result.returncode == 2, (at, result.stderr)
            assert result.stderr.startswith("ktrace: ") and result.stderr.count("\n") == 1, at
            refused += 1
    assert refused


def test_flipped_bits_in_a_capture_never_mislead(kt):
    kt.record("values", "-k", "copy_wide")
    kt("pack", "run", "-o", "packed.h5")
    assert_flips_never_mislead(kt, kt.folder / "packed.h5", "export", "packed.h5")


def test_flipped_bits_in_a_trace_never_mislead(kt):
    assert_flips_never_mislead(kt, sample(kt, "trace"), "export", "run")


def test_flipped_bits_in_a_journal_never_mislead(kt):
    with kt.start(*kt.command("converse"), env=kt.injected(out="run")) as application:
        application.stdout.readline()
        wait_until(lambda: kt.json("ls", "run"))
        kt.kill_both(kt.recorder(), application)
    assert_flips_never_mislead(kt, next(kt.folder.glob("run/*/journal")), "export", "run")
