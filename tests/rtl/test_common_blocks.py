import pytest
from benches import run

from hdforge.rtl.common.bit_counter import BitCounter
from hdforge.tools import SIMULATORS


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("width", [2, 6, 63, 255])
def test_bit_counter(width, simulator, tmp_path):
    counter = BitCounter(width)
    assert run("common.bit_counter", counter, simulator, tmp_path, latency=counter.latency)
