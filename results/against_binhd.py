"""StrideHD's Table 5."""

import tempfile
from pathlib import Path

import numpy as np

import hdforge
from benchmarks.common import images
from results.families import NAMES, PAPER_ACCURACY, by_size
from results.lab import Lab, Numbers, experiment
from results.page import compose, outcome, prose, table
from results.stridehd_runs import ITERATIVE, SINGLE_PASS

CLOCK_MHZ = 100
# The HD core takes thousands of cycles for an image, and StrideHD's about a hundred.
_SAMPLES = {"record": 6, SINGLE_PASS: 100, ITERATIVE: 100}
_SUMS = (
    "memory_bits",
    "logic_area",
    "memory_area",
    "area",
    "logic_power_mw",
    "memory_power_mw",
    "power_mw",
)
_ROWS = {
    "accuracy": ("Test accuracy, %", 1e-2),
    "memory_bits": ("Memory, KiB", 8192),
    "logic_area": ("Logic area, mm²", 1e6),
    "memory_area": ("Memory area, mm² (estimate)", 1e6),
    "logic_power_mw": ("Logic power, mW", 1),
    "memory_power_mw": ("Memory power, mW (estimate)", 1),
    "cycles_per_sample": ("Cycles an image", 1),
    "energy": ("Energy an image, nJ", 1),
}
_RATIOS = {
    "memory_bits": ("Memory", 27.6),
    "area": ("Area", 9.9),
    "power_mw": ("Power at one clock", 28.8),
    "energy": ("Energy an image", None),
}


@experiment
def asic(lab: Lab, *, data: images.ImageSet, model: Path, liberty: Path, samples: int) -> Numbers:
    with tempfile.TemporaryDirectory() as folder:
        shown = Path(folder, "images.npz")
        np.savez(shown, x=data.test.x[:samples], y=data.test.y[:samples])
        return hdforge.synthesise(
            model, target="asic", liberty=liberty, data=shown, samples=samples, clock_mhz=CLOCK_MHZ
        )


def _measured(lab: Lab, family: str) -> Numbers:
    runs = by_size(lab, family)
    enough = (run for run in runs if run["validation"] >= PAPER_ACCURACY)
    run, data = next(enough, runs[-1]), images.read("mnist")
    report = asic(lab, data=data, model=run["model"], liberty=lab.liberty, samples=_SAMPLES[family])
    blocks = [each for name, each in report["blocks"].items() if name != "learner"]
    sums = {key: sum(block[key] for block in blocks) for key in _SUMS}
    energy = sums["power_mw"] / CLOCK_MHZ * report["cycles_per_sample"]
    return report | sums | {"accuracy": run["accuracy"], "energy": energy}


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def section(lab: Lab) -> str:
    cores = binhd, single, iterative = [_measured(lab, family) for family in _SAMPLES]

    def ratio_row(key: str) -> list[str]:
        name, paper = _RATIOS[key]
        own, retrained = (binhd[key] / core[key] for core in (single, iterative))
        quoted = [f"{paper}x", outcome(own >= paper)] if paper else ["", ""]
        return [name, quoted[0], f"{_number(own)}x", quoted[1], f"{_number(retrained)}x"]

    return compose(
        "StrideHD: against BinHD on an ASIC (Table 5)",
        prose(f"""
            Of each kind in Fig. 8, the smallest model with {PAPER_ACCURACY:.1%} on the validation
            images, or else the largest. BinHD is [the HD core](hd-core.md) with stored items, less
            its `learner` block. Both cores have their default hardware settings, and their memory
            includes buffers.

            The library is `{binhd["liberty"]}`, mapped by {binhd["tool"]} and timed by
            {binhd["timer"]}. Power is at {CLOCK_MHZ} MHz, with the activity of the first
            {_SAMPLES["record"]} test images for BinHD and {_SAMPLES[SINGLE_PASS]} for StrideHD.
            Memory is priced by [a rough per-bit model](asic.md#memories), and every ratio of area,
            power or energy rests on it."""),
        table(
            ["", "BinHD", NAMES[SINGLE_PASS], NAMES[ITERATIVE]],
            [
                [name, *(_number(core[key] / unit) for core in cores)]
                for key, (name, unit) in _ROWS.items()
            ],
        ),
        table(
            ["BinHD over StrideHD", "Paper", "Single pass", "Reached", "Iterative"],
            map(ratio_row, _RATIOS),
        ),
        prose(f"""
            At one clock, StrideHD classifies
            {binhd["cycles_per_sample"] / single["cycles_per_sample"]:,.0f} times as many images, so
            energy is the fairer measure, though it rests on those settings. The paper gives no
            rates. It used a 65 nm library, and
            priced memory as main memory in CACTI. Memory is then 96.9% of StrideHD's area and 99.1%
            of its power. Here it is {single["memory_area"] / single["area"]:.0%} and
            {single["memory_power_mw"] / single["power_mw"]:.0%}."""),
    )
