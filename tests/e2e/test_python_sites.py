"""What `summary` says of a Python program: the lines that wait, and its framework's cache."""

import pytest
import python_app
from python_app import SCRIPT, line_of

pytestmark = pytest.mark.standin_only

ALLOCATOR = """#include <stddef.h>
int cuMemAlloc_v2(unsigned long long *address, size_t size);
int allocate(void)
{
    unsigned long long address;
    return !cuMemAlloc_v2(&address, 1 << 20);
}
"""


def summarise(kt, scenario, *flags):
    python_app.record(kt, scenario, *flags, env={"STANDIN_KERNEL_NS": 300_000})
    return kt.json("summary", "run")


def waits(summary):
    return [advice for advice in summary["advice"] if advice["kind"] == "stream-sync"]


def test_the_line_that_reads_a_value_back_is_named(kt):
    (advice,) = waits(summarise(kt, "read_back 1000"))
    site = advice["site"]
    assert (advice["count"], advice["call"]) == (100, "cuStreamSynchronize")
    assert (site["file"], site["line"]) == (str(SCRIPT), line_of("# the read"))
    assert site["through"].startswith("item (tensor.py:") and site["function"] == "read_back"
    assert site["callers"] == [f"<module> at {SCRIPT}:{line_of('globals()[sys.argv[2]]')}"]
    assert "reads data back" in advice["finding"] and ".item()" in advice["remedy"]
    assert site["text"] in kt("summary", "run").stdout


@pytest.mark.parametrize(
    "launches, flags", [(990, []), (1000, ["--no-context"]), (1000, ["--no-stacks"])]
)
def test_a_short_run_or_one_without_stacks_names_no_wait(kt, launches, flags):
    assert waits(summarise(kt, f"read_back {launches}", *flags)) == []


def test_more_stacks_than_a_trace_keeps_get_a_note(kt):
    (note,) = summarise(kt, "many_waits 16400")["notes"]
    assert "more distinct stacks than a trace keeps" in note


def library(kt, path, *flags):
    (kt.folder / "allocator.c").write_text(ALLOCATOR)
    (kt.folder / path).parent.mkdir(parents=True, exist_ok=True)
    driver = kt.build / "testing/standin/libcuda.so.1"
    kt.execute("cc", "-shared", "-fPIC", *flags, "-o", path, "allocator.c", driver)
    return f"./{path}"


def leaks_of_a_mebibyte(summary):
    return [leak["site"] for leak in summary["leaks"] if leak["bytes"] >= 1 << 20]


def test_a_frameworks_cache_is_no_leak_even_when_its_files_are_gone(kt):
    paths = ["torch/libc10_cuda.so", "torch/libtorch_cuda.so", "cupy_backends/runtime.so"]
    summarise(kt, "allocate " + " ".join(library(kt, path) for path in paths))
    for path in paths:
        (kt.folder / path).unlink()
    summary = kt.json("summary", "run")
    caches = [(row["framework"], row["count"], row["bytes"] >> 20) for row in summary["caches"]]
    assert caches == [("PyTorch", 2, 2), ("CuPy", 1, 1)]
    assert leaks_of_a_mebibyte(summary) == [] and summary["notes"] == []
    assert "PyTorch kept 2.0 MiB to the end, in 2 device allocations" in kt("summary", "run").stdout


def test_an_extension_is_the_site_only_if_it_is_ones_own_and_has_source_lines(kt):
    line = line_of("# the allocation's line")
    others = [library(kt, name, "-g") for name in ("libffi.so.99", "site-packages/_driver.so")]
    for path in (library(kt, "plain.so"), *others):
        (site,) = leaks_of_a_mebibyte(summarise(kt, f"allocate {path}"))
        assert (site["file"], site["line"], site["module"]) == (str(SCRIPT), line, None)
    (site,) = leaks_of_a_mebibyte(summarise(kt, "allocate " + library(kt, "debug.so", "-g")))
    assert (site["file"], site["line"]) == (str(kt.folder / "allocator.c"), 6)
    assert site["callers"][0] == f"allocate at {SCRIPT}:{line}"
