"""The command line's verbs and options. Each option's `dest` is a keyword of the API call."""

import argparse
from typing import Any, NoReturn

from hdforge.spec.errors import InputError

_SIMULATORS = ["verilator", "icarus"]
_WAVES = {"nargs": "?", "const": "waves.vcd", "metavar": "FILE", "help": "default: waves.vcd"}
_MODEL = "a model file, or the name of a shipped model"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"hdforge {version('hdforge')}")
        parser.exit()


class _Setting(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, text: Any, option: Any = None) -> None:
        key, equals, value = text.partition("=")
        if not equals:
            parser.error(f"--set takes KEY=VALUE, not '{text}'")
        namespace.settings = getattr(namespace, "settings", {}) | {key.strip(): value.strip()}


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hdforge",
        description="From data to a multiplier-free classifier, as verified Verilog.",
        epilog="Exit status: 0 on success, 1 on a mismatch or failed check, 2 on bad input.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, summary: str, *, model: bool = True, hardware: bool = False) -> Any:
        # An option that is left out takes the API's default.
        sub = verbs.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        if model:
            sub.add_argument("model", metavar="MODEL", help=_MODEL)
        if hardware:
            sub.add_argument(
                "--set",
                dest="settings",
                action=_Setting,
                metavar="KEY=VALUE",
                help="a hardware parameter; each core's manual page lists its own",
            )
        sub.add_argument("--json", metavar="FILE", help="also write the report as JSON")
        return sub.add_argument

    add = verb("train", "train a model", model=False)
    add("kind", choices=["stridehd", "hd", "video"])
    add("--data", required=True, metavar="PATH", help="labelled data")
    add("--preset", metavar="NAME", help="the settings to start from")
    add("--config", metavar="FILE.yaml", help="settings that override the preset")
    add("--seed", type=int, metavar="N")
    add("--like", metavar="MODEL", help="retrain only this model's tables, for the same hardware")
    add("--out", required=True, metavar="MODEL")

    add = verb("compile", "quantise an ONNX network for the NNPE", model=False, hardware=True)
    add("network", metavar="NET.onnx")
    add("--calibration", required=True, metavar="PATH", help="typical input: arrays or images")
    add("--preset", metavar="NAME", help="the engine: hydrate (the default), lstm or small")
    add("--bits", choices=["auto", "2", "3", "4"], help="of each weight; auto chooses by layer")
    add("--preprocess", metavar="NAME", help="for images: imagenet, unit, signed, raw or caffe")
    add("--mean", metavar="R,G,B", help="for images: the input is (pixel / 255 - mean) / std")
    add("--std", metavar="R,G,B")
    add("--resize", metavar="N", help="for images: the shorter side before the centre is cut out")
    add("--classes", metavar="FILE", help="a name for each output, one a line")
    add("--input-shape", metavar="C,H,W", help="one sample's shape, if the file leaves it open")
    add("--output", metavar="NAME", help="the graph output to keep, if there are several")
    add("--out", required=True, metavar="MODEL")

    add = verb("info", "show a model's shape, size and predicted cycles")
    add("--disassemble", action="store_true", help="list a compiled network's program")

    add = verb("eval", "measure the golden model's accuracy")
    add("--data", required=True, metavar="PATH", help="labelled data; its test part if it has one")

    add = verb("predict", "classify unlabelled input with the golden model")
    add("inputs", nargs="+", metavar="INPUT")
    add("--annotate", metavar="FILE.mp4", help="write the video with its activity drawn on it")

    add = verb("learn", "add or extend a class, with no retraining", hardware=True)
    add("--label", required=True, metavar="NAME", help="the class; it may be new")
    add("--data", required=True, metavar="PATH", help="examples of that class")
    add("--correct", action="store_true", help="learn only from wrong matches, for one epoch")
    add("--sim", dest="simulator", choices=_SIMULATORS, help="learn in the RTL, and compare")
    add("--waves", **_WAVES)
    add("--out", required=True, metavar="MODEL")

    add = verb("sim", "compare the RTL with the golden model", model=False, hardware=True)
    add("model", nargs="?", metavar="MODEL", help=f"{_MODEL}; leave out to check the shipped ones")
    add("--data", metavar="PATH", help="input to simulate; its test part if it has one")
    add("--samples", type=int, metavar="N", help="at most this many; default: a few seconds' worth")
    add("--frames", type=int, metavar="N", help="stop each clip after this many frames")
    add("--first", type=int, metavar="N", help="start at this sample, counting from 0")
    add("--sim", dest="simulator", choices=_SIMULATORS, help="default: verilator")
    add("--rtl", metavar="DIR", help="simulate this export in place of fresh Verilog")
    add("--waves", **_WAVES)

    add = verb("export", "write Verilog and its manifest", hardware=True)
    add("--out", required=True, metavar="DIR")
    add("--name", help="the top module is NAME_core, and all others start with that")

    add = verb("synth", "report area and logic depth from Yosys", hardware=True)
    add("--target", choices=["xcup", "ecp5", "ice40"], help="default: xcup")
    add("--route", action="store_true", help="also place and route, for the clock (ecp5, ice40)")
    add("--device", help="ecp5: 25k, 45k (the default) or 85k; ice40: up5k (the default)")

    add = verb("compare", "set synthesis reports side by side", model=False)
    add("reports", nargs="+", metavar="REPORT.json")
    return parser
