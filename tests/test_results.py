"""The code behind docs/results.md, on a few made-up images and clips."""

import re
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from video_models import random_video_model
from videos import scene, write_video

import hdforge
from hdforge.spec.errors import CheckError

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.common import images
from results import baseline_runs, families, parameters, sacc_against_mac, videos
from results.__main__ import SECTIONS, rebuild
from results.lab import Lab, Sizes, experiment
from results.memory import bits_for
from results.orthogonality import relative_distances
from results.page import read_sections

TINY = Sizes(
    seeds=1,
    epochs=1,
    baseline_dimensions=(256,),
    video_dimensions=(256, 512),
    classes_left_out=1,
    noisy_clips_a_class=1,
    draws=1,
    network="cnn",
)
QUICK = ["orthogonality", "parameters", "memory", "retraining", "data_sets"]
QUICK += ["shots", "dimensions", "noise", "bit_flips", "traffic"]


def pictures(count, side, seed):
    """Class 0 is bright above, and class 1 below."""
    labels = np.arange(count) % 2
    bright = (np.arange(side) * 2 // side == labels[:, None])[..., None]
    noise = np.random.default_rng(seed).integers(0, 128, (count, side, side))
    return (noise + 127 * bright).astype(np.uint8), labels


def write_images(folder):
    for name, side in {"mnist": 12, "kmnist": 12, "fashion-mnist": 28}.items():
        (x, y), (x_test, y_test) = pictures(160, side, 0), pictures(20, side, 1)
        (folder / name).mkdir()
        for part, array in {
            "train-images": x,
            "train-labels": y,
            "t10k-images": x_test,
            "t10k-labels": y_test,
        }.items():
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            path = folder / name / f"{part}-idx{array.ndim}-ubyte"
            path.write_bytes(header + array.astype(np.uint8).tobytes())
    for index, (face, label) in enumerate(zip(*pictures(60, 46, 2), strict=True)):
        (folder / f"faces/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(face).save(folder / f"faces/{label}/{index}.png")
    with tarfile.open(folder / "smiles.tar.gz", "w:gz") as archive:
        archive.add(folder / "faces", "smiles")


def write_videos(folder):
    paths = {}
    for preset, window in zip(videos.PRESETS, (4, 2), strict=True):
        model = random_video_model(recurrent=preset == "lrcn", window=window)
        paths[preset] = folder / f"{preset}.hdm"
        hdforge.save_model(model, paths[preset])
    for seed, name in enumerate(model.spec.hd.classes * 4):
        part = "train" if seed < 3 * len(model.spec.hd.classes) else "test"
        write_video(folder / f"ucf101-19/{part}/{name}/{seed}.mkv", scene(seed, frames=4))
    return paths


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    write_images(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HDFORGE_DATA", str(folder))
        sweeps = {k: s._replace(values=s.values[1:2]) for k, s in parameters.SWEEPS.items()}
        patch.setattr(parameters, "SWEEPS", sweeps)
        patch.setattr(families, "_SHAPES", {k: each[:1] for k, each in families._SHAPES.items()})
        patch.setattr("results.memory.shipped_models", dict)
        patch.setattr("hdforge.train.video.features.cache_folder", lambda name: folder / name)
        yield Lab(
            cache=folder / "cache",
            figures=folder / "docs/results",
            sizes=TINY,
            video_models=write_videos(folder),
        )


def mark(name):
    on_cells = name in ("against_binhd", "sacc_against_mac")
    return [] if name in QUICK else [pytest.mark.asic if on_cells else pytest.mark.full]


@pytest.mark.parametrize("name", [pytest.param(name, marks=mark(name)) for name in SECTIONS])
def test_a_section_has_its_numbers_and_plots(lab, name):
    assert rebuild(lab, [name]) == []
    text = read_sections(lab.figures.with_suffix(".md"))[name]
    assert re.search(r"^\|.*\d.*\|$", text, re.MULTILINE) and not re.search(r"\bnan\b", text)
    for plot in re.findall(r"!\[.*\]\((.*)\)", text):
        assert ElementTree.parse(lab.figures.parent / plot).getroot().tag.endswith("svg")


def test_a_section_that_fails_leaves_the_page_as_it_was(lab, tmp_path):
    lab, page = replace(lab, figures=tmp_path / "results"), tmp_path / "results.md"
    assert rebuild(lab, ["traffic", "bit_flips"]) == []
    assert list(read_sections(page)) == ["bit_flips", "traffic"]
    before = page.read_text()
    swapped = dict.fromkeys(videos.PRESETS, lab.video_models["two-stream"])
    assert rebuild(replace(lab, video_models=swapped), ["traffic"]) == ["traffic"]
    assert rebuild(lab, ["bit_flips"]) == []
    assert page.read_text() == before


def test_an_experiment_runs_again_only_for_other_settings_or_content(tmp_path):
    lab, file, runs = Lab(cache=tmp_path, figures=tmp_path), tmp_path / "model", []

    @experiment
    def count(lab, **settings):
        runs.append(settings)
        return {"run": len(runs)}

    file.write_text("one")
    assert [count(lab, file=file, size=size)["run"] for size in (1, 2, 1)] == [1, 2, 1]
    file.write_text("two")
    assert count(lab, file=file, size=1)["run"] == 3


def test_the_record_baseline_is_the_model_that_it_saves(lab):
    run = baseline_runs.run(lab, images.read("mnist"), "record", 256)
    assert hdforge.evaluate(run["model"], "mnist")["accuracy"] == run["accuracy"] > 0.9
    assert hdforge.info(run["model"])["model_bits"] == run["bits"]


@pytest.mark.parametrize("ones", [0.05, 0.5])
def test_random_vectors_are_orthogonal_at_any_density(ones):
    vectors = np.random.default_rng(0).random((20, 4000)) < ones
    assert relative_distances(vectors).mean() == pytest.approx(1, abs=0.01)
    assert relative_distances(vectors[[0, 0]]) == [0]


def test_memory_is_interpolated_and_never_extrapolated():
    runs = [{"accuracy": 0.8, "bits": 100}, {"accuracy": 0.9, "bits": 400}]
    assert [bits_for(x, runs) for x in (0.7, 0.85, 0.95)] == [None, pytest.approx(200), None]


def test_one_wrong_sum_of_a_segment_is_caught():
    _, sums = sacc_against_mac.workload("mac")
    seen = sums[9:-11].tolist()
    sacc_against_mac.check_sums("mac", seen, sums)
    with pytest.raises(CheckError):
        sacc_against_mac.check_sums("mac", [*seen[:-1], seen[-1] + 1], sums)
