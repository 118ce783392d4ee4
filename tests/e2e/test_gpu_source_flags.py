"""Projects whose flags and cuts had to be worked out give the application's results."""

import pytest
from source_trees import DECAY, NESTED_LAMBDAS, SAME_CODE
from styles import LINES, NVCC

pytestmark = pytest.mark.gpu

MAIN = """
int main()
{
    %s *p;
    cudaMalloc(&p, 1024);
    cudaMemset(p, 0, 1024);
    %s;
    return cudaDeviceSynchronize();
}
"""


@pytest.mark.parametrize(
    "source, kernel, flag",
    [
        (DECAY + MAIN % ("float", "decay<<<1, 256>>>(p)"), "decay", "--use_fast_math"),
        (NESTED_LAMBDAS + MAIN % ("int", "outer<void>(p, p)"), "each", "--extended-lambda"),
    ],
    ids=["fast_math", "nested_lambdas"],
)
def test_make_run_prints_only_that_the_result_is_the_same(kt, source, kernel, flag):
    (kt.folder / "app.cu").write_text(source)
    kt.execute(NVCC, *LINES, flag, "app.cu", "-o", "app")
    kt.record([kt.folder / "app"], "-k", kernel)
    messages = kt("generate", "run", "-o", "project").stderr
    assert SAME_CODE in messages, messages
    output = kt.execute("make", "-j8", "run", "--no-print-directory", "-C", "project").stdout
    assert output.startswith("same: all "), output
