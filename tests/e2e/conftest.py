"""A test that takes `kt` runs on the stand-in driver and, marked `gpu`, on a real GPU."""

import os

import pytest
from harness import Ktrace

SLOWEST_ON_A_GPU = (
    "one_wrong_element",
    "become_projects",
    "gpt2_have_their_lines",
    "200_times",
    "every_distinct",
    "line_module_and_index",
)
# These modules are about what is done with a capture, and their programs test no order of streams.
# One work queue could hide a missing wait, but it makes a context three times quicker to start.
WITH_ONE_WORK_QUEUE = {
    *("test_gpu_source", "test_gpu_source_flags", "test_gpu_edit_loop"),
    *("test_suite", "test_tune", "test_verdicts", "test_findings"),
    *("test_history", "test_accesses", "test_where", "test_json_data"),
    *("test_library_kernels", "test_library_replay", "test_python_package", "test_ui_actions"),
}


def pytest_generate_tests(metafunc):
    if "kt" not in metafunc.fixturenames:
        return
    drivers = ["standin", pytest.param("gpu", marks=pytest.mark.gpu)]
    if metafunc.definition.get_closest_marker("gpu"):
        drivers = drivers[1:]
    if metafunc.definition.get_closest_marker("standin_only"):
        drivers = drivers[:1]
    metafunc.parametrize("kt", drivers, indirect=True)


@pytest.fixture
def kt(request, tmp_path):
    ktrace = Ktrace(request.config.getoption("--build").resolve(), tmp_path, request.param)
    if ktrace.on_gpu and request.path.stem in WITH_ONE_WORK_QUEUE:
        ktrace.env.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    yield ktrace
    problems = [f"unexpected warning: {text}" for text in ktrace.unexpected_warnings()]
    if problems:
        problems.append("A test allows a warning that is right with kt.allow_warnings(PATTERN).")
    # The recorder has no stderr, so sanitizers report into files.
    problems += [path.read_text() for path in tmp_path.glob("sanitizer.*")]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if os.environ.get("WITHOUT_BROWSER"):
        pytest.skip("WITHOUT_BROWSER is set")
    # Not at the top: a machine that runs only the GPU's tests collects these too, with no Selenium.
    from browser import Browser

    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.driver.get("about:blank")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest tests start first, and far enough apart to go to different workers."""
    slow = [i for word in SLOWEST_ON_A_GPU for i in items if word in i.name]
    slow = [i for i in slow if i.get_closest_marker("gpu")]
    rest = [i for i in items if i not in slow]
    first_share = len(items) // (4 * int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    for place, item in enumerate(slow):
        rest.insert(first_share * place, item)
    items[:] = rest
