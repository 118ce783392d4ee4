"""`ktrace tune`. On the stand-in, a mark in a cubin says how its divide() behaves."""

import json
import shlex
import signal
import sys
from xml.etree import ElementTree

import pytest
from harness import TESTS, wait_until

standin_only = pytest.mark.standin_only
MARKED = """
#define TEXT(word) #word
#define MARK(word) "EDIT " TEXT(word)
__device__ char mark[] = MARK(MODE);
__global__ void divide(const float *in, float *out, float divisor, int skip) {}
#ifdef BROKEN
#if BROKEN
#error this one is broken
#endif
#endif
"""
# scale() of "steps" has 1,000 elements, and checks its bounds.
SHAPES = "--grid", "cdiv(arg2, THREADS) + SPARE", "--block", "THREADS"


def outcomes(answer, name):
    return {r["parameters"][name]: r["outcome"] for r in answer["results"]}


@pytest.fixture
def slow_divide(kt):
    kt.record("rewrite", "--all")
    kt.env["STANDIN_EDIT"] = "EDIT drags"
    (kt.folder / "marked.cu").write_text(MARKED)


@standin_only
def test_only_right_candidates_are_timed_and_each_failure_costs_only_itself(kt, slow_divide):
    modes = "MODE=trips, stall, idles, quick, drags"
    command = "tune", "run:2", "--with", "marked.cu", "--param", modes, "--wait", "300ms"
    answer = kt.json(*command)
    assert outcomes(answer, "MODE") == {
        "trips": "fault",
        "stall": "hang",
        "idles": "differs",
        "quick": "same",
        "drags": "same",
    }
    assert [r["time_us"] is not None for r in answer["results"]] == [False] * 3 + [True] * 2
    assert [r["stopped_early"] for r in answer["results"]] == [False] * 4 + [True]
    best = answer["best"]
    assert (
        best["parameters"] == {"MODE": "quick"} and best["speedup"] == 5 and best["is_clear_gain"]
    )
    assert kt(*shlex.split(best["command"])[1:]).stdout.startswith("same: ")

    t4 = json.loads((kt.folder / "ktrace-tune/results.t4.json").read_text())["results"]
    assert [r["invalidity"] for r in t4] == [
        "runtime",
        "timeout",
        "correctness",
        "correct",
        "correct",
    ]
    assert t4[3]["measurements"][0]["value"] == pytest.approx(answer["results"][3]["time_us"] / 1e3)
    dots = ElementTree.parse(kt.folder / "ktrace-tune/plot.svg").findall(".//{*}circle/{*}title")
    assert {dot.text.split(":")[0] for dot in dots} == {"MODE=quick", "MODE=drags"}

    text = kt(*command).stdout
    assert "5 results are from an earlier search" in text and "compile with -DMODE=quick" in text
    assert "1 gave other results:\n  MODE=idles: the new code does not write all" in text


@standin_only
def test_a_build_that_fails_and_a_parameter_that_does_nothing_are_named(kt, slow_divide):
    flags = "--param", "MODE=quick", "--param", "TYPO=1,2", "--param", "BROKEN=0,1"
    answer = kt.json("tune", "run", "--with", "marked.cu", *flags)
    assert (answer["captures"], answer["held_back"]) == (1, 1)
    assert outcomes(answer, "BROKEN") == {0: "same", 1: "does_not_compile"}
    assert "this one is broken" in answer["results"][1]["reason"]
    assert [note.split()[0] for note in answer["notes"]] == ["TYPO"]


@standin_only
def test_a_winner_must_be_right_on_the_captures_that_were_held_back(kt):
    kt.record("steps", "--all")
    code = TESTS / "apps/kernels.cu"
    (kt.folder / "edited.cu").write_text(
        f'#include "{code}"\n' + "\n".join(MARKED.splitlines()[:4])
    )
    flags = "--with", "edited.cu", "--nvcc-flags", f"-I'{TESTS.parent}'", "--param", "MODE=wrong"
    # That edit is wrong only at the third step, whose launch is 7.
    answer = kt.json("tune", "run:1", "run:7", *flags, status=1)
    assert (answer["best"], outcomes(answer, "MODE")) == (None, {"wrong": "differs"})


@standin_only
def test_shapes_alone_need_no_build(kt):
    kt.record("steps", "--launch", "1")
    flags = (
        "--param",
        "THREADS=[100, 250, 2000]",
        "--param",
        "SPARE=-1,0..1",
        "--if",
        "THREADS + SPARE != 101",
    )
    answer = kt.json("tune", "run", *flags, *SHAPES)
    found = {tuple(r["parameters"].values()): r["outcome"] for r in answer["results"]}
    assert (answer["search"], answer["excluded"], len(found)) == ("all", 1, 8)
    assert [found[100, -1], found[100, 0], found[250, 1], found[2000, -1]] == [
        "differs",
        "same",
        "same",
        "cannot_run",
    ]


def search(kt, *flags, out, **options):
    space = "--param", "THREADS=50..500:50", "--param", "SPARE=0..9"
    return kt.json("tune", "run", *space, *SHAPES, "--tries", "14", "-o", out, *flags, **options)


@standin_only
@pytest.mark.parametrize("method", ["random", "optuna"])
def test_a_large_space_is_sampled_without_repeats(kt, method):
    kt.record("steps", "--launch", "1")
    kt.env["PYTHON"] = sys.executable
    (kt.folder / "optuna.py").write_text("raise ImportError")
    if method == "random":
        kt.env["PYTHONPATH"] = str(kt.folder)
    answers = [search(kt, "--seed", seed, "-j2", out=seed) for seed in "12"]
    tried = [{tuple(r["parameters"].values()) for r in answer["results"]} for answer in answers]
    assert [answer["search"] for answer in answers] == [method] * 2
    assert [len(configurations) for configurations in tried] == [14, 14] and tried[0] != tried[1]
    assert ("pip install optuna" in "".join(answers[0]["notes"])) == (method == "random")


@standin_only
def test_an_interrupted_search_goes_on_where_it_was(kt):
    kt.record("rewrite", "--launch", "1")
    kt.env["STANDIN_EDIT"] = "EDIT drags"
    journal = kt.folder / "ktrace-tune/journal.txt"
    command = "tune", "run", "--param", "BYTES=0..5", "--shared", "BYTES"
    with kt.start(kt.program, *command) as process:
        wait_until(lambda: journal.exists() and journal.read_text().count("\n") >= 2)
        process.send_signal(signal.SIGSTOP)
        assert "another search is using" in kt.refusal(*command)
        process.terminate()
        process.send_signal(signal.SIGCONT)
        assert process.wait() == -signal.SIGTERM
    lines = journal.read_text()
    journal.write_text(lines + lines[:25])  # as a kill in the middle of a line leaves it
    resumed = [r["resumed"] for r in kt.json(*command)["results"]]
    assert resumed == [i < lines.count("\n") for i in range(6)]


@standin_only
def test_bad_uses_are_refused_with_their_cause(kt):
    kt.record("steps", "--all")
    block = "--block", "N"
    for flags, message in [
        ([], "needs something to try"),
        (["--param", "N"], "write NAME=LIST"),
        (["--param", "N=1-8", *block], "with two dots"),
        (["--param", "N=1 2", *block], "joined by commas"),
        (["--param", "N=$(ls)", *block], "not a number or a name"),
        (["--param", "N=1..9999999", *block], "more than 4096 values"),
        (["--param", "N=1", "--param", "N=2", *block], "N is given twice"),
        (["--param", "N=1"], "nothing uses N"),
        (["--param", "N=1", *block, "--if", "N > 1"], "--if allows none of the 1"),
        (["--param", "N=1", *block, "--if", "M"], "no integer argument 'M'"),
        (["--param", "N=1", *block, "--grid", "M"], "no integer argument 'M'"),
        (["--param", "N=1", *block, "run:2"], "several kernels"),
    ]:
        assert message in kt.refusal("tune", "run:1", *flags), flags
    kt.env["STANDIN_EDIT"] = "EDIT noisy"
    assert "give --rtol or --atol" in kt.refusal(
        "tune", "run:1", "--param", "N=1", *block, status=3
    )


@pytest.mark.gpu
def test_one_command_tunes_a_tiled_kernel(kt):
    kt.record("matmul:", "--all")
    space = "--param", "ROWS=64", "--param", "COLUMNS=32,64", "--param", "WORK=1,4"
    shape = "--grid", "size / COLUMNS, size / ROWS", "--block", "COLUMNS / WORK, ROWS / WORK"
    answer = kt.json(
        "tune",
        "run",
        "--with",
        TESTS.parent / "docs/example/matmul.cu",
        *space,
        *shape,
        "--perturb",
    )
    print(answer)
    # With WORK=1 a block has more threads than a GPU takes.
    assert outcomes(answer, "WORK") == {1: "cannot_run", 4: "same"}
    assert (answer["held_back"], answer["notes"]) == (1, [])
    assert kt(*shlex.split(answer["best"]["command"])[1:]).stdout.startswith("same: ")


@pytest.mark.gpu
def test_template_arguments_and_a_register_limit_are_tuned(kt):
    kt.record("editable:", "-k", "transform")
    code = "--with", TESTS / "apps/editable.cu", "--nvcc-flags", f"-I'{TESTS.parent}'"
    space = "--param", "Idle=0,300000", "--param", "maxrregcount=24"
    answer = kt.json("tune", "run", *code, "--entry", "transform<Idle>", *space)
    assert outcomes(answer, "Idle") == {0: "same", 300000: "same"}, answer
