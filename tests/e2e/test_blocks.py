"""`ktrace.capture()` and <ktrace/control.h>: a program captures a block of its own launches."""

import json
import os
import signal
import sys
import textwrap

import pytest
import python_app
from harness import TESTS
from known_warnings import RECORDER_DIED
from linking import build_with_cmake
from test_python_package import PRELUDE, python
from test_suite import edited

standin_only = pytest.mark.standin_only
LAUNCHES = f"""
sys.path.append({str(TESTS / "apps")!r})
import python_launches as app
from python_launches import launch

def start():
    app.start(os.environ["CUBIN"])

def ids(folder):
    run = ktrace.open(folder)
    assert all(p.complete and not p.running and not p.warnings for p in run.processes)
    assert [row.id for row in run.launches] == [c.id for c in run.captures]
    return [c.id for c in run.captures if c.tensors[0].before.any() and c.tensors[0].after.any()]

def block(folder, launches=1, **options):
    with ktrace.capture(folder, **options):
        for _ in range(launches):
            launch()

def threads():
    tasks = os.listdir("/proc/self/task")
    return [open(f"/proc/self/task/{{task}}/comm").read().strip() for task in tasks]
"""


def command(kt, script, before=""):
    kt.env["PYTHONPATH"] = str(kt.build / "share/ktrace/python")
    kt.env["PYTHONDONTWRITEBYTECODE"] = "1"
    kt.env["CUBIN"] = str(kt.build / "testing/kernels.cubin")
    source = before + PRELUDE + LAUNCHES + textwrap.dedent(script)
    return [*python_app.launcher(kt), sys.executable, "-c", source]


def answers(kt, script, before="", **options):
    result = kt.execute(*command(kt, script, before), **options)
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_a_block_is_a_whole_run_that_replays_in_the_same_process(kt):
    script = """
        start()
        launch()
        with ktrace.capture("run"):
            launch(2.0)
            app.on_thread(launch).join()
        launch()
        found = [[c.label, c.where.line, c.replay().verdict, float(c.tensors[0].after[0])]
                 for c in ktrace.open("run").captures]
        answer(ids("run"), found)"""
    line = python_app.line_of("return noted.append(own_stack())")
    assert answers(kt, script) == [
        [2, 3],
        [["scale", line, "same", 1], ["scale", line, "same", 0]],
    ]
    assert [(row["id"], row["where"]["line"]) for row in kt.json("ls", "run")] == [
        (2, line),
        (3, line),
    ]
    assert kt.process()["ending"] == "block"
    assert "end of the captured block" in kt("why", "run").stdout
    assert "scale" in kt("summary", "run").stdout


@standin_only
def test_blocks_follow_each_other_in_any_folders(kt):
    script = """
        with ktrace.capture("first"):  # CUDA starts inside this one
            start()
            launch()
        import pathlib, shutil
        os.mkdir("inner"), os.chdir("inner")
        block(pathlib.Path("a/b"), 2), block("../first", 2), block("empty", 0)
        found = [ids("../first"), ids("empty")]
        shutil.rmtree("../first")
        block("../first")
        answer(*found, ids("a/b"), ids("../first"))"""
    assert answers(kt, script) == [[1, 4, 5], [], [2, 3], [6]]
    assert kt.replay("inner/a/b:3")["verdict"] == "same"


@standin_only
def test_a_failure_leaves_the_program_and_its_blocks_working(kt):
    (kt.folder / "file").touch()
    kt.record("steps", out="old")
    script = """
        start()
        found = [refusal(block, folder) for folder in ("old", "file", "")]
        try:
            with ktrace.capture("run"):
                launch()
                found += [refusal(block, "nested"), refusal(ktrace.release)]
                launch()
                raise KeyError
        except KeyError:
            block("old", force=True)
        answer(ids("run"), ids("old"), *found)"""
    run, replaced, *found = answers(kt, script)
    assert (run, replaced) == ([1, 2], [3]) and not (kt.folder / "nested").exists()
    causes = ["force=True", "file", "folder is empty", "cannot be nested", "is still open"]
    for message, cause in zip(found, causes, strict=True):
        assert message.startswith("BadInputError") and cause in message


@standin_only
def test_threads_that_launch_without_a_pause_leave_every_block_whole(kt):
    script = """
        start()
        done = []
        def work():
            while not done:
                launch(noted=[])
        workers = [app.on_thread(work) for _ in range(3)]
        for n in range(5):
            block(f"run{n}", 2)
        done.append([])
        [worker.join() for worker in workers]
        runs = [ktrace.open(f"run{n}") for n in range(5)]
        answer(*([[row.id for row in run.launches], [c.id for c in run.captures if not c.no_output
                  and c.tensors[0].after.any()], len(run.captures)] for run in runs))"""
    for rows, whole, count in json.loads(kt.execute(*command(kt, script)).stdout):
        assert len(whole) == count >= 2 and set(whole) <= set(rows) and len(rows) - count <= 3


@standin_only
@pytest.mark.parametrize(
    ("ending", "status", "word"),
    [("os._exit(5)", 5, "died"), ("app.ctypes.CDLL(None).exit(4)", 4, "exited")],
)
def test_a_process_that_ends_inside_a_block_leaves_its_captures(kt, ending, status, word):
    script = f"start()\nwith ktrace.capture('run'):\n    launch()\n    {ending}"
    kt.execute(*command(kt, script), status=status)
    assert kt.process()["ending"] == word
    kt.assert_same()


@standin_only
def test_a_block_outlives_the_death_of_its_recorder(kt):
    kt.allow_warnings(RECORDER_DIED)
    script = """
        start()
        with ktrace.capture("run"):
            print(launch(), flush=True), input()
            launch()
        answer(launch(), refusal(block, "later"))"""
    with kt.start(*command(kt, script)) as process:
        process.stdout.readline()
        os.kill(kt.recorder(), signal.SIGKILL)
        out, err = process.communicate("\n")
    assert process.returncode == 0 and "run' may be incomplete" in err, err
    assert json.loads(out) == [0, "UnavailableError 3: cannot capture: the recorder has ended"]


@standin_only
@pytest.mark.parametrize(
    ("before", "variables", "cause"),
    [
        ("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)", {}, "put 'import ktrace'"),
        ("import ktrace; ktrace.release()", {}, "has given up"),
        ("", {"KTRACE_READ_ONLY": "1"}, "has given up"),
        ("", {"CUDA_INJECTION64_PATH": "libother.so"}, "names 'libother.so'"),
        ("", {"STANDIN_CUPTI_TAKEN": "1"}, "another tool holds CUPTI"),
    ],
)
def test_an_unprepared_process_runs_silently_and_a_block_says_why(kt, before, variables, cause):
    script = "start(); answer(launch(), refusal(block, 'run'), 'ktrace' in threads())"
    status, message, has_thread = answers(kt, script, before, env=variables)
    assert status == 0 and message.startswith("UnavailableError") and cause in message
    assert has_thread == ("CUPTI" in cause) and not list(kt.folder.iterdir())


@standin_only
def test_a_reader_and_its_children_leave_nothing_behind(kt):
    """The variables would make any process that was really injected capture its launches."""
    script = f"""
        import subprocess
        def child(*command):
            return subprocess.run(command, check=True, capture_output=True, text=True)
        found = [child({str(kt.scenario)!r}, "steps").stderr]
        start()
        launch()
        answer(*found, "INJECTION" in child("env").stdout)"""
    assert answers(kt, script, env={"KTRACE_ALL": 1, "KTRACE_OUT": "run"}) == ["", False]
    assert not list(kt.folder.iterdir())


@standin_only
def test_a_child_captures_only_if_it_was_forked_before_cuda_started(kt):
    script = """
        if not os.fork():
            start(), block("early")
            os._exit(0)
        os.wait(), start()
        with ktrace.capture("run"):
            if child := os.fork():
                os.wait(), launch()
        answer(*([ids("early"), ids("run")] if child else [refusal(block, "late")]))
        sys.stdout.flush(), os._exit(0)"""
    child, parent = map(json.loads, kt.execute(*command(kt, script)).stdout.splitlines())
    assert "forked after CUDA had started" in child[0] and parent == [[1], [1]]


@standin_only
@pytest.mark.parametrize("before", ["", "import torch.autograd.profiler"])
def test_a_profile_of_the_gpu_gets_cupti(kt, before):
    """This stands in for PyTorch, whose profiler subscribes in the same method."""
    (kt.folder / "torch/autograd").mkdir(parents=True)
    (kt.folder / "torch/__init__.py").touch()
    (kt.folder / "torch/autograd/profiler.py").write_text(
        "import ctypes\n"
        "class profile:\n"
        "    def _prepare_trace(self):\n"
        "        cupti = ctypes.CDLL(next(x for x in open('/proc/self/maps') if 'standin' in x)"
        ".split()[-1])\n"
        "        return cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) == 0\n"
    )
    script = """
        from torch.autograd.profiler import profile
        start()
        cpu, gpu = profile(), profile()
        gpu.use_device = "cuda"
        found = [cpu._prepare_trace()]
        with ktrace.capture("run"):
            found += [gpu._prepare_trace(), launch()]
        answer(*found, gpu._prepare_trace(), launch(), ids("run"), refusal(block, "later"))"""
    *found, message = answers(kt, script, before, env={"KTRACE_NO_CONTEXT": 1})
    assert found == [False, False, 0, True, 0, [1]] and "torch.profiler" in message


@standin_only
@pytest.mark.parametrize(
    ("flags", "folder", "captured"),
    [
        ([], "block", []),
        ([], "run", [2, 3]),
        (["-k", "scale"], "block", [1]),
        (["--all", "--count", "2"], "block", [1, 4]),
        (["--launch", "1,5", "--no-timing"], "run", [1, 2, 3, 5]),
    ],
)
def test_under_ktrace_run_the_run_goes_on_around_the_block(kt, flags, folder, captured):
    script = f"""
        start(), launch(), block({folder!r}, 2)
        answer([c.id for c in ktrace.open({folder!r}).captures][-2:])
        launch(), launch()"""
    assert json.loads(kt.record(command(kt, script), *flags).stdout) == [[2, 3]]
    rows = kt.json("ls", "run")
    assert [row["id"] for row in rows] == [1, 2, 3, 4, 5]
    assert [row["id"] for row in rows if row["capture"]] == captured
    for run in ["block"] * (folder == "block") + ["run"] * bool(captured):
        kt("test", run)


def test_marked_steps_select_launches_and_do_nothing_without_ktrace(kt):
    script = "ktrace.step(), start(), launch(), ktrace.step(), launch(), answer(ktrace.step())"
    assert answers(kt, script, env={"KTRACE_READ_ONLY": 1}) == [None]
    kt.record(command(kt, script), "--step", "2")
    rows = kt.json("ls", "run")
    assert [(row["where"]["step"], bool(row["capture"])) for row in rows] == [(1, False), (2, True)]


@standin_only
def test_each_block_has_the_modules_operators_and_steps_that_ls_shows(kt):
    script = """
        start()
        with ktrace.capture("first"):
            launch()
            from _ktrace_adapters.tracer import api
        api.follow_passes()
        for folder in ("second", "third"):
            ktrace.step()
            api.enter_module(api.number_module(b"layers.0"))
            api.enter_operator(1, b"aten::mm", 0, 0, None, 0)
            block(folder)
            api.exit_operator(1, 1, 0, None, 0)
            api.exit_module()
        runs = [ktrace.open(folder) for folder in ("first", "second", "third")]
        answer(*([asdict(run.launches[0].where), asdict(run.captures[0].where)] for run in runs))"""
    found = answers(kt, script)
    for folder, (traced, captured) in zip(("first", "second", "third"), found, strict=True):
        assert traced == captured == kt.json("ls", folder)[0]["where"]
    assert [[w[key] for key in ("module", "op", "step", "backward")] for w, _ in found] == [
        [None, None, None, None],
        ["layers.0", "aten::mm", 1, False],
        ["layers.0", "aten::mm", 2, False],
    ]


@standin_only
def test_a_watched_run_refuses_a_block(kt):
    script = "start(); launch(); answer(refusal(block, 'block'))"
    assert "a run of their own" in kt.record(command(kt, script), "--on-fault").stdout


def test_a_c_program_brackets_a_block(kt):
    source = TESTS / "library/control_client.c"
    client = build_with_cmake(kt, kt.build, source, "ktrace::control")
    result = kt.execute(client, kt.build / "testing/kernels.cubin", "run")
    assert (result.stdout, result.stderr) == ("no block is open\n", "")
    assert [row["id"] for row in kt.json("ls", "run")] == [2]
    kt.assert_same()


@standin_only
def test_the_pytest_example_captures_once_and_then_fails_for_an_edited_kernel(kt):
    tests = """
        from test_kernels import check_kernel
        start()
        def test_scale(check_kernel):
            check_kernel(lambda: launch(8.0), "scale")  # the edit changes only large values
        def test_small(check_kernel):
            check_kernel(lambda: launch(0.0), "scale")"""
    (kt.folder / "test_mine.py").write_text(command(kt, tests)[-1])
    (kt.folder / "test_kernels.py").symlink_to(TESTS.parent / "docs/example/test_kernels.py")
    flags = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp=tmp", "test_mine.py"]
    kt.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    assert "2 passed" in python(kt, *flags).stdout
    printed = python(kt, *flags, env={"CODE": edited(kt, "wrong")}, status=1).stdout
    assert "1 failed, 1 passed" in printed and "scale, launch 1 at " in printed
    assert "differs: " in printed


@pytest.mark.gpu
def test_a_block_of_pytorch_has_its_backward_launches_and_the_profiler_works_afterwards(kt):
    script = """
import torch
model, x = torch.nn.Linear(64, 64).cuda(), torch.ones(8, 64, device="cuda")
with ktrace.capture("run"):
    y = model(x).relu().sum()
with ktrace.capture("backward"):
    y.backward()
captures = ktrace.open("run").captures
found = [[[c.label, c.where.line] for c in captures], captures[-1].replay().verdict]
with torch.profiler.profile() as profile:
    model(x).sum().item()
kernels = [e.name for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
answer(*found, len(ktrace.open("backward").captures), kernels)"""
    result = python(kt, "-c", PRELUDE + script)
    forward, verdict, backward, profiled = json.loads(result.stdout)
    printed = result.stdout + result.stderr
    assert len(forward) >= 3 and all(line for _, line in forward), printed
    assert verdict == "same" and backward >= 3, printed
    assert profiled, printed
