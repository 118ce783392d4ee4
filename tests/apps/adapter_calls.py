"""Plays a framework that tells the adapters' interface of its modules, operators, tensors and
blocks: adapter_calls.py CUBIN SCENARIO [ARGUMENT]. It runs only under ktrace."""

import ctypes
import importlib
import sys
from contextlib import contextmanager, suppress
from ctypes import byref, c_float, c_int, c_uint, c_uint64, c_void_p

import python_launches as app
from python_launches import check, cuda

RETURNS, BUILT_IN, BACKWARD = 1, 2, 8
MIB = 1 << 20
NAN = 0x7FFFFFFF


def launch(name, *values, stream=None):
    function = c_void_p()
    check(cuda.cuModuleGetFunction(byref(function), app.module, name))
    arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
    check(cuda.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, None))


def scale(address=None, stream=None):
    launch(
        b"_Z5scalePffi", c_uint64(address or app.buffer.value), c_float(2), c_int(32), stream=stream
    )


for hidden in (launch, scale):
    hidden.__code__ = hidden.__code__.replace(co_filename="/site-packages/framework.py")


def tensor(name, address, shape, role=0, dtype=b"f32", strides=None):
    return tracer.Tensor(
        address=address,
        storage=address,
        storage_size=128,
        identity=address,
        shape=shape,
        strides=strides or (*shape[1:], 1),
        rank=len(shape),
        element_size=4,
        role=role,
        dtype=dtype,
        name=name,
    )


def array(tensors):
    return (tracer.Tensor * len(tensors))(*tensors), len(tensors)


@contextmanager
def module(path):
    api.enter_module(api.number_module(path))
    yield
    api.exit_module()


class Operator:
    """`nodes` are the numbers of the thread's next autograd node, before and after."""

    def __init__(self, name, arguments=(), results=(), flags=RETURNS | BUILT_IN, nodes=(0, 0)):
        self.name, self.arguments, self.results = name, arguments, results
        self.flags, self.nodes = flags, nodes

    def __enter__(self):
        api.enter_operator(id(self), self.name, self.flags, self.nodes[0], *array(self.arguments))

    def __exit__(self, *_):
        api.exit_operator(id(self), 1, self.nodes[1], *array(self.results))

    __exit__.__code__ = __exit__.__code__.replace(co_filename="/site-packages/framework.py")


def model(stream=None, node=0):
    api.call_model(False)
    with module(b""):
        for layer in range(2):
            with module(b"layers.%d.mlp" % layer):
                nodes = node + layer, node + layer + 1
                with Operator(b"aten::linear"), Operator(b"aten::mm", nodes=nodes):  # the operator
                    scale(stream=stream)  # the layer's line


def steps():
    scale()
    for _ in range(3):
        model()


def backward():
    def run_nodes():
        for node in (1, 0, 2**64 - 1, 77):
            with Operator(b"MmBackward0", flags=BACKWARD):
                api.run_node(1, node)
                scale()

    def engine():
        api.enter_backward()
        run_nodes()
        api.exit_backward()

    for hidden in (run_nodes, engine):
        hidden.__code__ = hidden.__code__.replace(co_filename="/site-packages/framework.py")
    model()
    engine()  # the backward call
    scale()


def graph():
    stream, made, executable = c_void_p(), c_void_p(), c_void_p()
    check(cuda.cuStreamCreate(byref(stream), 1))
    check(cuda.cuStreamBeginCapture_v2(stream, 0))
    model(stream)
    with Operator(b"aten::mul", results=[tensor(b"result", app.buffer.value, (4, 8), tracer.OUT)]):
        scale(stream=stream)
    check(cuda.cuStreamEndCapture(stream, byref(made)))
    check(cuda.cuGraphInstantiateWithFlags(byref(executable), made, c_uint64(0)))
    check(cuda.cuGraphDestroy(made))
    for _ in range(3):
        check(cuda.cuGraphLaunch(executable, stream))
    check(cuda.cuGraphExecDestroy(executable))


def compiled():
    frames = (tracer.Frame * 2)((b"/m.py", b"forward", 7), (b"/block.py", b"attend", 19))
    source = tracer.Source(frames, 2, b"/block.py:18\t/block.py:19", b"blocks.2", True)
    api.set_source(b"/site-packages/generated.py", 2, source)
    code = compile("scale()\nscale()", "/site-packages/generated.py", "exec")
    with module(b"encoder"):
        exec(code)
        api.set_source(b"/site-packages/generated.py", 2, None)
        exec(code)


def upload(address, words):
    data = (c_uint * len(words))(*words)
    check(cuda.cuMemcpyHtoD_v2(c_uint64(address), data, c_uint64(ctypes.sizeof(data))))


def arena():
    """An allocation of 8 MiB, in which the allocator has handed out the first and third MiB."""
    start = c_uint64()
    check(cuda.cuMemAlloc_v2(byref(start), c_uint64(8 * MIB)))
    upload(start.value, [0x3F800000] * 32)
    sizes = [(0, 1, False), (1, 1, True), (2, 1, False), (3, 5, True)]
    blocks = [(start.value + at * MIB, size * MIB, is_free) for at, size, is_free in sizes]
    importlib.import_module("_ktrace_adapters.blocks").add_lister(lambda: blocks)
    return start.value


def divide(source, target, divisor):
    launch(b"_Z6dividePKfPffi", c_uint64(source), c_uint64(target), c_float(divisor), c_int(0))


def results():
    """The outer operator has the same memory in other shapes, and makes two launches."""
    x = arena()
    y = x + 2 * MIB
    unused = tensor(b"bias", app.buffer.value, (32,), tracer.IN)
    outer = [tensor(b"input", x, (4, 8), tracer.IN, strides=(1, 4)), unused]
    with Operator(b"aten::linear", outer, [tensor(b"result", y, (2, 16), tracer.OUT)]):
        inner = [tensor(b"self", x, (32,), tracer.IN)]
        with Operator(b"aten::div", inner, [tensor(b"result", y, (32,), tracer.OUT)]):
            divide(x, y, 2)
        with Operator(b"aten::mul_", [tensor(b"self", y, (32,), tracer.INOUT)]):
            scale(y)
    print("returned", flush=True)
    scale(x + MIB)  # in a free block


def nan(dtype):
    """A kernel with no types writes NaNs from the ninth element on, into a result of this type."""
    y = arena() + 2 * MIB
    with Operator(b"aten::log", results=[tensor(b"result", y, (4, 8), tracer.OUT, dtype.encode())]):
        launch(b"untyped", c_uint64(y + 36), c_uint(NAN), c_uint(0))


def nan_of_triton(stale):
    """A NaN lies in the output, in the input or behind it; or the input has an infinity."""
    x = arena()
    y = x + 2 * MIB
    upload(x, [0] * 32)
    place = {"output": y, "input": x + 8, "behind": x + 128, "infinity": x + 8}[stale]
    upload(place, [0x7F800000 if stale == "infinity" else 0x7FC00001])
    arguments = [tensor(b"in_ptr0", x, (32,), tracer.IN), tensor(b"out_ptr0", y, (32,), tracer.OUT)]
    with Operator(None, arguments, flags=0):
        divide(x, y, 0)


def nan_in_workspace():
    y = arena()
    with Operator(b"aten::convolution", [tensor(b"workspace", y, (32,), tracer.INOUT, b"u8")]):
        launch(b"nvjet_hsh_8x8", c_uint64(y), c_uint(NAN), c_uint(0))


def nan_beyond_view(source):
    """A custom kernel goes on past its views, and makes a NaN there or passes one on."""
    x = arena()
    y = x + 2 * MIB
    upload(x + 40, [0x7FC00001 if source == "input" else 0])
    with Operator(b"custom::divide", [tensor(b"x", x, (4,)), tensor(b"y", y, (4,))], flags=RETURNS):
        divide(x, y, 1 if source == "input" else 0)


def legacy_finder():
    sys.meta_path.append(type("Finder", (), {"find_module": lambda *_: None})())
    with suppress(ImportError):
        importlib.import_module("cupy")
    scale()


app.start(sys.argv[1])
tracer = importlib.import_module("_ktrace_adapters.tracer")
api = tracer.api
api.follow_passes()
globals()[sys.argv[2]](*sys.argv[3:])
check(cuda.cuCtxSynchronize())
