import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from hdforge.spec.errors import CheckError, InputError
from hdforge.synth.compare import compare_reports
from hdforge.synth.process import run_yosys
from hdforge.synth.report import format_report
from hdforge.synth.staging import stage_sources
from hdforge.synth.yosys import SCRIPTS, TARGETS, synthesise

KNOWN = (Path(__file__).parent / "known.v").read_text()
AREA_KEYS = ["luts", "ffs", "dsps", "brams", "urams", "memory_bits"]


def export(parent, verilog, *, top="top", **manifest):
    folder = parent / 'Ada\'s "best"; export'
    folder.mkdir()
    (folder / "my core; 1.v").write_text(verilog)
    manifest = {"top": top, "files": ["my core; 1.v"], "other": 1} | manifest
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def rom(name, *, address_bits, width):
    draw = random.Random(name).getrandbits
    words = [f"    words[{at}] = {width}'h{draw(width):x};" for at in range(1 << address_bits)]
    return "\n".join(
        [
            f"module {name}(input aclk, input [{address_bits - 1}:0] a,",
            f"    output reg [{width - 1}:0] o);",
            f"  reg [{width - 1}:0] words [{len(words) - 1}:0];",
            "  initial begin",
            *words,
            "  end",
            "  always @(posedge aclk) o <= words[a];",
            "endmodule\n",
        ]
    )


@pytest.fixture(scope="module", params=TARGETS)
def report(request, tmp_path_factory):
    folder = export(tmp_path_factory.mktemp("known"), KNOWN, top="known")
    return synthesise(folder, target=request.param)


def used(report, block):
    return {key: report["blocks"][block][key] for key in AREA_KEYS if report["blocks"][block][key]}


def test_logic_area(report):
    assert used(report, "first") == used(report, "second") == used(report, "top") == {"luts": 1}
    assert used(report, "last") == {"luts": 1, "ffs": 1}
    assert used(report, "wire_only") == {}
    assert used(report, "adder") == {"luts": 16, "ffs": 16}
    assert used(report, "multiplier") == {"dsps": 1}
    assert used(report, "delay") == ({"luts": 1} if report["target"] == "xcup" else {"ffs": 16})


def test_memory_area(report):
    store, scratch = used(report, "store"), used(report, "scratch")
    assert (store["memory_bits"], scratch["memory_bits"]) == (1024 * 16, 16 * 4)
    assert store["brams"] == {"xcup": 0.5, "ecp5": 1, "ice40": 4}[report["target"]]
    key, amount = {"xcup": ("luts", 8), "ecp5": ("luts", 6), "ice40": ("ffs", 64)}[report["target"]]
    assert scratch[key] == amount


def test_depth_crosses_blocks(report):
    levels = {name: block["lut_levels"] for name, block in report["blocks"].items()}
    assert (levels["last"], levels["after_multiplier"], levels["adder"]) == (3, 2, 1)
    assert levels["first"] == levels["delay"] == 0
    assert levels["scratch"] == 2
    assert report["blocks"]["last"]["deepest_path_end"].startswith("last.held ")
    if report["target"] != "ice40":  # which has no LUT RAM
        assert levels["top"] == 1
        assert report["deepest_path_end"].startswith("last.held ")


def test_blocks_add_up(report):
    blocks = report["blocks"].values()
    for key in AREA_KEYS:
        assert report[key] == sum(block[key] for block in blocks)
    assert report["cells"] == sum((Counter(block["cells"]) for block in blocks), Counter())
    assert report["lut_levels"] == max(block["lut_levels"] for block in blocks)


def test_report_prints_and_compares(report, tmp_path):
    lines = format_report(report).splitlines()
    assert lines[0].startswith(f"known on {report['target']}, by Yosys 0.")
    assert ["adder", "16", "16", "0", "0", "0", "0", "1"] in map(str.split, lines)
    assert lines[-2].split()[:2] == ["total", str(report["luts"])]
    path = tmp_path / "report.json"
    path.write_text(json.dumps(report))
    assert compare_reports([path])["totals"]["brams"]["values"] == [report["brams"]]


@pytest.mark.parametrize("target", TARGETS)
def test_short_cuts_give_the_cells_of_the_script_run_by_hand(target, tmp_path):
    top = """module top(input aclk, input [9:0] a, output [39:0] x, output [1:0] y);
      in_ram in_ram(aclk, a, x);
      in_luts in_luts(aclk, a[3:0], y);
    endmodule"""
    verilog = rom("in_ram", address_bits=10, width=40) + rom("in_luts", address_bits=4, width=2)
    report = synthesise(export(tmp_path, verilog + top), target=target)
    assert report["memory_bits"] == 1024 * 40 + 16 * 2
    assert report["brams"] > 1

    (tmp_path / "core.v").write_text(verilog + top)
    shutil.copy(SCRIPTS / f"{target}.ys", tmp_path)
    commands = ["read_verilog core.v", f"script {target}.ys", "tee -o cells.json stat -json"]
    run_yosys(commands, work=tmp_path, real_names={})
    by_hand = json.loads((tmp_path / "cells.json").read_text())["modules"]
    for name in ("in_ram", "in_luts"):
        assert report["blocks"][name]["cells"] == by_hand[f"\\{name}"]["num_cells_by_type"]


def test_staging_moves_only_whole_memories_to_images(tmp_path):
    whole = "  initial begin\n    \\m$1 [0] = 8'h0a;\n    \\m$1 [1] = 8'hff;\n  end\n"
    gap = "  initial begin\n    m[0] = 8'h01;\n    m[2] = 8'h02;\n  end\n"
    mixed = "  initial begin\n    m[0] = 8'h01;\n    n[1] = 8'h02;\n  end\n"
    (tmp_path / "a.v").write_text(whole + gap + mixed)
    assert stage_sources(tmp_path, ["a.v"], work=tmp_path) == {"source_0.v": "a.v"}
    call = 'initial $readmemh("memory_0.hex", \\m$1 , 0, 1);\n\n\n\n'
    assert (tmp_path / "source_0.v").read_text() == call + gap + mixed
    assert (tmp_path / "memory_0.hex").read_text() == "0a\nff\n"


@pytest.mark.parametrize(
    ("verilog", "cause"),
    [
        ("module top;\nwire wire;\nendmodule", r"my core; 1\.v:2: syntax error"),
        ("module other; endmodule", "top.* not found"),
        ("module top(output o); absent a(o); endmodule", "absent"),
        ("module top(input i, output o); SB_GB b(i, o); endmodule", "unknown area: SB_GB"),
    ],
)
def test_failures_give_their_cause(verilog, cause, tmp_path):
    with pytest.raises(CheckError, match=cause):
        synthesise(export(tmp_path, verilog), target="ice40")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"top": "top; stat"}, "manifest.json: not an export's manifest: top"),
        ({"files": []}, "files"),
        ({"files": ["gone.v"]}, "gone.v, which is missing"),
    ],
)
def test_bad_manifests(manifest, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        synthesise(export(tmp_path, "", **manifest), target="ice40")


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="no manifest"):
        synthesise(tmp_path, target="ice40")
    with pytest.raises(InputError, match="xcup, ecp5, ice40"):
        synthesise(tmp_path, target="virtex")


def test_a_module_kept_apart_counts_once_for_each_copy(tmp_path):
    (tmp_path / "manifest.json").write_text('{"top": "whole", "files": ["a.v"]}')
    (tmp_path / "a.v").write_text("""
        module parity(input c, input [5:0] a, output reg q); always @(posedge c) q <= ^a; endmodule
        module three(input c, input [17:0] a, output [2:0] q);
          (* keep_hierarchy *) parity p0(c, a[5:0], q[0]);
          (* keep_hierarchy *) parity p1(c, a[11:6], q[1]);
          (* keep_hierarchy *) parity p2(c, {a[17:13], a[12] & a[0]}, q[2]);
        endmodule
        module whole(input aclk, input [17:0] a, output [2:0] q); three block(aclk, a, q); endmodule
    """)
    block = synthesise(tmp_path, target="xcup")["blocks"]["block"]
    assert (block["luts"], block["ffs"], block["lut_levels"]) == (4, 3, 2)
