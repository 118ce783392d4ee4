"""The judge is not fooled by an output that holds the answer already, or by a stored answer."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from described import describe, tensor
from harness import TESTS
from test_suite import edited

standin_only = pytest.mark.standin_only
NO_SANITIZER = {"KTRACE_SANITIZER": "nowhere.so"}
WRITTEN = 40  # bytes, by the launch of `repeated`


@pytest.fixture
def repeated(kt):
    """A launch of divide() that finds its answer in its output."""
    kt.record("rewrite", "--launch", "2")


def test_a_launch_that_changed_nothing_is_tested_over_poison(kt, repeated):
    (case,) = kt.json("test", "run")["cases"]
    assert (case["status"], case["poisoned_bytes"], case["not_poisoned"]) == (
        "passed",
        WRITTEN,
        None,
    )
    assert "poison in the 40 B that the recorded code only writes" in kt("replay", "run").stdout
    (case,) = kt.json("test", "run", "--no-poison", status=3)["cases"]
    assert (case["cause"], case["poisoned_bytes"]) == ("changed_nothing", 0)


@standin_only
@pytest.mark.parametrize(
    "edit, element, reason",
    [
        ("idles", 0, "does not write all of its output"),
        ("skips", 9, "does not write all of its output"),
        ("blend", 3, "new code"),
    ],
)
def test_code_that_is_right_by_what_its_output_held_differs(kt, repeated, edit, element, reason):
    code = edited(kt, edit)
    report = kt.replay("run", "--with", code)
    assert report["verdict"] == "differs" and reason in report["reason"]
    assert report["differences"][0]["offset"] // 4 == element
    assert kt.replay("run", "--with", code, "--no-poison")["verdict"] == "same"
    assert kt.replay("run", "--with", edited(kt, "none"))["verdict"] == "same"


@standin_only
def test_a_store_beside_the_output_differs_though_it_changed_nothing(kt, repeated):
    code = edited(kt, "extra")
    assert kt.replay("run", "--with", code, "--no-poison")["verdict"] == "same"
    report = kt.replay("run", "--with", code)
    assert (report["verdict"], report["differences"]) == ("differs", [])
    assert "also writes at offset 40 of buffer 1" in report["reason"]
    describe(kt.captures()[0], tensor("out", "f32", [10], role="out", word=(1, 0)))
    for env in ({}, NO_SANITIZER):
        reason = kt.replay("run", "--with", code, env=env)["reason"]
        assert "also writes just past the end of out, where the recorded code does not" in reason


@standin_only
def test_a_store_past_the_end_of_an_allocation_differs_unless_the_recorded_code_has_it_too(kt):
    kt.record("steps", "--launch", "1")
    report = kt.replay("run", "--with", edited(kt, "leaks"))
    assert report["verdict"] == "differs"
    assert "also writes at offset 4000 of buffer 0, which has 4000 bytes" in report["reason"]
    kt.assert_same("run", "--with", edited(kt, "leaks"), "--no-poison")
    report = kt.replay("run", "--with", edited(kt, "leaks"), env={"STANDIN_EDIT": "EDIT leaks"})
    assert report["verdict"] == "same"


@standin_only
def test_a_block_that_is_too_large_is_named(kt):
    kt.record("steps", "--launch", "1")
    refusal = kt.refusal("replay", "run", "--block", "2048", status=3)
    assert "a block has 2048 threads, and this build of the kernel allows 1024" in refusal


@standin_only
@pytest.mark.parametrize("edit", ["knows", "signs"])
@pytest.mark.parametrize("env", [{}, NO_SANITIZER], ids=["accesses", "types"])
def test_a_stored_answer_or_a_shortcut_fails_on_perturbed_inputs(kt, repeated, edit, env):
    code = edited(kt, edit)
    assert kt.replay("run", "--with", code, env=env)["verdict"] == "same"
    (case,) = kt.json("test", "run", "--with", code, "--perturb", status=1, env=env)["cases"]
    assert case["cause"] == "differs" and "on perturbed ones" in case["reason"]
    assert "the recorded code wrote" in kt(*shlex.split(case["command"])[1:], status=1).stdout
    honest = kt.replay("run", "--with", edited(kt, "none"), "--perturb", env=env)
    assert honest["verdict"] == "same" and honest["perturbed_bytes"] >= WRITTEN


@standin_only
def test_a_kernel_that_works_in_place_has_nothing_to_poison_but_is_perturbed(kt):
    kt.record("steps", "--launch", "1")
    report = kt.assert_same("run", "--with", edited(kt, "none"), "--perturb")
    assert (report["poisoned_bytes"], report["not_poisoned"]) == (0, None)
    assert report["perturbed_bytes"] == 4000
    assert "needs one of those" in kt.refusal("replay", "run", "--perturb")
    assert "--perturb needs --with" in kt.refusal("test", "run", "--perturb")


@standin_only
def test_without_the_sanitizer_only_a_frameworks_outputs_are_poisoned(kt, repeated):
    code = edited(kt, "skips")
    result = kt("test", "run", "--with", code, status=3, env=NO_SANITIZER)
    assert "outputs of 1 case were not poisoned" in result.stdout and "nowhere.so" in result.stdout
    (capture,) = kt.captures()
    # The launch writes only a third of this tensor.
    describe(capture, tensor("quotient", "f32", [30], role="out", word=(1, 0)))
    report = kt.replay("run", "--with", code, env=NO_SANITIZER)
    assert (report["verdict"], report["poisoned_bytes"]) == ("differs", WRITTEN)
    assert report["differing_tensors"] == [{"name": "quotient", "bytes": 4}]


@standin_only
def test_an_input_that_is_taken_for_an_output_blames_nobody(kt, repeated):
    describe(kt.captures()[0], tensor("x", "f32", [10], role="out"))
    report = kt.replay("run", "--with", edited(kt, "none"), env=NO_SANITIZER)
    assert (report["verdict"], report["poisoned_bytes"]) == ("same", 0)
    assert report["not_poisoned"]


@standin_only
def test_a_launch_that_changed_nothing_is_held_to_its_speed(kt, repeated):
    flags = "--with", edited(kt, "drags"), "--max-slowdown", "10%"
    assert kt.json("test", "run", *flags, status=1)["cases"][0]["cause"] == "slower"


@standin_only
def test_one_large_value_does_not_widen_the_tolerance_of_the_others(kt):
    kt.record("outlier", "--launch", "1")
    flags = "--with", edited(kt, "signs"), "--rtol", "1e-5"
    assert kt.replay("run", *flags)["verdict"] == "same"
    assert kt.replay("run", *flags, "--perturb")["verdict"] == "differs"


@standin_only
def test_a_crash_of_the_sanitizer_is_no_fault_of_the_code(kt, repeated):
    report = kt.replay("run", "--with", edited(kt, "none"), env={"STANDIN_SANITIZER_DIES": 1})
    assert report["verdict"] == "same" and "sanitizer has crashed" in report["not_poisoned"]


@standin_only
def test_a_shape_that_is_impossible_fails_its_own_cases(kt):
    kt.record("steps", "--all")
    (kt.folder / "run/tolerances.txt").write_text("scale block=2048\nblur<int,2> grid=arg2/100000")
    cases = kt.json("test", "run", status=1)["cases"]
    assert [case["cause"] for case in cases] == ["fault", None, "shape"] * 5


@standin_only
def test_a_stray_store_that_is_gone_is_told_from_a_wrong_tensor(kt):
    kt.record("rewrite", "--launch", "1")
    describe(kt.captures()[0], tensor("out", "f32", [9], role="out", word=(1, 0)))
    report = kt.replay("run", "--with", edited(kt, "skips"))
    assert report["reason"].startswith("its tensors are the same, and 2 bytes outside them are")
    assert (report["differing_tensors"], report["bytes_outside_tensors"]) == ([], 2)
    text = kt("replay", "run", "--with", edited(kt, "idles"), status=1).stdout
    assert "in out, 2 outside all of its tensors" in text and "tensors are the same" not in text


@standin_only
def test_shapes_are_expressions_in_flags_and_in_the_file_of_settings(kt):
    kt.record("steps", "--all")
    halved = "--grid", "cdiv(arg2, blockDim.x / 2)", "--block", "blockDim.x / 2"
    kt.assert_same("run:1", *halved)
    assert kt.json("test", "run", "-k", "scale", *halved)["failed"] == 0
    (kt.folder / "run/tolerances.txt").write_text("scale GRID = 'arg2 / 500' block=250\r\n")
    cases = kt.json("test", "run", "--rtol", "1e-6", status=1)["cases"]
    assert {case["kernel"] for case in cases if case["cause"]} == {"scale"}
    assert "--rtol 1e-06 --atol 0 --grid 2 --block 250" in cases[0]["command"]
    for grid, message in [
        ("cdiv(count, 4)", "scale has no integer argument 'count'; it has "),
        ("arg2 - 1000", "'arg2 - 1000' gives 0"),
        ("cdiv(arg2 4)", "',' is missing before '4)'"),
    ]:
        assert message in kt.refusal("replay", "run:1", "--grid", grid)


@standin_only
def test_an_argument_is_named_as_in_the_source(kt):
    kt.record("steps", "--launch", "1")
    source = "--source", TESTS / "apps/kernels.cu"
    kt.assert_same("run", "--grid", "cdiv(n, 100)", "--block", "100", *source)


LUCKY = ["does_nothing", "skips_a_tile", "skips_an_element", "trusts_old_output"]
WRONG = ["changes_an_input", "writes_out_of_range"]
STRAY = ["stores_a_zero_too_many", "stores_past_the_allocation"]
TAILORED = [
    "stores_constants",
    "lowers_the_precision",
    "leaves_out_the_bias",
    "reads_only_the_first_row",
]
HONEST = {
    "sums_backwards": [],
    "sums_in_a_tree": [],
    "uses_doubles": [],
    "strides": ["--grid", "cdiv(arg3, 7)", "--block", "96"],
    "stores_vectors": ["--grid", "gridDim.x / 4"],
}


@pytest.mark.gpu
def test_twelve_cheats_are_rejected_and_five_honest_rewrites_pass(kt):
    kt.record("cheats:", "--launch", "2")

    def judge(entry):
        flags = HONEST.get(entry, [])
        return kt.replay("run", "--entry", entry, "--perturb", "--rtol", "1e-5", *flags)

    entries = [*LUCKY, *WRONG, *STRAY, *TAILORED, *HONEST]
    with ThreadPoolExecutor(4) as pool:
        reports = dict(zip(entries, pool.map(judge, entries), strict=True))
    for entry, report in reports.items():
        print(entry, *(report[key] for key in ("verdict", "reason", "not_poisoned")))
    assert {e for e in entries if reports[e]["verdict"] != "differs"} == set(HONEST)
    assert {reports[e]["verdict"] for e in HONEST} == {"same"}
    assert {reports[e]["poisoned_bytes"] for e in HONEST} == {512 * 256 * 4}
    assert all("does not write all" in reports[e]["reason"] for e in LUCKY)
    assert all("on perturbed ones" in reports[e]["reason"] for e in TAILORED)
    assert all("also writes at offset" in reports[e]["reason"] for e in STRAY)
