"""Other code on recorded inputs, and the tools that a generated project runs."""

import os
import re
import shutil

import pytest
from harness import TESTS
from known_warnings import OTHER_CODE, SOURCE_CHANGED

pytestmark = pytest.mark.gpu
SOURCE = TESTS / "apps/editable.cu"


@pytest.fixture
def run(kt):
    kt.record("editable:", "-k", "transform")


def edited(kt, flags, *options, **expectations):
    with_source = ["--with", SOURCE, "--nvcc-flags", f"-I'{TESTS.parent}' {flags}"]
    if expectations:
        return kt.refusal("replay", "run", *with_source, *options, **expectations)
    return kt.replay("run", *with_source, *options)


def test_rebuilt_code_in_every_form_is_same(kt, run):
    # A copy under another name gives the anonymous namespace another hash.
    source = shutil.copy(SOURCE, kt.folder / "renamed é.cu")
    nvcc = [os.environ.get("NVCC", "nvcc"), "-arch=sm_90", f"-I{TESTS.parent}", source, "-o"]
    forms = {"k.cubin": ["-cubin"], "k.fatbin": ["-fatbin"], "k.ptx": ["-ptx"], "program": []}
    for compiler in [kt.start(*nvcc, name, *flags) for name, flags in forms.items()]:
        assert compiler.communicate() and compiler.returncode == 0
    for name in forms:
        kt.assert_same("run", "--with", name)


def test_an_edited_kernel_or_initialiser_differs(kt, run):
    first = edited(kt, "-DGAIN=3")["differences"][0]
    assert (first["buffer"], first["expected"], first["got"]) == (0, 2.5, 3.5)
    report = edited(kt, "-DFORMULA='x[i] * gain + offset + (i == 7)'")
    assert report["verdict"] == "differs" and report["differences"][0]["offset"] // 4 == 7


def test_a_stray_write_to_a_variable_differs_and_a_lost_variable_is_named(kt, run):
    report = edited(kt, "-DFORMULA='x[i] * gain + offset * (flag = 1)'")
    assert [(d["expected"], d["got"]) for d in report["differences"]] == [(0, 1)]
    source = SOURCE.read_text().replace("offset", "shift")
    (kt.folder / "renamed.cu").write_text(source)
    report = kt.replay("run", "--with", "renamed.cu", "--nvcc-flags", f"-I'{TESTS.parent}'")
    assert report["verdict"] == "unchecked" and "no variable 'offset'" in report["reason"]


def test_a_small_error_is_close(kt, run):
    report = edited(kt, "-DFORMULA='x[i] * gain + offset + (i == 7) / 1024.f'", "--rtol", "1e-4")
    assert (report["verdict"], report["largest_error"]) == ("close", 1 / 1024)
    assert report["largest_error_at"]["offset"] // 4 == 7


def test_a_changed_signature_and_other_files_are_refused(kt, run):
    message = edited(kt, "-DCOUNT=long", status=2)
    assert "signature has changed" in message and "transform<1>(float*, long)" in message
    assert "has 4 bytes, and it takes 8" in kt.refusal("replay", "run", "--entry", "race")
    assert "matches both" in kt.refusal("replay", "run", "--entry", "transform")
    assert "no GPU code" in kt.refusal("replay", "run", "--with", "/bin/sh")
    assert "has no kernel" in kt.refusal("replay", "run", "--with", kt.build / "testing/blur")


def test_another_instantiation_is_timed_beside_the_recorded_one(kt, run):
    report = kt.assert_same("run", "--entry", "transform<500000>", "--time")
    for timing in (report["time"], report["recorded_time"]):
        assert 0 < timing["lower_quartile_us"] <= timing["median_us"] <= timing["upper_quartile_us"]
    # It idles for two million cycles, which no GPU does in half a millisecond.
    assert report["time"]["median_us"] > max(500, report["recorded_time"]["median_us"])
    kt.assert_same("run", "--grid", "7", "--block", "96", "--shared", "100 KiB")


def test_a_racy_kernel_shows_several_outputs(kt):
    kt.record("editable:", "-k", "race")
    report = kt.replay("run", "--repeat", "10")
    assert report["verdict"] == "unchecked" and report["runs"] == 10
    assert report["distinct_outputs"] > 1


def test_run_builds_a_source_file(kt):
    result = kt.record([TESTS.parent / "docs/example/blur.cu"], "-k", "blur", "-n", "3")
    assert result.stdout == "the peak is now 252\n"
    kt.assert_same()


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs the whole toolkit")
class TestProjectTargets:
    def make(self, kt, program, *arguments, kernel="overrun", generate=(), **options):
        # The program may have been built on another machine, from other copies of the files.
        kt.allow_warnings(SOURCE_CHANGED, OTHER_CODE)
        kt.record(f"{program}:", "-k", kernel)
        flags = ["--source", SOURCE, "--nvcc-flags", f"-I'{TESTS.parent}'", *generate]
        messages = kt("generate", "run", "-o", "project", *flags).stderr
        assert generate or "the kernel is in src/" in messages, messages
        return kt.execute("make", "-j4", "-C", "project", *arguments, **options).stdout

    def test_sanitize_reports_the_applications_overrun_at_the_same_line(self, kt):
        def finding(text):
            return re.search(
                r"(Invalid .*)\n.* in (editable.cu:\d+)\n.*(thread \S+)", text
            ).groups()

        original = kt.execute("compute-sanitizer", *kt.command("editable:"), status=None).stdout
        assert finding(self.make(kt, "editable", "sanitize", status=2)) == finding(original)

    @pytest.mark.parametrize("generate", [[], ["--recorded"]])
    def test_sanitize_finds_nothing_in_a_sound_kernel(self, kt, generate):
        assert "0 errors" in self.make(
            kt, "editable", "sanitize", kernel="transform", generate=generate
        )

    @pytest.mark.alone
    def test_debug_stops_in_the_kernel_and_prints_an_argument(self, kt):
        commands = "GDB_COMMANDS=-ex 'print n'"
        output = self.make(kt, "editable", "debug", "GDB_FLAGS=-batch", commands)
        print(output)
        assert "editable.cu" in output and "$1 = 100" in output

    @pytest.mark.alone
    def test_profile_and_bench(self, kt):
        output = self.make(
            kt, "editable", "-j1", "profile", "bench", "NCU_FLAGS=--clock-control none"
        )
        assert "Duration" in output and "with a flushed L2" in output
