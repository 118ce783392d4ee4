"""ktrace's own kernels share the correlation id of the launch that they read memory for."""

import pytest
from known_warnings import NO_FAULT_FOUND

# The stand-in reports exactly this for a launch, and twice as much for ktrace's own kernels.
STANDIN_LAUNCH_NS = 100_000
LONGEST_GPU_LAUNCH_NS = 3_000_000


@pytest.mark.parametrize("flag", ["--digest", "--on-nan", "--on-fault", "--all"])
def test_launches_keep_their_own_gpu_times(kt, flag):
    kt.allow_warnings(NO_FAULT_FOUND)
    kt.record("arena 65", flag, env={"STANDIN_KERNEL_NS": STANDIN_LAUNCH_NS})
    trace = kt.process()
    assert (len(trace["launches"]), trace["untimed"], trace["unmatched"]) == (2, 0, 0)
    lengths = [int(row["gpu_end"]) - int(row["gpu_start"]) for row in trace["launches"]]
    if kt.on_gpu:
        assert 0 < min(lengths) < LONGEST_GPU_LAUNCH_NS, lengths
    else:
        assert lengths == [STANDIN_LAUNCH_NS] * 2
