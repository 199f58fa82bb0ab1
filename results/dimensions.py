"""HyDRATE's Figure 6."""

from matplotlib.axes import Axes

from benchmarks.common.figures import accuracy_axis, ticks_at
from benchmarks.video import Clips, accuracy, float_accuracy
from hdforge.train.video.windows import head_outputs
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.videos import PRESETS, STYLES, Video, open_video


@experiment
def at_dimensions(lab: Lab, *, video: Video, dimensions: int) -> Numbers:
    shape = video.model.spec.hd.model_copy(update={"dimensions": dimensions})
    return {"accuracy": accuracy(video.rebundled(hd=shape), video.test)}


@experiment
def without_hd(lab: Lab, *, video: Video) -> Numbers:
    head = video.model.spec.head
    outputs = (Clips(head_outputs(head, x), y) for x, y in (video.training, video.test))
    return {"accuracy": float_accuracy(*outputs), "clips": len(video.test.labels)}


def section(lab: Lab) -> str:
    sizes, videos = lab.sizes.video_dimensions, [open_video(lab, preset) for preset in PRESETS]
    curves = {
        video.preset: [at_dimensions(lab, video=video, dimensions=d)["accuracy"] for d in sizes]
        for video in videos
    }
    floats = {video.preset: without_hd(lab, video=video) for video in videos}

    def draw(axes: Axes) -> None:
        for preset, curve in curves.items():
            axes.plot(sizes, curve, "o-", **STYLES[preset])
            style = STYLES[preset] | {"label": f"{preset}, float classifier"}
            axes.axhline(floats[preset]["accuracy"], linestyle=":", **style)
        ticks_at(axes, sizes, doubling=True)
        accuracy_axis(axes)
        axes.set_xlabel("Dimensions, D")

    def row(preset: str) -> list[str]:
        return [f"`{preset}`", *(f"{x:.1%}" for x in (*curves[preset], floats[preset]["accuracy"]))]

    share, clips = floats["lrcn"]["accuracy"], floats["lrcn"]["clips"]
    return compose(
        "HyDRATE: dimensions (Fig. 6)",
        prose(f"""
            The same networks, with the exemplars bundled anew at each D, and one seed. The float
            classifier is ridge regression on the head's outputs. On the {clips} test clips, one
            standard error is about {100 * (share * (1 - share) / clips) ** 0.5:.0f} points."""),
        figure(lab, "dimensions", "Accuracy against dimensions", draw),
        table(["D", *(f"{size:,}" for size in sizes), "Float classifier"], map(row, PRESETS)),
        prose("""
            In the paper, accuracy levels off at 4,096 dimensions. HD lifts its `lrcn` from 56.6% to
            63.9%, and passes its two-stream network's own classifier at 8,192."""),
    )
