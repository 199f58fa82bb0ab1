"""A small preset of each core, and the benches that run on it.

`make test` runs these, and so do the measurements of mutation and coverage in `verification/`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import hd_models
import numpy as np
import stridehd_models
from networks import KINDS, Builder
from video_models import FEATURES, random_video_model

from hdforge.flows import video_rtl
from hdforge.flows.stridehd_designs import design
from hdforge.modelfile import save_model
from hdforge.rtl.common.verilog import to_verilog
from hdforge.rtl.hd.core import HdCore
from hdforge.rtl.nnpe.core import NnpeCore
from hdforge.spec.geometry import Window
from hdforge.spec.hd_core import HdCoreSpec, HdHardware
from hdforge.spec.nnpe import NnpeModel, NnpeSpec
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.stridehd_folded import Capacity
from hdforge.spec.system import GATEABLE
from hdforge.spec.video import VideoModel, VideoSpec
from hdforge.tb.hd.script import Phase
from hdforge.tb.hydrate.script import Script, random_clip
from hdforge.tb.job import Job
from hdforge.tb.runner import run_bench

TOP = "dut"
ROOMY = Capacity(
    lanes=3,
    max_side=6,
    max_channels=3,
    max_pixel_bits=16,
    max_features=40,
    max_levels=6,
    max_patterns=8,
    max_rows=3,
    max_address_bits=3,
    max_columns=3,
    max_placements=6,
    max_classes=5,
)
TINY = Engine(
    arrays=1, lanes=16, segments=2, output_lanes=2, buffer_bytes=1024, weight_words=32, bus_bits=64
)


@dataclass(frozen=True)
class Bench:
    """`hdforge.tb.<module>` with its job. No test may take more than `cycle_limit` cycles."""

    module: str
    job: Job
    cycle_limit: int
    # More model files for the job's folder, by name.
    models: Mapping = field(default_factory=dict)

    def run(self, verilog, folder, simulator="verilator", **options):
        strict = {"cycle_limit": self.cycle_limit, "cover": True}
        # Icarus is too slow for a reset in every cycle.
        strict["thorough"] = simulator == "verilator"
        replace(self.job, settings={**self.job.settings, **strict}).save(folder)
        for name, model in self.models.items():
            save_model(model, folder / f"{name}.hdm")
        where = {"top": TOP, "simulator": simulator, "folder": folder}
        return run_bench(
            f"hdforge.tb.{self.module}", sources={"dut.v": verilog}, **where, **options
        )


@dataclass(frozen=True)
class Preset:
    core: str
    verilog: str
    benches: list[Bench]
    # Instances that are cores with presets of their own.
    inner_cores: tuple[str, ...] = ()


def _stridehd(model, hardware):
    chosen = design(model, hardware, source="preset")
    core = chosen.build()
    facts = chosen.facts(core)
    timing = {"latency": facts["latency_cycles"], "cycles": facts["cycles_per_sample"]}
    return to_verilog(core, top=TOP).text, Job(model, {"set": hardware, **timing})


def _parallel(hardware, **shape):
    model = stridehd_models.random_model(placements=((0, 0), (0, 1), (1, 1)), **shape)
    verilog, job = _stridehd(model, hardware)
    modules = ["core", "control"] if "tables" in hardware else ["core"]
    return Preset(
        "StrideHD parallel", verilog, [Bench(f"stridehd.{m}", job, 8_000) for m in modules]
    )


def _full_models():
    """They use all of `ROOMY`, and with a single row hide no tap behind another table."""
    full = partial(stridehd_models.random_model, levels=6, patterns=8, columns=3, classes=5)
    grid = list(np.ndindex(2, 3))
    deep = full(height=6, width=6, rows=3, placements=grid)
    wide = full(height=6, width=6, rows=1, placements=grid, seed=3)
    colour = full(height=3, width=4, channels=3, pixel_bits=16, rows=1, placements=grid)
    dense = wide.tables | (np.random.default_rng(0).random(wide.tables.shape) < 0.8)
    last_pixels = np.maximum(wide.taps, (0, 5, 2))
    halves = np.arange(wide.votes_for.size).reshape(wide.votes_for.shape) % 2
    return [
        deep,
        replace(deep, tables=deep.tables | True),
        # Every score reaches its highest bit, and the full one by all kinds of step.
        *(replace(wide, tables=dense, votes_for=0 * wide.votes_for + c) for c in range(5)),
        # Two high scores overtake one another.
        *(replace(wide, tables=dense, votes_for=halves * step + 2) for step in (1, -2)),
        *(full(height=6, width=6, rows=1, pool=pool, seed=4) for pool in ((4, 5), (5, 4), (6, 6))),
        full(height=6, width=6, rows=1, placements=[(0, 0), (5, 0), (0, 0)], seed=1),
        full(height=6, width=6, rows=1, seed=2),
        # Class 0 wins without a single vote.
        replace(wide, tables=wide.tables & False, votes_for=0 * wide.votes_for + 3),
        _transparent(replace(wide, taps=last_pixels, placements=wide.placements[:1])),
        colour,
        _transparent(colour),
        _transparent(replace(colour, thresholds=0xFFFF - colour.thresholds)),
    ]


def _transparent(model):
    """Every plane is tapped, and every tap that is low is a vote."""
    taps = model.taps.copy()
    taps[..., 0] = np.arange(taps[..., 0].size).reshape(taps.shape[:-1]) % model.thresholds.size
    bits = np.arange(1 << model.address_bits)[:, None] >> np.arange(model.address_bits) & 1
    return replace(model, taps=taps, tables=np.broadcast_to(bits == 0, model.tables.shape).copy())


def _folded():
    small = stridehd_models.random_model(
        height=4, width=3, pool=(2, 2), patterns=4, address_bits=2, columns=2
    )
    verilog, job = _stridehd(small, {"architecture": "folded"} | ROOMY.as_settings)
    models = {f"fits_{seed}": stridehd_models.random_model_within(ROOMY, seed) for seed in range(8)}
    models |= {f"fits_full_{at:02}": model for at, model in enumerate(_full_models())}
    models["too_large"] = stridehd_models.random_model(address_bits=4)
    benches = [Bench("stridehd.folded", job, 130_000, models), Bench("stridehd.core", job, 30_000)]
    return Preset("StrideHD folded", verilog, benches)


def _hd():
    model = hd_models.random_model(features=22, dimensions=300, window=3, counter_bits=3, classes=4)
    hardware = {"lanes": 8, "class_slots": 5, "counter_banks": 3}
    verilog = to_verilog(HdCore(HdCoreSpec(model, HdHardware(**hardware))), top=TOP).text
    job = Job(model, {"set": hardware})
    return Preset(
        "HD",
        verilog,
        [
            Bench("hd.core", job, 60_000),
            Bench("hd.sequencer", job, 60_000),
            Bench("hd.registers", job, 60_000),
        ],
    )


def _nnpe():
    def job(builder):
        model = NnpeModel(spec=NnpeSpec(network=builder.network(), engine=TINY))
        return Job(model, arrays={"codes": builder.inputs(1)})

    every_kind = Builder((4, 3, 3))
    every_kind.conv(5, Window(kernel=(2, 3), stride=(1, 1), pad=(1, 1)), (4, 3))
    for kind in [*dict.fromkeys(KINDS), "lstm"]:
        every_kind.random_layer(kind)
    residual = Builder((2, 2, 4))
    start = residual.conv(4, Window(), (2, 2))
    residual.conv(9, Window(), (2, 2))
    residual.conv(4, Window(), (2, 2), residual=start)
    limits = {
        "instructions": 60_000,
        "transfers": 60_000,
        "sequencer": 400_000,
        "pool_limit": 1_100_000,
    }
    benches = [Bench("nnpe.core", job(every_kind), 6_000)]
    benches += [Bench(f"nnpe.{module}", job(residual), limit) for module, limit in limits.items()]
    return Preset("NNPE", to_verilog(NnpeCore(TINY), top=TOP).text, benches)


def system_job(model):
    phases = [Phase("classify", "", 1), Phase("learn", "new", 1), Phase("correct", "class 0", 1)]
    clips = [random_clip(model.spec, 3, seed=seed) for seed in range(len(phases))]
    return Script(clips, phases).job(model)


def _system():
    # A frame takes more than one burst, and its folds fill their granules.
    backbone = Builder((21, 25, 1))
    backbone.conv(FEATURES, Window(kernel=(2, 2), stride=(2, 2)), (11, 13))
    backbone.pool("max", Window(kernel=(3, 2)), (1, 1))
    spec = dict(random_video_model(recurrent=True).spec) | {"backbone": backbone.network()}
    model = VideoModel(spec=VideoSpec(**spec))
    (verilog,) = video_rtl.generate(model, {}, top=TOP).verilog.values()
    job = system_job(model)
    benches = [Bench("hydrate.interconnect", job, 40_000), Bench("hydrate.core", job, 70_000)]
    return Preset("System", verilog, benches, GATEABLE)


_SHARED = {"channels": 3, "columns": 2, "rows": 1, "patterns": 14, "classes": 5}
PRESETS: dict[str, Callable[[], Preset]] = {
    "constant": cache(partial(_parallel, {"pixels_per_beat": 4}, **_SHARED)),
    "loadable": cache(partial(_parallel, {"tables": "loadable", "pixels_per_beat": 7})),
    "folded": cache(_folded),
    "hd": cache(_hd),
    "nnpe": cache(_nnpe),
    "system": cache(_system),
}
