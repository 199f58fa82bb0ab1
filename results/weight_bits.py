"""HyDRATE's Figure 5."""

from matplotlib.axes import Axes

from benchmarks import power_of_two
from benchmarks.common import images
from benchmarks.common.figures import accuracy_axis, mark_quoted, ticks_at
from benchmarks.video import accuracy
from hdforge.spec.nnpe_numbers import WEIGHT_BITS
from hdforge.synth.plots import COLOURS
from hdforge.train.power_of_two import Distillation, distil
from hdforge.train.video.head import float_head, quantised_head
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.videos import PRESETS, STYLES, Video, open_video

_PAPER_BITS = 2.79
_IMAGES = "fashion-mnist"


@experiment
def head_bits(lab: Lab, *, video: Video) -> Numbers:
    trained = float_head(*video.training, video.settings)
    heads = (quantised_head(*trained, bits=bits) for bits in WEIGHT_BITS)
    return {"accuracy": [accuracy(video.rebundled(head=each), video.test) for each in heads]}


@experiment
def network_bits(
    lab: Lab, *, data: images.ImageSet, network: str, bits: int | Distillation
) -> Numbers:
    training, validation, test = power_of_two.read_parts(_IMAGES)
    teacher = power_of_two.trained(network, training, validation, lab.cache / "networks")
    calibration = training[0][: power_of_two.CALIBRATION_IMAGES]
    if isinstance(bits, Distillation):
        return power_of_two.measure(distil(teacher, *training, bits).module, calibration, test)[0]
    return power_of_two.measure(teacher, calibration, test, bits=bits)[0]


def section(lab: Lab) -> str:
    heads = {p: head_bits(lab, video=open_video(lab, p))["accuracy"] for p in PRESETS}
    *compiled, student = (
        network_bits(lab, data=images.read(_IMAGES), network=lab.sizes.network, bits=bits)
        for bits in (*WEIGHT_BITS, Distillation(mean_bits=_PAPER_BITS))
    )
    whole, teacher = [run["compiled"] for run in compiled], compiled[0]["float"]

    def draw(small: Axes, video: Axes) -> None:
        small.plot(WEIGHT_BITS, whole, "o-", color=COLOURS[2], label="Compiled")
        small.plot(student["bits"], student["compiled"], "D", color=COLOURS[3], label="Distilled")
        small.axhline(teacher, color=COLOURS[2], linestyle=":", label="Float")
        for preset, curve in heads.items():
            video.plot(WEIGHT_BITS, curve, "o-", **STYLES[preset])
        for axes, title in ((small, "(a) A small network"), (video, "(b) The video heads")):
            mark_quoted(axes.axvline, _PAPER_BITS, "The paper's mean width")
            ticks_at(axes, WEIGHT_BITS)
            accuracy_axis(axes)
            axes.set_xlabel(f"{title}: bits a weight")

    rows = [["Small network", *(f"{x:.2%}" for x in (*whole, student["compiled"], teacher))]]
    rows += [[f"`{p}`, the head", *(f"{x:.1%}" for x in each), "", ""] for p, each in heads.items()]
    widths = [*(f"{bits} bits" for bits in WEIGHT_BITS), f"Distilled to {student['bits']:.2f}"]
    return compose(
        "HyDRATE: weight bits (Fig. 5)",
        prose(f"""
            The paper retrains ResNet50 and its LSTM at each width. **That is not repeated**, and
            our video backbone [keeps about 4 bits](quantisation.md#figures). Two smaller
            experiments stand in, with one seed each:

            (a) The `{lab.sizes.network}` of `examples/small_networks.py`, with
            {student["weights"]:,} weights, on Fashion-MNIST: compiled with `--bits`, and
            [distilled](power-of-two-training.md) by the paper's method.

            (b) The video models, with one float head quantised to each width."""),
        figure(lab, "weight_bits", "Accuracy against bits a weight", draw, columns=2),
        table(["", *widths, "Float"], rows),
        prose(f"The paper's `lrcn` has {_PAPER_BITS} bits a weight, and scores 63.9% with HD."),
    )
