"""Small source trees, given as text, and the projects that `generate` makes of them."""

from styles import LINES, NVCC, forge, generate, write_files

SAME_CODE = "it compiles to the instructions that the application ran"

DECAY = """
__global__ void unrelated(float *sum, double *d) { atomicAdd(sum, 1.0f); d[0] /= d[1]; }
__global__ void decay(float *y)
{
    y[threadIdx.x] = expf(-0.037f * threadIdx.x) / (3.0f + threadIdx.x);
}
"""

NESTED_LAMBDAS = """
template <class Tag, class F, class... A> __global__ void each(F f, int n, A... a)
{
    f(threadIdx.x, a...);
}
template <class Tag, class F, class P, class... A> void inner(F f, P p, A... a)
{
    each<Tag><<<1, 32>>>([=] __device__(int i) { f(i); }, 32);
}
template <class Tag, class F, class P, class... A> void middle(F f, P p, A... a)
{
    inner<Tag>([=] __device__(int i) { f(i); }, p);
}
template <class Tag, class P, class Q> void outer(P p, Q q)
{
    middle<Tag>([=] __device__(int i) { p[i] = i + 1; }, q);
}
"""


def capture_of(kt, files, kernel, *flags, unit="app.cu", lines=LINES):
    """Writes the files into tree/, compiles one there, and forges capture.h5 from its kernel."""
    tree = kt.folder / "tree"
    write_files(tree, files)
    kt.execute(NVCC, *lines, *flags, "-cubin", "-o", kt.folder / "k.cubin", unit, cwd=tree)
    forge(kt, kt.folder / "k.cubin", kernel)
    return tree


def faithful_cut(kt, *flags, **options):
    """Generates a project, which must be a cut with the recorded code, and gives the messages."""
    messages = generate(kt, *flags, **options)
    assert "cut out of" in messages and SAME_CODE in messages, messages
    return messages


def kernel_flags(kt):
    """The flags in the project's Makefile, but for those that only allow more of the language."""
    (line,) = (
        line
        for line in (kt.folder / "project/Makefile").read_text().splitlines()
        if line.startswith("KERNEL_FLAGS =")
    )
    return set(line.split()[2:]) - {"--extended-lambda", "--expt-relaxed-constexpr"}
