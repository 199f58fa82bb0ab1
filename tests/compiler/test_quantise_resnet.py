import runpy
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "quantise_resnet.py"


pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def figures():
    benchmark = runpy.run_path(str(BENCHMARK))
    return benchmark["measure"](benchmark["fetch_graph"]("timm/resnet50.tv_in1k"))


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="2.0 points lost, 93.8% the same")
def test_resnet50_meets_its_goals(figures):
    assert round(figures["float top-1"] - figures["top-1"], 6) <= 1.0
    assert round(figures["same answer"], 6) >= 96.5


def test_resnet50_gets_no_worse(figures):
    # The measured level, with room for a few photos.
    assert round(figures["float top-1"] - figures["top-1"], 6) <= 2.6
    assert round(figures["same answer"], 6) >= 93.0
    assert figures["logit error"] <= 12.5
