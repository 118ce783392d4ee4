"""The structs and functions of <ktrace/reader.h> and <ktrace/replay.h>, for ctypes."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_size_t,
    c_ssize_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any


def struct(name: str, /, **members: Any) -> Any:
    return type(name, (Structure,), {"_fields_": list(members.items())})


LogCallback = CFUNCTYPE(None, c_char_p, c_void_p)
Error = struct("Error", kind=c_int, message=c_char * 1024)
Kernel = struct("Kernel", name=c_char_p, signature=c_char_p, mangled=c_char_p, label=c_char_p)
Shape = struct("Shape", grid=c_uint32 * 3, block=c_uint32 * 3, shared_bytes=c_uint32)
Frame = struct("Frame", file=c_char_p, function=c_char_p, line=c_uint32)
Where = struct(
    "Where",
    line=POINTER(Frame),
    range_count=c_size_t,
    ranges=POINTER(c_char_p),
    module=c_char_p,
    op=c_char_p,
    step=c_uint32,
    pass_=c_int,
)
CaptureInfo = struct(
    "CaptureInfo",
    target=c_char_p,
    device=c_char_p,
    host=c_char_p,
    compute_capability=c_uint32,
    driver_version=c_uint32,
    pid=c_int32,
    rank=c_int32,
    operation_count=c_size_t,
    buffer_count=c_size_t,
    gap_count=c_size_t,
    no_output=c_char_p,
    is_recording=c_bool,
)
Operation = struct(
    "Operation",
    kind=c_int,
    id=c_uint64,
    nth=c_uint64,
    kernel=POINTER(Kernel),
    shape=Shape,
    argument_count=c_size_t,
    outcome=c_int,
    error=c_int32,
    error_name=c_char_p,
    where=POINTER(Where),
)
Argument = struct(
    "Argument", type=c_char_p, bytes=c_void_p, size=c_size_t, buffer=c_ssize_t, offset=c_uint64
)
Buffer = struct(
    "Buffer",
    address=c_uint64,
    size=c_uint64,
    memory=c_char_p,
    variable=c_char_p,
    dtype=c_char_p,
    changed=c_bool,
    dropped_bytes=c_uint64,
)
Gap = struct("Gap", kind=c_char_p, text=c_char_p)
Tensor = struct(
    "Tensor",
    name=c_char_p,
    dtype=c_char_p,
    buffer=c_size_t,
    offset=c_uint64,
    size=c_uint64,
    rank=c_size_t,
    shape=POINTER(c_uint64),
    has_shape=c_bool,
    strides=POINTER(c_uint64),
    element_size=c_size_t,
    role=c_char_p,
)
Process = struct(
    "Process",
    name=c_char_p,
    has_trace=c_bool,
    running=c_bool,
    complete=c_bool,
    pid=c_int32,
    rank=c_int32,
    host=c_char_p,
    command=c_char_p,
    launch_count=c_uint64,
    warning_count=c_size_t,
    warnings=POINTER(c_char_p),
)
Launch = struct(
    "Launch",
    id=c_uint64,
    nth=c_uint64,
    kernel=POINTER(Kernel),
    shape=Shape,
    stream=c_uint32,
    device=c_uint32,
    error=c_int32,
    call_start=c_uint64,
    call_end=c_uint64,
    gpu_start=c_uint64,
    gpu_end=c_uint64,
    capture=c_ssize_t,
    where=POINTER(Where),
)
Timing = struct(
    "Timing",
    samples=c_uint,
    median_us=c_double,
    lower_quartile_us=c_double,
    upper_quartile_us=c_double,
)
Result = struct(
    "Result",
    verdict=c_int,
    reason=c_char_p,
    kernel=c_char_p,
    error=c_int32,
    compared_bytes=c_uint64,
    differing_bytes=c_uint64,
    differing_buffers=c_size_t,
    largest_error=c_double,
    runs=c_uint64,
    distinct_outputs=c_uint64,
    moved_buffers=c_size_t,
    time=POINTER(Timing),
    recorded_time=POINTER(Timing),
    left_out_bytes=c_uint64,
    differing_downloads=c_uint64,
    failed_launch=c_uint64,
    first_difference=c_uint64,
    varying_count=c_size_t,
    varying=POINTER(c_uint64),
    poisoned_bytes=c_uint64,
    perturbed_bytes=c_uint64,
)
Difference = struct(
    "Difference",
    buffer=c_size_t,
    offset=c_uint64,
    bytes=c_uint64,
    dtype=c_char_p,
    expected=c_double,
    got=c_double,
    tensor=c_char_p,
    rank=c_size_t,
    index=POINTER(c_uint64),
)

OUTCOMES = ("unknown", "finished", "faulted", "rejected", "timed_out")
PHASES = {"before": 0, "after": 1}
SESSION_MOVE = 1
REPLAY_TIME = 1
REPLAY_PERTURB = 8
REPLAY_NO_POISON = 16

Handle = c_void_p
# A function with this result takes a ktrace_error after the listed parameters, and returns 0 or -1.
STATUS = object()

# For each function without its `ktrace_`: the result, and then the parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "set_log_callback": (None, LogCallback, c_void_p),
    "version": (c_char_p,),
    "capture_open": (STATUS, c_char_p, POINTER(Handle)),
    "capture_close": (None, Handle),
    "capture_describe": (POINTER(CaptureInfo), Handle),
    "capture_operation": (POINTER(Operation), Handle, c_size_t),
    "capture_argument": (POINTER(Argument), Handle, c_size_t, c_size_t),
    "capture_frame": (POINTER(Frame), Handle, c_size_t, c_size_t),
    "capture_buffer": (POINTER(Buffer), Handle, c_size_t),
    "capture_gap": (POINTER(Gap), Handle, c_size_t),
    "capture_tensor": (POINTER(Tensor), Handle, c_size_t),
    "capture_view": (STATUS, Handle, c_char_p, POINTER(POINTER(Tensor))),
    "capture_read": (STATUS, Handle, c_size_t, c_int, c_uint64, c_void_p, c_size_t),
    "capture_read_tensor": (STATUS, Handle, c_size_t, c_int, c_void_p, c_size_t),
    "widen": (STATUS, c_char_p, c_void_p, c_size_t, c_void_p),
    "run_open": (STATUS, c_char_p, POINTER(Handle)),
    "run_close": (None, Handle),
    "run_process_count": (c_size_t, Handle),
    "run_process": (STATUS, Handle, c_size_t, POINTER(POINTER(Process))),
    "run_launch": (STATUS, Handle, c_size_t, c_uint64, POINTER(POINTER(Launch))),
    "run_capture_count": (c_size_t, Handle),
    "run_open_capture": (STATUS, Handle, c_size_t, POINTER(Handle)),
    "session_open": (STATUS, Handle, c_uint, POINTER(Handle)),
    "session_close": (None, Handle),
    "session_cancel": (None, Handle),
    "session_load_code": (STATUS, Handle, c_char_p, c_char_p, c_char_p),
    "session_set_shape": (STATUS, Handle, c_size_t, POINTER(Shape)),
    "session_set_tolerance": (STATUS, Handle, c_double, c_double),
    "session_add_view": (STATUS, Handle, c_char_p),
    "session_set_timeout": (STATUS, Handle, c_double),
    "session_set_repeat": (STATUS, Handle, c_uint64),
    "session_replay": (STATUS, Handle, c_uint, POINTER(POINTER(Result))),
    "session_difference": (POINTER(Difference), Handle, c_size_t),
    "verdict_name": (c_char_p, c_int),
}
