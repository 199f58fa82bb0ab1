"""StrideHD's Table 4."""

import numpy as np

from benchmarks.common import images
from results import encoders, stridehd_runs
from results.families import NAMES, PAPER_ACCURACY, largest_baseline
from results.lab import Lab
from results.page import compose, kibibytes, outcome, prose, table
from results.stridehd_runs import ITERATIVE, SINGLE_PASS

_PAPER_LEAD, _PAPER_GAIN = 13.56, 11.33


def section(lab: Lab) -> str:
    rows, means = [], {}
    for preset in stridehd_runs.NAMES:
        runs = [
            [stridehd_runs.run(lab, data, preset, seed=seed) for seed in range(lab.sizes.seeds)]
            for data in map(images.read, images.TITLES)
        ]
        scores = 100 * np.array([[run["accuracy"] for run in each] for each in runs])
        cells = [f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for each in scores]
        rows.append([NAMES[preset], kibibytes(runs[0][0]["bits"]), *cells])
        means[preset] = scores.mean(axis=1)
    first_passes, retrained = [], []
    for encoder in encoders.NAMES:
        runs = [largest_baseline(lab, name, encoder) for name in images.TITLES]
        first_passes += [100 * run["curve"][0] for run in runs]
        retrained.append([100 * run["accuracy"] for run in runs])
        for mode, epoch in (("single pass", 0), ("iterative", -1)):
            cells = [f"{100 * run['curve'][epoch]:.1f}" for run in runs]
            rows.append([f"{NAMES[encoder]}, {mode}", kibibytes(runs[0]["bits"]), *cells])

    single, iterative = means[SINGLE_PASS], means[ITERATIVE]
    lead = single.mean() - np.mean(first_passes)
    beaten = np.array(list(images.TITLES.values()))[np.max(retrained, axis=0) > iterative]
    claims = [
        ("MNIST after a single pass, %", 100 * PAPER_ACCURACY, single[0]),
        ("Mean lead over the baselines after a single pass, points", _PAPER_LEAD, lead),
        ("Mean gain from retraining, points", _PAPER_GAIN, np.mean(iterative - single)),
    ]
    return compose(
        "StrideHD: four data sets (Table 4)",
        prose(f"""
            Test accuracy in percent. StrideHD's rows are its two presets, as the mean and range of
            {lab.sizes.seeds} seeds. The baselines have one seed and
            {lab.sizes.baseline_dimensions[-1]:,} dimensions. No setting is tuned to any set but
            MNIST. SMILES is tested on as many smiling faces as others, so guessing scores 50%. The
            record-based encoder sees those faces at 32x32, to fit the HD classifier's limit."""),
        table(["Model", "Memory on MNIST", *images.TITLES.values()], rows),
        table(
            ["The paper's text", "Paper", "hdforge", "Reached"],
            [
                [name, f"{paper:g}", f"{own:.1f}", outcome(own >= paper)]
                for name, paper, own in claims
            ],
        ),
        prose(f"""
            Once retrained, a baseline beats StrideHD on **{" and ".join(beaten) or "no set"}**.

            The table's own entries are not in the paper's text. Its lead is at equal memory,
            whereas the baselines here have far more than StrideHD. Our retrained preset has a tenth
            of the single-pass preset's memory, so the gain is not at equal memory either."""),
    )
