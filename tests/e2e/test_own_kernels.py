"""ktrace's own kernels share the correlation id of the launch that they read memory for."""

import pytest
from known_warnings import NO_FAULT_FOUND

# A pass over the arena takes tens of milliseconds on the stand-in, and `scale` some microseconds.
LONGEST_LAUNCH_NS = 3_000_000


@pytest.mark.parametrize("flag", ["--digest", "--on-nan", "--on-fault", "--all"])
def test_launches_keep_their_own_gpu_times(kt, flag):
    kt.allow_warnings(NO_FAULT_FOUND)
    kt.record("arena 65", flag)
    trace = kt.process()
    assert (len(trace["launches"]), trace["untimed"], trace["unmatched"]) == (2, 0, 0)
    lengths = [int(row["gpu_end"]) - int(row["gpu_start"]) for row in trace["launches"]]
    assert 0 < min(lengths) < LONGEST_LAUNCH_NS, lengths
