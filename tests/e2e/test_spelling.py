"""Names that only resemble those that `generate` treats specially."""

import pytest
from styles import LINES, NVCC, forge

pytestmark = pytest.mark.standin_only


@pytest.mark.parametrize(
    "source, wanted",
    [
        ("namespace domain { __global__ void step(int *x) { *x = 1; } }", "domain::step<<<"),
        (
            "enum interp_t { NEAREST }; __global__ void step(int *x, interp_t how) { *x = how; }",
            "interp_t how = interp_t(0);",
        ),
    ],
    ids=["domain_is_not_main", "interp_t_is_not_an_integer"],
)
def test_the_kernel_is_launched_from_its_source(kt, source, wanted):
    (kt.folder / "app.cu").write_text(source + "\n")
    kt.execute(NVCC, *LINES, "-cubin", "-o", "k.cubin", "app.cu")
    capture = forge(kt, kt.folder / "k.cubin", "step")
    # The "1" is shorter than any flag, which AddressSanitizer would notice being forgotten.
    kt("generate", capture, "-o", "project", "--nvcc-flags", "--threads 1")
    text = (kt.folder / "project/replay.cu").read_text()
    assert wanted in text and "step<<<" in text
