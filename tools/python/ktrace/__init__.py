"""Reads ktrace's runs and captures as NumPy arrays, and replays them. See docs/python.md."""

from ._capture import Argument, Buffer, Capture, Gap
from ._launch import Frame, Kernel, Where
from ._library import BadInputError, Error, UnavailableError, version
from ._replay import Difference, Result, Timing
from ._run import Launch, Process, Run, open
from ._tensor import Tensor

__version__ = version()

__all__ = [
    "Argument",
    "BadInputError",
    "Buffer",
    "Capture",
    "Difference",
    "Error",
    "Frame",
    "Gap",
    "Kernel",
    "Launch",
    "Process",
    "Result",
    "Run",
    "Tensor",
    "Timing",
    "UnavailableError",
    "Where",
    "open",
]
