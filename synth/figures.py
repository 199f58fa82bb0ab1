"""The figures of a report that are compared, and the keys that say what they rest on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hdforge.synth.report import HEADINGS, fpga_headings


class Figure(NamedTuple):
    heading: str
    # 1 if a rise is a loss, -1 if a fall is, and 0 if neither.
    loss: int = 1


FIGURES = {key: Figure(heading) for key, heading in HEADINGS.items()} | {
    "area": Figure("area"),
    "logic_area": Figure("cell area"),
    "memory_area": Figure("memory area"),
    "fmax_mhz": Figure("fastest clock, MHz", -1),
    # Power rises with the clock, so energy is what the gate watches.
    "clock_mhz": Figure("clock for power, MHz", 0),
    "power_mw": Figure("power, mW", 0),
    "energy_per_cycle_pj": Figure("pJ per cycle", 0),
    "energy_per_sample_nj": Figure("nJ per sample"),
    "energy_per_frame_nj": Figure("nJ per frame"),
    "cycles_per_sample": Figure("cycles per sample"),
    "cycles_per_frame": Figure("cycles per frame"),
    "samples_per_second": Figure("samples per second", -1),
    "frames_per_second": Figure("frames per second", -1),
    "table_bits": Figure("table bits"),
    "model_bits": Figure("model bits"),
    "validation_accuracy": Figure("validation accuracy", -1),
    "accuracy": Figure("accuracy", -1),
}
ORIGINS = {
    "target": "target",
    "tool": "tool",
    "device": "device",
    "router": "router",
    "timer": "timer",
    "liberty": "Liberty",
    "memory_prices": "memory prices",
    "activity": "activity",
    "cycles_source": "cycles",
}


def total_headings(comparison: Mapping[str, Any]) -> dict[str, str]:
    own = fpga_headings(report["target"] for report in comparison["reports"])
    return {key: own.get(key, FIGURES[key].heading) for key in comparison["totals"]}
