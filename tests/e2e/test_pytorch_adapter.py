"""The adapters in a real PyTorch, which runs on the CPU and launches on the stand-in driver."""

import os

import h5py
import pytest
from harness import TESTS
from known_warnings import NO_GPU_TIMES
from python_app import line_of

PYTHON = os.environ.get("KT_PYTORCH_PYTHON")
SCRIPT = TESTS / "apps/torch_on_standin.py"
LAYER, BACKWARD = (line_of(text, SCRIPT) for text in ("the layer's line", "the backward call"))
pytestmark = [
    pytest.mark.standin_only,
    pytest.mark.skipif(not PYTHON, reason="KT_PYTORCH_PYTHON names no Python; .ci/pythons has one"),
]


def record(kt, mode, *flags, **variables):
    command = [PYTHON, "-B", SCRIPT, kt.build / "testing/kernels.cubin", mode]
    variables["TORCHINDUCTOR_CACHE_DIR"] = kt.folder / "inductor"
    alone = kt.execute(*command, env=variables).stdout
    result = kt.record(command, "--force", *flags, env=variables)
    assert result.stdout == alone
    keys = "step", "module", "line", "op", "backward"
    return [tuple(row["where"][key] for key in keys) for row in kt.json("ls", "run")], result.stderr


def after_app(kt, mode, script, first=""):
    """A command that runs `first`, the application, and `script` with its globals in `app`."""
    preamble = f"""{first}
import runpy, sys
sys.argv.pop(0), sys.path.append(sys.argv[0].rpartition("/")[0])
app = runpy.run_path(sys.argv[0])
"""
    return [PYTHON, "-B", "-c", preamble + script, SCRIPT, kt.build / "testing/kernels.cubin", mode]


def in_steps(*places):
    return [(step, *place) for step in (1, 2) for place in places]


def test_eager_launches_have_their_places_and_tensors(kt):
    kt.share_adapters()
    places, _ = record(kt, "eager", "--at", "layers.1", "--step", "2")
    order = [(0, False), (1, False), (1, True), (0, True)]
    assert places == in_steps(*((f"layers.{i}", LAYER, "demo::halve", b) for i, b in order))
    with h5py.File(kt.captures()[0]) as capture:
        rows = [(t["name"], t["dtype"], list(t["shape"][: t["rank"]])) for t in capture["tensors"]]
    assert rows == [(b"x", b"f32", [4, 8]), (b"result", b"f32", [4, 8])]
    kt.assert_same()


def test_a_library_hook_has_the_place_that_made_its_tensor(kt):
    kt.share_adapters()
    script = """
between = app["model"].layers[0](app["x"])
between.register_hook(app["launch"])
app["model"].layers[1](between).backward(app["allocate"]().fill_(1).view(4, 8))"""
    kt.record(after_app(kt, "eager", script))
    places = [row["where"] for row in kt.json("ls", "run")[-3:]]
    assert [(w["module"], w["line"], w["op"] == "demo::halve", w["backward"]) for w in places] == [
        ("layers.1", LAYER, True, True),
        ("layers.0", LAYER, False, True),
        ("layers.0", LAYER, True, True),
    ]


def test_a_pass_from_a_leaf_has_no_line_of_the_pass_before(kt):
    kt.share_adapters()
    script = """
app["x"].register_hook(app["launch"])
app["x"].backward(app["allocate"]().fill_(1).view(4, 8))"""
    kt.record(after_app(kt, "eager", script))
    where = kt.json("ls", "run")[-1]["where"]
    assert (where["file"], where["module"], where["backward"]) == ("<string>", None, True)


def test_compiled_launches_have_their_lines_even_from_a_warm_cache(kt):
    kt.share_adapters()
    places, _ = record(kt, "compiled")
    assert [place[1:3] for place in places[:2]] == [("layers.0", LAYER), ("layers.1", LAYER)]
    assert [(place[0], place[2], place[4]) for place in places] == in_steps(
        *((LAYER, backward) for backward in (False, False, True, True))
    )


@pytest.mark.parametrize(
    "compiler, reason", [("no-such-c++", "there is no C++ compiler"), ("false", "did not compile")]
)
def test_without_the_compiled_adapter_lines_modules_and_steps_remain(kt, compiler, reason):
    places, messages = record(kt, "eager", CXX=compiler)
    assert messages.count("get no operators") == 1 and reason in messages
    forward = [(f"layers.{i}", LAYER, None, False) for i in (0, 1)]
    assert places == in_steps(*forward, *[(None, BACKWARD, None, True)] * 2)


def test_a_captured_block_has_its_places_and_tensors_with_no_ktrace_run(kt):
    kt.share_adapters()
    script = """
with ktrace.capture("run"):
    app["model"](app["x"]).backward(app["allocate"]().fill_(1).view(4, 8))
for c in ktrace.open("run").captures:
    print(c.where.step, c.where.module, c.where.backward, [t.shape for t in c.tensors])"""
    command = after_app(kt, "eager", script, first="import ktrace")
    result = kt.execute(*command, env={"PYTHONPATH": kt.build / "share/ktrace/python"})
    order = [(0, False), (1, False), (1, True), (0, True)]
    assert result.stdout.splitlines()[-4:] == [
        f"4 layers.{i} {backward} [(4, 8), (4, 8)]" for i, backward in order
    ], result.stderr


def test_the_first_captured_block_compiles_nothing_again(kt):
    kt.share_adapters()
    script = """
graphs = app["counters"]["stats"]["unique_graphs"]
with ktrace.capture("run"):
    app["forward"](app["x"])
print(app["counters"]["stats"]["unique_graphs"] - graphs)
print(*(capture.where.module for capture in ktrace.open("run").captures))"""
    command = after_app(kt, "compiled", script, first="import ktrace")
    variables = {"PYTHONPATH": kt.build / "share/ktrace/python", "TORCHINDUCTOR_CACHE_DIR": "cache"}
    result = kt.execute(*command, env=variables)
    assert result.stdout.splitlines()[-2:] == ["0", "layers.0 layers.1"], result.stderr


OBSERVERS = {
    "the profiler": """
with torch.autograd.profiler.profile() as profile:
    torch.empty(3).detach().sum().item()
print([event.name for event in profile.function_events])""",
    "the execution trace": """
observer = torch.profiler.ExecutionTraceObserver().register_callback("operators.json")
observer.start()
torch.empty(3).detach().sum().item()
observer.stop(), observer.unregister_callback()
print([node["name"] for node in json.load(open("operators.json"))["nodes"]])""",
    "one that only the adapter notices, at the first operator that is not muted": """
import torch.autograd.profiler_legacy as legacy
with legacy.profile() as profile:
    torch.ones(3).detach().sum().item()
print([event.name for event in profile.function_events])""",
}


@pytest.mark.parametrize("observer", OBSERVERS)
def test_other_observers_see_the_operators_that_ktrace_mutes(kt, observer):
    kt.share_adapters()
    script = f"""
import json
torch = app["torch"]{OBSERVERS[observer]}"""
    command = after_app(kt, "eager", script)
    alone = kt.execute(*command).stdout
    assert "'aten::empty'" in alone and "'aten::item'" in alone
    assert kt.record(command).stdout == alone


@pytest.mark.parametrize(
    "before, flags, inside",
    [
        ("", [], False),
        ("", ["-k", "divide"], True),
        ("torch.use_deterministic_algorithms(True), torch.ones(1)", [], True),
    ],
)
def test_allocations_are_followed_only_where_they_matter(kt, before, flags, inside):
    """The script's own aten::empty makes a launch, which shows whether it is followed."""
    kt.share_adapters()
    script = f"""
torch, library = app["torch"], app["torch"].library.Library("aten", "IMPL")
{before}
library.impl("empty_like", lambda x, **_: app["launch"](x), "CPU")
torch.empty_like(app["x"].detach())"""
    command = after_app(kt, "eager", script)
    kt.record(command, *flags)
    assert kt.json("ls", "run")[-1]["where"]["op"] == ("aten::empty_like" if inside else None)


def test_a_recorded_step_has_its_places_and_tensors(kt):
    kt.share_adapters()
    record(kt, "eager", "--record", "--step", "2")
    launches = [row for row in kt.json("show", "run")["operations"] if row["kind"] == "launch"]
    assert [(row["id"], row["where"]["module"]) for row in launches] == [
        (5, "layers.0"),
        (6, "layers.1"),
        (7, "layers.1"),
        (8, "layers.0"),
    ]
    assert kt.replay()["verdict"] == "same"
    tensors = kt.json("show", "run:8")["tensors"]
    assert [(t["name"], t["shape"]) for t in tensors] == [("x", [4, 8]), ("result", [4, 8])]
    (write,) = kt.json("history", "run:6", "x[1, 2]")["writes"]
    assert (write["element"], write["after"], write["where"]["line"]) == ("result[1, 2]", 4, LAYER)


@pytest.mark.parametrize("flags", [[], ["--full-trace"]])
def test_a_checkpoint_has_places_but_tensors_only_in_a_full_trace(kt, flags):
    kt.share_adapters()
    kt.allow_warnings(NO_GPU_TIMES, "the GPU's work failed")
    crash = """check, cuda, ctypes = app["check"], app["cuda"], app["ctypes"]
check(cuda.cuModuleGetFunction(ctypes.byref(app["divide"]), app["app"].module, b"_Z8crash_ifPii"))
app["model"](app["x"])"""
    command = after_app(kt, "eager", crash)
    kt.record(command, "--on-fault", "--checkpoint", "1min", *flags, status=1)
    where = kt.json("why", "run", status=1)["launch"]["where"]
    assert (where["line"], where["module"], where["op"]) == (LAYER, "layers.0", "demo::halve")
    assert bool(kt.json("show", "run")["tensors"]) == bool(flags)
    backward = [row["where"] for row in kt.json("ls", "run") if row["where"]["backward"]]
    assert [(w["module"], w["line"]) for w in backward] == [
        (f"layers.{i}", LAYER) for i in (1, 0) * 2
    ]
    assert all((w["op"] == "demo::halve") == bool(flags) and "halve" in w["op"] for w in backward)
    assert ("only with --full-trace" in kt("why", "run", status=1).stdout) != bool(flags)
