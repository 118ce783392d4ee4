"""Selecting and watching leave a program's exit, speed, addresses and start as they were."""

import os
import shutil
import sys

import pytest
from harness import TESTS
from known_warnings import AFTER_FAULT, FAULT_FOUND

standin_only = pytest.mark.standin_only
MODES = ["--all", "--on-fault", "--on-nan", "--digest"]


def assert_clean_exit(kt, app, mode, **options):
    kt.record(app, mode, "--force", status=7, **options)
    assert kt.json("why", "run")["cause"] == "none"


@standin_only
@pytest.mark.parametrize("mode", MODES)
def test_a_launch_that_meets_the_shutdown_is_no_fault_and_no_warning(kt, mode):
    assert_clean_exit(
        kt, "exit-with-7", mode, env=kt.without_leak_check() | {"STANDIN_SHUTDOWN": 1}
    )


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
def test_an_exit_under_a_launching_thread_keeps_its_status(kt, mode):
    """tests/run-exits does this a hundred times."""
    for how in ("queues", "waits"):
        assert_clean_exit(kt, f"bystander: exit {how}", mode)


def test_a_thread_that_is_joined_during_the_exit_is_let_go(kt):
    assert_clean_exit(kt, "bystander: join" if kt.on_gpu else "join-at-exit", "--on-fault")


@pytest.mark.gpu
@pytest.mark.alone
def test_a_thread_that_launches_without_a_pause_does_not_starve_another(kt):
    assert float(kt.record("bystander: busy", "--digest").stdout) < 0.1


@standin_only
@pytest.mark.parametrize("mode", MODES)
def test_ktrace_takes_no_memory_from_the_applications_allocator(kt, mode):
    assert "could not keep" not in kt.record_harmlessly("distances", mode).stderr


@standin_only
def test_why_says_when_ktrace_had_to_use_the_applications_allocator(kt):
    kt.record("distances", "-n", "1", env={"STANDIN_REFUSE": "cuMemAddressReserve"})
    assert "a stray access may start or stop faulting" in kt("why", "run").stdout
    kt.assert_same()


@standin_only
def test_why_names_the_allocators_that_a_selection_may_move(kt):
    def moved(app, *flags):
        kt.record(app, "--force", *flags)
        kinds = kt.json("why", "run")["processes"][0]["may_have_moved"]
        text = kt("why", "run").stdout
        assert all(f"may have moved the program's {kind} allocations" in text for kind in kinds)
        assert text.count("may have moved") == len(kinds)
        return kinds

    assert moved("kinds", "--on-fault") == ["pool", "vmm"]
    assert moved("managed", "--on-fault") == ["managed"]
    assert moved("steps", "--on-fault") == moved("kinds") == []


@pytest.mark.gpu
@pytest.mark.parametrize("app", ["bystander: distances", "bystander: pages streams"])
def test_allocations_lie_at_the_same_distances_as_with_no_ktrace(kt, app):
    alone = kt.execute(*kt.command(app)).stdout
    for flags in ([], ["--no-timing"], *([mode] for mode in MODES)):
        result = kt.record(app, *flags, "--force")
        assert result.stdout == alone and "could not keep" not in result.stderr, flags


@pytest.mark.gpu
def test_a_selection_takes_no_room_from_the_programs_code(kt):
    """CUPTI's own code does, so the comparison is with a plain trace."""
    app = "bystander: pages code"
    plain = kt.record(app).stdout
    pages = [int(page) for page in plain.split()[:200]]
    assert any((b - a) % 16 != 1 for a, b in zip(pages, pages[1:])), "the code filled no page"
    for mode in MODES:
        result = kt.record(app, mode, "--force")
        assert result.stdout == plain and "could not keep" not in result.stderr, mode


@pytest.mark.gpu
@pytest.mark.parametrize("mode", ["--nth=1", "--on-nan", "--digest"])
def test_pytorchs_segments_lie_at_the_same_places_in_the_drivers_blocks(kt, mode):
    script = f"""
import runpy, sys, torch
sys.path.insert(0, {str(TESTS / "healthy")!r})
runpy.run_module("train")
print(sorted((s["address"] >> 20 & 31, s["total_size"]) for s in torch.cuda.memory_snapshot()))"""
    app = [sys.executable, "-c", script, "bf16"]
    assert kt.record(app).stdout == kt.record(app, mode, "--force").stdout


@pytest.mark.gpu
@pytest.mark.parametrize("kib", [-2, 2048, 81920])
def test_stray_reads_fault_alike(kt, kib):
    kt.allow_warnings(FAULT_FOUND, AFTER_FAULT, "failed with CUDA_ERROR_ILLEGAL_ADDRESS")
    app = f"bystander: stray {kib}"
    alone = kt.execute(*kt.command(app)).stdout
    assert [kt.record(app, mode, "--force").stdout for mode in MODES] == [alone] * len(MODES)


@standin_only
@pytest.mark.parametrize("imported", [0, 1])
def test_multicast_memory_is_never_read(kt, imported):
    for flags in (["--on-fault"], ["--on-nan"], ["--digest"], ["-n", "1", "--memory", "all"]):
        kt.record(f"multicast {imported}", *flags, "--force")
    kt.record(f"multicast {imported}", "-n", "2", "--force")
    assert "multicast memory" in kt("show", "run:2").stdout


def build_program(kt, library, storage):
    """Links NVRTC's soname, and indirectly a library with static thread-local storage. The
    program prints its LD_AUDIT."""
    sources = {
        library: f'__thread char s[{storage}] __attribute__((tls_model("initial-exec")));'
        "char *own(void) { return s; }",
        "libnvrtc.so.13": "char *own(void); char *storage(void) { return own(); }",
        "app": "#include <stdio.h>\n#include <stdlib.h>\nchar *storage(void);"
        'int main(void) { puts(getenv("LD_AUDIT") ?: "unset"); return *storage(); }',
    }
    needed = []
    for name, text in sources.items():
        (kt.folder / "source.c").write_text(text)
        kind = [] if name == "app" else ["-shared", "-fPIC", f"-Wl,-soname,{name}"]
        compiler = os.environ.get("CC") or shutil.which("cc")
        kt.execute(compiler, "source.c", *kind, *needed, "-Wl,-rpath,$ORIGIN", "-o", name)
        needed = [name]
    return [kt.folder / "app"]


@standin_only
@pytest.mark.parametrize("library, storage", [("libtsan.so.2", 700000), ("libjemalloc.so.2", 8)])
def test_the_auditor_is_not_added_unasked_where_it_would_stop_the_program(kt, library, storage):
    result = kt.record(build_program(kt, library, storage), "-k", "x")
    assert result.stdout == "unset\n"
    assert f"a program with {library} may not start" in result.stderr


@standin_only
def test_a_preloaded_library_keeps_the_auditor_out_too(kt):
    build_program(kt, "libbig.so", 4096)
    app = build_program(kt, "libsmall.so", 8)
    assert "libktrace-nvrtc.so" in kt.record(app, "-k", "x").stdout
    env = {"LD_PRELOAD": kt.folder / "libbig.so"}
    env["ASAN_OPTIONS"] = kt.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    assert kt.record(app, "-k", "x", env=env).stdout == "unset\n"


@standin_only
def test_a_program_that_the_requested_auditor_stops_is_explained(kt):
    result = kt.record(build_program(kt, "libbig.so", 700000), "--nvrtc", status=None)
    assert result.returncode == 0 or "KTRACE_NVRTC=0" in result.stderr
