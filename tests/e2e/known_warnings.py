"""Patterns for `kt.allow_warnings()`, for the warnings that many tests cause on purpose."""

# A launch that faults, or that is still running at the exit, has no times in the trace.
NO_GPU_TIMES = r"\d+ launch(es)? ha(s|ve) no GPU times"
# A selected launch that comes after a fault cannot have its inputs saved.
AFTER_FAULT = r"(has no inputs|was not captured|was not watched): .*CUDA_ERROR_"

# The recorder was killed, or could not keep up.
RECORDER_DIED = "the recorder died"
RECORDING_STOPPED = r"is incomplete: recording stopped after launch \d+"
ROWS_DROPPED = r"is incomplete: \d+ launches and events were dropped"
KEEP_DROPPED = "--keep dropped the older part of this trace"

# What --on-fault, --on-nan and --on-inf report.
FAULT_FOUND = r"launch \d+ \(.*\) failed with CUDA_ERROR_\w+; capturing its inputs"
NO_FAULT_FOUND = "nothing was captured: no watched launch faulted"
NAN_FOUND = r"launch \d+ \(.*\) wrote (the first|an?) (NaN|infinity)"
NAN_UNCHECKED = r"\d+ of \d+ launches went unchecked"  # a warning only in runs of older releases

COLLECTIVE_SKIPPED = r"collectives such as \w+ are captured only when --kernel names them"
CUPTI_TAKEN = "not tracing: another tool holds CUPTI"

# The source is not exactly what the application was built from.
SOURCE_CHANGED = "has changed since the build"
OTHER_CODE = "it compiles to other (instructions|constants or registers) than the application ran"
