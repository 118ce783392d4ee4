"""The example, which uses the runtime API: as machine code, and as PTX on per-thread streams."""

import h5py
import pytest

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("program", ["blur:", "blur-per-thread:"])
def test_the_example(kt, program):
    kt.record_harmlessly(program, "-k", "blur", "-n", "3")
    process = kt.process()
    assert [launch["nth"] for launch in process["launches"]] == [1, 2, 3, 4, 5]
    assert all(launch["gpu_end"] for launch in process["launches"])
    assert [e["kind"] for e in process["events"] if e["gpu_end"]] == [
        "copy", "memset", "copy", "copy",
    ]  # fmt: skip
    with h5py.File(kt.captures()[0]) as capture:
        assert list(capture["before/0"][:].view("f4")[498:503]) == [64, 256, 384, 256, 64]
        assert capture["after/1"][:].view("f4")[500] == 320
    kt.assert_same()
    assert kt.generated().startswith("same: ")
