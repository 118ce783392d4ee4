"""<ktrace/reader.h> tells a user's program what the commands tell, and prints nothing itself."""

import fcntl
import shutil

import h5py
import pytest
from harness import TESTS
from linking import build_with_pkg_config, check_library

pytestmark = pytest.mark.standin_only

FIXTURES = TESTS / "fixtures"
CHUNK = 256 * 1024


@pytest.fixture
def client(kt):
    program = build_with_pkg_config(kt, kt.build)

    def run(*arguments, **options):
        result = kt.execute(program, *arguments, **options)
        assert result.stderr == ""
        return [line.split("\t") for line in result.stdout.splitlines()]

    run.program = program
    return run


def rows(lines, kind):
    return [line[1:] for line in lines if line[0] == kind]


def texts(*values):
    return ["-" if value is None else str(value) for value in values]


def lines_of_show(shown):
    """What the client must print for a capture, given `show --json`."""
    shape = shown["grid"][0], shown["block"][0]
    yield texts("operation", shown["id"], shown["mangled"], *shape, shown["error"])
    for a in shown["arguments"]:
        yield texts("argument", a["type"], a["bytes"], a.get("buffer", -1), a.get("offset", 0))
    for b in shown["buffers"]:
        changed = int(bool(b["changed_bytes"]))
        yield texts(
            "buffer", b["size"], b["memory"], b["name"], b["type"], changed, b["dropped_bytes"]
        )
    for gap in shown["gaps"]:
        yield texts("gap", gap["kind"], gap["text"])


def test_find_package_and_pkg_config_work_in_the_build_tree(kt):
    check_library(kt, kt.build)


def test_the_header_is_valid_cxx_and_the_version_is_the_command_s(kt):
    program = build_with_pkg_config(kt, kt.build, compiler=("c++", "-std=c++11", "-x", "c++"))
    lines = kt.execute(program, "list", FIXTURES / "v2/suite.h5").stdout.splitlines()
    assert lines[0] == "version\t" + kt("--version").stdout.split()[1]


def test_it_exports_exactly_what_its_headers_declare(kt):
    library = kt.build / "lib/libktrace-api.so.1"
    symbols = kt.execute("nm", "--dynamic", "--defined-only", "-j", library).stdout.split()
    headers = "".join(path.read_text() for path in kt.build.glob("include/ktrace/re*.h"))
    assert "ktrace_capture_open" in symbols
    assert [s for s in symbols if not s.startswith("ktrace_") or f"{s}(" not in headers] == []
    dynamic = kt.execute("readelf", "--dynamic", library).stdout
    assert "[libktrace-api.so.1]" in dynamic and "TEXTREL" not in dynamic


def test_a_run_s_launches_and_captures_are_those_of_ls(kt, client):
    kt.record("steps", "-k", "scale", "-n", "2,4")
    lines, listed, process = client("list", "run"), kt.json("ls", "run"), kt.process()
    captured = [row["id"] for row in listed if row["capture"]]
    assert rows(lines, "process") == [texts(process["process"], 1, 1, process["pid"])]
    assert rows(lines, "launch") == [
        texts(r["id"], r["kernel"], r["nth"], r["grid"][0], r["block"][0])
        + texts(captured.index(r["id"]) if r["capture"] else -1)
        for r in listed
    ]
    assert len(captured) == 2
    assert rows(lines, "capture") == [texts(0, id, f"run:{id}") for id in captured]
    assert rows(client("list", f"run:{captured[1]}"), "capture") == rows(lines, "capture")[1:]


def test_a_run_without_captures_still_lists_its_launches(kt, client):
    kt.record("steps")
    lines = client("list", "run")
    assert len(rows(lines, "launch")) == 15 and rows(lines, "capture") == []


@pytest.mark.parametrize(
    "name", ["v1/finished", "v1/killed", "v1/textures.h5", "v2/shrunk.h5", "v2/suite.h5"]
)
def test_stored_captures_are_described_as_show_describes_them(kt, client, name):
    lines = client("list", FIXTURES / name)
    expected = []
    for process, launch, target in rows(lines, "capture"):
        shown = kt.json("show", target)
        assert int(launch) == shown["id"]
        expected += [["capture", process, launch, target], *lines_of_show(shown)]
    assert expected and lines[-len(expected) :] == expected


def test_any_range_of_a_buffer_reads_as_h5py_reads_it(kt, client):
    kt.record("arena 3", "--all", "-c", "1")
    kt("pack", *kt.captures(), "-o", "packed.h5")
    buffers = kt.json("show", "run")["buffers"]
    index, size = next((i, b["size"]) for i, b in enumerate(buffers) if b["changed_bytes"])
    assert size > 2 * CHUNK
    ranges = [(0, size), (0, 0), (size, 0), (5, 9), (CHUNK - 1, CHUNK + 2), (CHUNK, 7)]
    with h5py.File(kt.folder / "packed.h5") as packed:
        for phase in ("before", "after"):
            whole = packed[f"{phase}/{index}"][...].tobytes()
            for target in ("run", "packed.h5"):
                for offset, length in [*ranges, (3, size - 3)]:
                    client("read", target, index, phase, offset, length, "bytes")
                    assert (kt.folder / "bytes").read_bytes() == whole[offset : offset + length]


def test_errors_have_the_commands_messages_and_exit_codes(kt, client):
    kt.record("steps", "-k", "scale", "-n", "2,4")
    (kt.folder / "text.h5").write_text("not HDF5")
    (kt.folder / "cut.h5").write_bytes((FIXTURES / "v1/textures.h5").read_bytes()[:3000])
    for target in ("missing", "new\nline", "run", "run:1", "run:nobody:5", "text.h5", "cut.h5"):
        ((message,),) = rows(client("read", target, 0, "before", 0, 1, "bytes", status=2), "error")
        assert f"ktrace: {message}" == kt.refusal("show", target)


def test_reads_outside_the_capture_are_refused(kt, client):
    def refusal(target, *request, status=2):
        return rows(client("read", target, *request, "bytes", status=status), "error")[0][0]

    blur = TESTS.parent / "docs/example/blur.h5"
    size = kt.json("show", blur)["buffers"][0]["size"]
    assert "there is no buffer 99" in refusal(blur, 99, "before", 0, 1)
    assert "overruns buffer 0" in refusal(blur, 0, "before", size, 1)
    assert "overruns buffer 0" in refusal(blur, 0, "before", 2**64 - 1, 2)
    assert "no output was recorded" in refusal(FIXTURES / "v1/killed", 0, "after", 0, 1, status=3)


@pytest.mark.parametrize("wanted", [False, True])
def test_notices_go_only_to_a_callback(kt, client, wanted):
    shutil.copytree(FIXTURES / "v1/killed", kt.folder / "run")
    # A locked journal is how a reader knows that the recorder is still writing.
    with next(kt.folder.glob("run/*/journal")).open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        command = ["stdbuf", "-oL", client.program, "list", "run"]
        env = {"ASAN_OPTIONS": kt.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        with kt.start(*command, env=env | ({"CLIENT_LOGS": 1} if wanted else {})) as process:
            assert process.stdout.readline().startswith("version\t")
            if wanted:
                assert process.stdout.readline().startswith("log\twaiting for the recorder of ")
            else:
                assert "waiting for the recorder" in wait_as_long_as_a_command(kt)
            fcntl.flock(journal, fcntl.LOCK_UN)
            assert process.stdout.read().startswith("process\t") and process.stderr.read() == ""


def wait_as_long_as_a_command(kt):
    with kt.start(kt.program, "ls", "run") as command:
        line = command.stderr.readline()
        command.kill()
    return line


def test_the_reading_example_of_the_docs_works(kt):
    page = (TESTS.parent / "docs/library.md").read_text()
    source = kt.folder / "example.c"
    source.write_text(page.partition("## Reading a capture")[2].split("```")[1].removeprefix("c"))
    program = build_with_pkg_config(kt, kt.build, source)
    lines = kt.execute(program, TESTS.parent / "docs/example/blur.h5").stdout.splitlines()
    assert lines[0].startswith("blur, with ") and " of f32: first byte " in lines[1]
