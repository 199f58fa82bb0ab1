import runpy
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "quantise_resnet.py"


@pytest.mark.full
def test_resnet50_keeps_its_answers():
    benchmark = runpy.run_path(str(BENCHMARK))
    figures = benchmark["measure"](benchmark["fetch_graph"]("timm/resnet50.tv_in1k"))
    assert round(figures["float top-1"] - figures["top-1"], 6) <= 1.0
    assert figures["same answer"] >= 96.5
