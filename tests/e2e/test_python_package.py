"""`import ktrace`. Each script runs in a Python of its own, which can load a sanitized library."""

import json
import sys
import textwrap

import numpy as np
import pytest
import python_app
from harness import TESTS
from known_warnings import NO_GPU_TIMES, RECORDING_STOPPED
from samples import EXAMPLE
from test_suite import edited

FIXTURES = TESTS / "fixtures"
standin_only = pytest.mark.standin_only
PRELUDE = """
import json, ktrace, os, sys
from dataclasses import asdict

def answer(*values):
    print(json.dumps(values))

def refusal(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except ktrace.Error as error:
        return f"{type(error).__name__} {error.exit_code}: {error}"
"""


def python(kt, *arguments, **options):
    kt.env["PYTHONPATH"] = str(kt.build / "share/ktrace/python")
    return kt.execute(*python_app.launcher(kt), sys.executable, *arguments, **options)


def answers(kt, script, *arguments, stderr=""):
    result = python(kt, "-c", PRELUDE + textwrap.dedent(script), *arguments)
    assert result.stderr == stderr
    return json.loads(result.stdout)


def test_launches_and_captures_are_those_of_ls_and_show(kt):
    python_app.record(kt, "model", "-n", "2,5")
    launches, captures, process, version = answers(
        kt,
        """
        run = ktrace.open("run")
        os.chdir("/")
        answer(
            [[l.id, l.label, l.grid, l.where.file, l.where.line, l.capture and l.capture.id]
             for l in run.launches],
            [[c.id, c.kernel.signature, c.outcome, c.where.line, [asdict(f) for f in c.stack]]
             for c in run.captures[::-1]],
            asdict(run.launches[-1].process),
            ktrace.__version__,
        )""",
    )
    assert len(launches) == 6 and launches == [
        [r["id"], r["label"], r["grid"], r["where"]["file"], r["where"]["line"]]
        + [r["capture"] and r["id"]]
        for r in kt.json("ls", "run")
    ]
    assert captures == [
        [
            c["id"],
            c["signature"],
            c["outcome"],
            python_app.line_of("# the layer's line"),
            c["stack"],
        ]
        for c in (kt.json("show", f"run:{id}") for id in (5, 2))
    ]
    assert (process["complete"], process["launch_count"], process["rank"]) == (True, 6, None)
    assert version in kt("--version").stdout


def test_ranges_and_several_processes_are_told_apart(kt):
    kt.record(["sh", "-c", f"{kt.scenario} ranges; {kt.scenario} steps"])
    (found,) = answers(
        kt, "answer([[l.process.name, l.id, l.where.ranges] for l in ktrace.open('run').launches])"
    )
    rows = kt.json("ls", "run")
    assert found == [[row["process"], row["id"], row["where"]["ranges"]] for row in rows]
    assert any(ranges for _, _, ranges in found) and len({name for name, _, _ in found}) == 2


@standin_only
def test_tensors_and_views_equal_the_exported_arrays(kt):
    views = {"arg0": "0=bf16[40,50]", "arg1": "1=e4m3[10,400]"}
    kt("export", EXAMPLE, "--format", "npy", "-o", "whole")
    kt("export", EXAMPLE, "--format", "npy", "-o", "views", *(f"--as={v}" for v in views.values()))
    tensors, arguments = answers(
        kt,
        """
        import numpy
        (c,) = ktrace.open(sys.argv[1]).captures
        numpy.savez("mine", before=c.tensors[0].before, after=numpy.from_dlpack(c.tensors[1]),
                    buffer=c.buffers[1].tensor.before,
                    **{t.name: t.after for t in map(c.view, sys.argv[2:])})
        answer([[t.name, t.dtype, t.shape, t.has_shape, t.buffer] for t in c.tensors],
               [[a.type, a.buffer, len(a.bytes)] for a in c.arguments])""",
        EXAMPLE,
        *views.values(),
    )
    assert tensors == [["arg0", "f32", [1000], False, 0], ["arg1", "f32", [1000], False, 1]]
    assert arguments == [["float const*", 0, 8], ["float*", 1, 8], ["int", None, 4]]
    files = {"before": "whole/buffer0.before", "after": "whole/buffer1.after"}
    files |= {"buffer": "whole/buffer1.before"} | {name: f"views/{name}.after" for name in views}
    with np.load(kt.folder / "mine.npz") as mine:
        for name, file in files.items():
            exported = np.load(kt.folder / f"{file}.npy")
            assert (mine[name].dtype, mine[name].shape) == (exported.dtype, exported.shape)
            assert mine[name].tobytes() == exported.tobytes() and exported.any()


@pytest.mark.gpu
def test_a_tensor_goes_to_pytorch_with_its_own_type(kt):
    script = """
        import torch
        t = ktrace.open(sys.argv[1]).captures[0].view("0=bf16[40,50]")
        exact = t.to_torch("before")
        answer(str(exact.dtype), exact.float().numpy().tobytes() == t.before.tobytes())"""
    assert answers(kt, script, EXAMPLE) == ["torch.bfloat16", True]


@standin_only
def test_replays_give_the_verdicts_of_the_command(kt):
    kt.record("steps", "--launch", "7")
    builds = [edited(kt, edit) for edit in ("wrong", "fault")]
    results, difference, timing = answers(
        kt,
        """
        from concurrent.futures import ThreadPoolExecutor
        (c,) = ktrace.open("run").captures
        wrong, fault = sys.argv[1:]
        options = [{}, {"code": wrong}, {"code": fault}, {"code": wrong, "rtol": 1e-3},
                   {"grid": 1, "block": (1, 1)}, {"repeat": 3, "time": True, "timeout": 100}]
        results = list(ThreadPoolExecutor(3).map(lambda given: c.replay(**given), options))
        answer([[r.verdict, bool(r)] for r in results], asdict(results[1].differences[0]),
               [results[0].time, results[5].runs, results[5].time.samples > 0])""",
        *builds,
    )
    verdicts = ["same", "differs", "fault", "close", "differs", "same"]
    assert results == [[verdict, verdict in ("same", "close")] for verdict in verdicts]
    (wanted,) = kt.replay("run", "--with", builds[0])["differences"]
    assert (difference["offset"], difference["bytes"]) == (wanted["offset"], wanted["bytes"])
    assert timing == [None, 3, True]


@standin_only
def test_ctrl_c_ends_a_replay_that_hangs_and_its_worker(kt):
    kt.record("steps", "--launch", "7")
    script = """
        import signal, threading, time
        def has_child():
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                return True
            except ChildProcessError:
                return False
        def interrupt_once_there_is_a_worker():
            while not has_child():
                time.sleep(0.01)
            time.sleep(0.3)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        (c,) = ktrace.open("run").captures
        (thread := threading.Thread(target=interrupt_once_there_is_a_worker)).start()
        start = time.monotonic()
        try:
            c.replay(sys.argv[1], timeout=3600)
        except KeyboardInterrupt:
            thread.join()
            answer(has_child(), time.monotonic() - start < 28, c.replay().verdict)"""
    # The stand-in's kernel gives up by itself after 30 s.
    assert answers(kt, script, edited(kt, "hangs")) == [False, True, "same"]


@standin_only
def test_a_capture_cannot_be_changed_through_its_arrays_and_lasts_into_atexit(kt):
    script = """
        import atexit, numpy
        atexit.register(lambda: answer(bool(c.tensors[0].after.any()), *found))
        run = ktrace.open(sys.argv[1])
        c = run.captures[0]
        t = c.tensors[1]
        found = [t.after.flags.writeable, numpy.shares_memory(numpy.from_dlpack(t), t.after),
                 numpy.asarray(t).shape, c in run.captures]"""
    assert answers(kt, script, EXAMPLE) == [True, False, False, [1000], True]


@standin_only
def test_mistakes_raise_errors_that_name_the_cause(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("fault", "-n", "3", status=1)
    found = answers(
        kt,
        """
        with ktrace.open("run") as run:
            (c,) = run.captures
        t = c.tensors[0]
        before = t.before.tolist()
        found = [refusal(ktrace.open, "absent"), refusal(ktrace.open, "a\\0b"),
                 refusal(lambda: run.captures[0]), refusal(c.view, "0=f32[99]"),
                 refusal(lambda: t.after), refusal(c.replay, grid=-1), refusal(c.replay, rtol="-1"),
                 refusal(c.replay, "")]
        c.close()
        answer(before, *found, refusal(c.view, "0=f32"))""",
    )
    assert found.pop(0) == [42]
    causes = ["absent", "null character", "the run is closed", "only 1 such elements"]
    causes += ["no output", "grid must be from 1", "a tolerance must be"]
    causes += ["name of the code is empty", "the capture is closed"]
    for message, cause in zip(found, causes, strict=True):
        kind = "UnavailableError 3" if cause == "no output" else "BadInputError 2"
        assert message.startswith(kind) and cause in message


@standin_only
def test_every_stored_format_opens_and_what_is_incomplete_says_so(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    script = """
        counts = []
        for run in map(ktrace.open, sys.argv[1:]):
            counts.append([len(list(run.launches)), len(run.captures)])
            arrays = [b.tensor.before for c in run.captures for b in c.buffers]
        answer(*counts)"""
    names = ["v1/finished", "v1/killed", "v2/suite.h5", "v2/shrunk.h5"]
    result = python(kt, "-c", PRELUDE + textwrap.dedent(script), *(FIXTURES / n for n in names))
    for name, counts in zip(names, json.loads(result.stdout), strict=True):
        launches = 0 if name.endswith(".h5") else len(kt.json("ls", FIXTURES / name))
        assert counts == [launches, len(kt("test", FIXTURES / name, "--list").stdout.splitlines())]
    assert result.stderr.count("is incomplete") == 1 and "read as 0xff" in result.stderr


@standin_only
def test_captures_that_are_no_longer_used_hold_no_files(kt):
    kt.record("many 60", "--all")
    script = """
        run, open_files = ktrace.open("run"), lambda: len(os.listdir("/proc/self/fd"))
        counts = [open_files() for c in run.captures if [b.tensor.after for b in c.buffers]]
        answer(len(counts), max(counts) - counts[0])"""
    count, growth = answers(kt, script)
    assert count == 60 and growth < 5
