"""PyTorch on the CPU, with an operator of its own that launches a kernel through ctypes:
torch_on_standin.py CUBIN eager|compiled. It prints what it computes, and what Dynamo counted."""

import ctypes
import sys
import traceback
from ctypes import byref, c_float, c_int, c_uint64, c_void_p

import python_launches as app
from python_launches import check, cuda

app.start(sys.argv[1])  # CUDA starts before PyTorch is imported
import torch  # noqa: E402

divide = c_void_p()
check(cuda.cuModuleGetFunction(byref(divide), app.module, b"_Z6dividePKfPffi"))


def allocate():
    """The stand-in's device memory is the host's."""
    address = c_uint64()
    check(cuda.cuMemAlloc_v2(byref(address), c_uint64(128)))
    return torch.frombuffer((c_float * 32).from_address(address.value), dtype=torch.float32)


def launch(x: torch.Tensor) -> torch.Tensor:
    y = allocate().view(4, 8)
    values = c_uint64(x.data_ptr()), c_uint64(y.data_ptr()), c_float(2), c_int(0)
    arguments = (c_void_p * 4)(*map(ctypes.addressof, values))
    check(cuda.cuLaunchKernel(divide, 1, 1, 1, 32, 1, 1, 0, None, arguments, None))
    check(cuda.cuCtxSynchronize())
    return y


def backward(_, gradient):
    return halve(gradient)


for hidden in (launch, backward):
    hidden.__code__ = hidden.__code__.replace(co_filename="/site-packages/library.py")
halve = torch.library.custom_op("demo::halve", launch, mutates_args=())
halve.register_fake(torch.empty_like)
halve.register_autograd(backward)


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(3))

    def __call__(self, x):
        """As in transformers. Dynamo then traces PyTorch's own method, and guards its code."""
        return super().__call__(x)

    def forward(self, x):
        return halve(x)  # the layer's line


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(Layer() for _ in range(2))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


model = Model()
forward = torch.compile(model) if sys.argv[2] == "compiled" else model
x = allocate().fill_(8).view(4, 8).requires_grad_()
for _ in range(2):
    y = torch.nn.Identity()(forward(x))
    y.backward(allocate().fill_(1).view(4, 8))  # the backward call
print(y.sum().item(), x.grad.sum().item())
if sys.argv[2] == "compiled":
    counters = torch._dynamo.utils.counters
    print(dict(counters["stats"]), dict(counters["frames"]), dict(counters["graph_break"]))
try:
    model(None)
except AttributeError as error:
    print([(frame.name, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)][:6])
