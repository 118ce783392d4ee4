"""Files that the user names or keeps: used folders, pipes, odd names and broken inputs."""

import json
import os
import socket
from contextlib import ExitStack

import pytest
from known_warnings import AFTER_FAULT, NO_GPU_TIMES
from samples import EXAMPLE
from served import serving
from styles import LINES, NVCC, forge

pytestmark = pytest.mark.standin_only


def export_arrays(kt, capture, folder, *flags):
    messages = kt("export", capture, "--format", "npy", "-o", folder, *flags).stderr
    return {path.name: path.read_bytes() for path in (kt.folder / folder).iterdir()}, messages


def test_an_export_leaves_no_array_of_the_earlier_capture(kt):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    kt.record("fault", "--all", status=1)
    faulted = next(c for c in kt.captures() if kt.json("show", c)["outcome"] == "faulted")
    fresh, _ = export_arrays(kt, faulted, "fresh")
    assert fresh and not any("after" in name for name in fresh)
    export_arrays(kt, EXAMPLE, "used")
    for name in ("buffer99.before.npy", "weights.npy"):
        (kt.folder / "used" / name).write_bytes(b"mine")
    used, messages = export_arrays(kt, faulted, "used")
    assert used == fresh | {"weights.npy": b"mine"} and "earlier" not in messages


def test_views_may_be_exported_one_at_a_time(kt):
    export_arrays(kt, EXAMPLE, "used", "--as", "0=f32")
    files, messages = export_arrays(kt, EXAMPLE, "used", "--as", "1=f32")
    assert {"arg0.before.npy", "arg1.after.npy"} <= set(files)
    assert "of an earlier export, perhaps of another capture: arg0.before.npy" in messages


@pytest.mark.parametrize("name", ["Makefile", "CMakeLists.txt", "kernel.cubin", "inputs.json"])
def test_force_replaces_no_file_of_a_folder_that_holds_no_project(kt, name):
    (kt.folder / name).write_text("mine")
    command = ["generate", EXAMPLE, "-o", ".", "--recorded", "--data", "json"]
    assert "the project in it" not in kt.refusal(*command)
    assert f"would replace its {name};" in kt(*command, "--force", status=2).stderr
    assert os.listdir(kt.folder) == [name] and (kt.folder / name).read_text() == "mine"


def test_json_and_xml_go_into_pipes(kt):
    kt.record("steps", "-k", "scale")
    piped = kt.execute("bash", "-c", '"$0" export run -o >(cat)', kt.program).stdout
    assert piped == kt("export", "run").stdout
    for name in ("/dev/stdout", "/dev/fd/1"):
        with open(kt.folder / "log", "w") as log:
            kt("test", "run", "--junit", name, stdout=log)
        text = (kt.folder / "log").read_text()
        assert text.index("1 passed") < text.index("<testsuite")


@pytest.mark.parametrize("command", [["export", "-o"], ["pack", "-o"], ["test", "--junit"]])
def test_a_missing_folder_is_refused_before_any_work(kt, command):
    result = kt(*command, "nowhere/x", EXAMPLE, status=2)
    assert result.stderr == "ktrace: cannot write 'nowhere/x': No such file or directory\n"
    assert not result.stdout


def test_a_list_of_cases_says_why_one_is_unreadable(kt):
    kt.record("steps", "--launch", "1-2")
    kt.captures()[0].write_text("damaged")
    result = kt("test", "run", "--list", status=2)
    assert result.stdout.startswith("unreadable\trun:1\n") and result.stdout.count("\n") == 2
    assert "1-scale.h5': it is not an HDF5 file" in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_tolerances_may_have_any_line_ends(kt, end):
    (kt.folder / "limits").write_bytes(end.join(["# loose", "", "blur rtol=much", ""]).encode())
    assert "limits:3: rtol" in kt.refusal("test", EXAMPLE, "--tolerances", "limits")


def test_a_source_is_found_whatever_its_name_and_a_broken_database_is_named(kt):
    # The tree is deep, so that no other test's search for compile commands comes upon this one.
    tree = kt.folder / "a/b/c/größe"
    tree.mkdir(parents=True)
    (tree / "卷积.cu").write_text("__global__ void twice(float *weights) { *weights *= 2; }")
    (tree / "compile_commands.json").write_text('[{"file": ')
    kt.execute(NVCC, *LINES, "-cubin", "-o", "k.cubin", tree / "卷积.cu")
    capture = forge(kt, kt.folder / "k.cubin", "twice")
    result = kt("show", capture, "--json")
    assert json.loads(result.stdout)["arguments"][0]["name"] == "weights"
    assert "compile_commands.json' is not a JSON array" in result.stderr
    (tree / "卷积.cu").unlink()
    assert "größe/卷积.cu:1, which is not here" in kt("generate", capture, "-o", "project").stderr


def test_idle_connections_do_not_lock_the_user_out_of_the_web_ui(kt):
    kt.record("steps")
    with serving(kt, "run") as server, ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))
        last = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))
        last.sendall(f"GET {server.root} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert last.recv(100).startswith(b"HTTP/1.1 200")
