"""Launches kernels from Python through ctypes: python_launches.py CUBIN SCENARIO [ARGUMENT].

It needs only the standard library of Python 3.9. Each launch notes the stack that Python itself
gives for it, and those stacks are printed as JSON at the end.
"""

import asyncio
import atexit
import ctypes
import json
import os
import random
import sys
import threading
import time
from ctypes import byref, c_float, c_int, c_uint64, c_void_p
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
context, module, function, buffer = c_void_p(), c_void_p(), c_void_p(), c_uint64()
stacks = []


def check(result):
    if result:
        sys.exit(f"CUDA error {result}")


def start(cubin):
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(byref(module), Path(cubin).read_bytes()))
    check(cuda.cuModuleGetFunction(byref(function), module, b"_Z5scalePffi"))
    check(cuda.cuMemAlloc_v2(byref(buffer), c_uint64(128)))
    check(cuda.cuMemcpyHtoD_v2(buffer, (c_float * 32)(*range(1, 33)), c_uint64(128)))


def own_stack():
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append([frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name])
        frame = frame.f_back
    return stack[::-1]


def launch(factor=-1.0, stream=None, noted=stacks):
    values = buffer, c_float(factor), c_int(32)
    arguments = (c_void_p * 3)(*map(ctypes.addressof, values))
    call = function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, None
    return noted.append(own_stack()) or cuda.cuLaunchKernel(*call)


class Constructed:
    def __init__(self):
        launch()


def generator():
    yield launch()
    yield from (launch() for _ in range(2))


async def coroutine():
    await asyncio.sleep(0)
    launch()


def descend(depth):
    return descend(depth - 1) if depth else launch()


def on_thread(work):
    def run():
        check(cuda.cuCtxSetCurrent(context))
        work()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def generated_code(dice):
    """Code that is freed at once, so that later code gets its addresses. Its lines lie far apart,
    and run backwards too."""
    gaps = ["\n" * dice.choice([0, 1, 2, 5, 130, 3000]) for _ in range(4)]
    padding = "    x = [1] * len('x')\n" * dice.choice([0, 3, 200])
    name = dice.choice(["work", "größe", "卷积"])
    file = dice.choice(["/a.py", "/b.py", "/é.py", "/卷.py", "/🙂.py", "/latin\udcfc.py"])
    source = (
        f"{gaps[0]}def {name}():\n{padding}    for _ in range(2):\n{gaps[1]}"
        f"        launch({gaps[2]}factor=launch() or 1.0,{gaps[3]})\n{name}()\n"
    )
    exec(compile(source, file, "exec"), {"launch": launch})


def every_shape():
    for _ in range(60):  # often enough for the interpreter to specialise the calls
        Constructed()
        list(generator())
        sorted([1, 2], key=lambda _: launch())
    try:
        raise KeyError
    except KeyError:
        [launch() for _ in range(2)]
    asyncio.run(coroutine())
    descend(300)
    on_thread(launch).join()
    dice = random.Random(1)
    for _ in range(200):
        generated_code(dice)

    for gap in (1, 2):  # as when a long function is edited near its end, and loaded again
        exec(
            compile("x = len('x')\n" * 200 + "\n" * gap + "launch()", "/a.py", "exec"),
            {"launch": launch},
        )

    def tracer(*_):
        return tracer

    sys.settrace(tracer)
    list(generator())
    sys.settrace(None)


def model(bad_step="0"):
    """Three steps of two layers, whose launches go through an installed library."""
    library = {}
    source = "def multiply(launch, factor):\n    launch(factor)\n"
    exec(compile(source, "/venv/lib/python3.12/site-packages/ops.py", "exec"), library)
    through_library = compile("multiply(launch, factor)", "<string>", "eval")
    launch.__code__ = launch.__code__.replace(co_filename="/site-packages/driver.py")

    def layer(factor):
        eval(through_library, {**library, "launch": launch, "factor": factor})  # the layer's line

    for step in (1, 2, 3):
        layer(2.0)  # the first call
        layer(float("nan") if step == int(bad_step) else 3.0)  # the second call


def graph():
    stream, made, executable = c_void_p(), c_void_p(), c_void_p()
    check(cuda.cuStreamCreate(byref(stream), 1))
    check(cuda.cuStreamBeginCapture_v2(stream, 0))
    launch(2.0, stream)
    launch(3.0, stream)  # the second node
    check(cuda.cuStreamEndCapture(stream, byref(made)))
    check(cuda.cuGraphInstantiateWithFlags(byref(executable), made, c_uint64(0)))
    check(cuda.cuGraphLaunch(executable, stream))


def generator_state(file):
    """A capture's beginning fills the state on its stream, and the graph's launch on another."""
    fill, stream = c_void_p(), c_void_p()
    check(cuda.cuModuleGetFunction(byref(fill), module, b"_Z4fillPff"))
    check(cuda.cuStreamCreate(byref(stream), 1))
    check(cuda.cuCtxSynchronize())

    def set_offset(offset, on):
        values = buffer, c_float(offset)
        arguments = (c_void_p * 2)(*map(ctypes.addressof, values))
        check(cuda.cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, on, arguments, None))

    plain = set_offset.__code__
    set_offset.__code__ = plain.replace(co_filename=file, co_name="capture_begin")
    set_offset(0, stream)
    set_offset.__code__ = plain
    set_offset(4, None)


def read_back(launches):
    """Each step reads a value as PyTorch's .item() does, and then leaves the GPU idle."""
    pinned = c_void_p()
    check(cuda.cuMemHostAlloc(byref(pinned), c_uint64(4), 0))

    def item():
        cuda.cuMemcpyDtoHAsync_v2(pinned, buffer, c_uint64(4), None), cuda.cuStreamSynchronize(None)

    item.__code__ = item.__code__.replace(co_filename="/site-packages/tensor.py")
    for _ in range(int(launches) // 10):
        for _ in range(10):
            launch(noted=[])
        item()  # the read
        time.sleep(0.001)


def many_waits(count):
    for number in range(int(count)):
        exec(compile("cuda.cuStreamSynchronize(None)", f"/{number}.py", "exec"))


def allocate(*libraries):
    for library in libraries:
        ctypes.CDLL(library).allocate()  # the allocation's line


def many_stacks(count):
    for line in range(int(count)):
        exec(compile("\n" * (line % 100) + "launch(noted=[])", f"/{line}.py", "exec"), globals())


def thread_at_exit():
    """The first thread launches while the main one runs code that has no builtins."""
    atexit.register(lambda: (ending.set(), last.join()))
    ending, started = threading.Event(), threading.Event()
    first = on_thread(lambda: (started.wait(), launch()))
    names = {"__builtins__": {}, "start": started.set, "alive": first.is_alive}
    exec("start()\nwhile alive(): pass", names)
    on_thread(launch).join()
    last = on_thread(lambda: (ending.wait(), launch()))


def exit_under_threads():
    """The interpreter frees the frames of daemon threads as it ends."""

    def spin(depth):
        while not depth:
            launching.set()
            cuda.cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        spin(depth - 1)

    nothing, launching = c_void_p(), threading.Event()
    check(cuda.cuModuleGetFunction(byref(nothing), module, b"_Z7nothingv"))
    for _ in range(8):
        on_thread(lambda: spin(250))
    launching.wait()
    # The test's preloaded library sets this once ktrace has begun to read a stack.
    while not ctypes.c_int.in_dll(ctypes.CDLL(None), "is_reading").value:
        time.sleep(0.001)
    time.sleep(0.05)
    if os.fork() == 0:
        atexit._run_exitfuncs()
        os._exit(0)
    os.wait()
    sys.exit(7)


if __name__ == "__main__":
    start(sys.argv[1])
    globals()[sys.argv[2]](*sys.argv[3:])
    check(cuda.cuCtxSynchronize())
    print(json.dumps(stacks))
