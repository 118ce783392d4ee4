"""A test that takes `kt` runs on the stand-in driver and, marked `gpu`, on a real GPU."""

import pytest
from harness import Ktrace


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
    yield ktrace
    # The recorder has no stderr, so sanitizers report into files.
    assert [path.read_text() for path in tmp_path.glob("sanitizer.*")] == []
