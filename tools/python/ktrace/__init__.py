"""Captures a block's launches, reads them as NumPy arrays, and replays them. See docs/python.md."""

from . import _control
from ._capture import Argument, Buffer, Capture, Gap
from ._control import capture, record, release, step
from ._launch import Frame, Kernel, Where
from ._library import BadInputError, Error, UnavailableError, version
from ._replay import Difference, Result, Timing
from ._run import Launch, Process, Run, open
from ._tensor import Tensor

__version__ = version()

_control.prepare()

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
    "capture",
    "open",
    "record",
    "release",
    "step",
]
