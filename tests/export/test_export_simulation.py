"""`sim --asic` and `sim --netlist`."""

import re
from pathlib import Path

import pytest
from kits import CORES, model_of, settings_of

import hdforge
from hdforge.export import Export, read_export, write_export
from hdforge.flows.dispatch import generate
from hdforge.modelfile import model_digest
from hdforge.spec.errors import InputError
from hdforge.synth.gates import gate_level

FULL = pytest.mark.full


def simulate(core, simulator, **options):
    samples = None if model_of(core).kind == "video" else 3
    report = hdforge.simulate(
        model_of(core), settings=settings_of(core), simulator=simulator, samples=samples, **options
    )
    return report["form"], report["netlist"], report["mismatches"]


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=FULL)])
@pytest.mark.parametrize(
    "core", ["hd", *(pytest.param(c, marks=FULL) for c in CORES[:-1] if c != "hd")]
)
def test_the_asic_form_from_any_power_up_state(core, simulator):
    assert simulate(core, simulator, asic=True) == ("asic", False, 0)


@pytest.mark.parametrize(
    ("core", "simulator"),
    [
        ("loadable", "icarus"),
        pytest.param("constant", "verilator", marks=FULL),
        pytest.param("folded", "icarus", marks=FULL),
        pytest.param("hd", "icarus", marks=FULL),
        pytest.param("nnpe", "verilator", marks=FULL),
        pytest.param("lrcn", "icarus", marks=FULL),
    ],
)
def test_the_netlist_agrees_with_the_golden_model(core, simulator):
    assert simulate(core, simulator, netlist=True) == ("fpga", True, 0)


def test_the_netlist_has_only_gates():
    design = generate(model_of("constant"), {})
    (text,) = gate_level(design).verilog.values()
    arithmetic = re.compile(r" (\+|-|>|<|>=) |\binitial\b|always @\*")
    assert arithmetic.search(design.verilog["stridehd_core.v"]) and not arithmetic.search(text)


def test_a_fault_in_an_export_shows_in_its_netlist(cli):
    hdforge.save_model(model_of("constant"), "m.hdm")
    cli("export", "m.hdm", "--out", "out", "--asic")
    roms = Path("out/stridehd_core_roms.v")
    roms.write_text(re.sub(r"<= 3'h\w", "<= 3'h0", roms.read_text(), count=16))
    run = cli("sim", "m.hdm", "--rtl", "out", "--netlist", "--sim", "icarus", "--samples", 20)
    assert (run.status, run.report["first_mismatch"]["stage"]) == (1, "associative_memory")
    assert "--netlist" in run.out
    assert cli("sim", "m.hdm", "--rtl", "out", "--asic").refused("leave out --asic")


def test_a_folder_of_several_exports_gives_the_one_that_is_meant(cli):
    def sim(model, *words):
        return cli("sim", model, "--rtl", "out", "--sim", "icarus", "--samples", 2, *words)

    for core in ("constant", "loadable", "hd"):
        hdforge.save_model(model_of(core), f"{core}.hdm")
    hdforge.export_verilog("constant.hdm", "out", name="broken")
    broken = Path("out/broken_core.v")
    broken.write_text(broken.read_text().replace("tvalid = m_axis__tvalid;", "tvalid = 0;"))
    Path("out/mine_core.json").write_text("not a manifest")
    hdforge.export_verilog("loadable.hdm", "out", name="other")
    own = sim("constant.hdm")
    assert (own.status, own.report["top"]) == (1, "broken_core")
    assert "Verilog: broken_core in out" in own.out
    assert sim("hd.hdm").refused("out: holds no hd export")

    hdforge.export_verilog("constant.hdm", "out", name="good")
    assert sim("constant.hdm").refused("choose with --name broken, good or other")
    assert sim("constant.hdm", "--name", "good").status == 0
    assert sim("constant.hdm", "--name", "god").refused("holds no stridehd export called 'god'")
    assert cli("sim", "constant.hdm", "--name", "good").refused("--name needs --rtl")
    Path("out/broken_core.json").write_text("{")
    assert sim("constant.hdm").refused("broken_core.json")


def stub_exports(folder, **recorded):
    """By name, and whether the manifest says that it was made from the model."""
    model = model_of("constant")
    for name, is_recorded in recorded.items():
        facts = {"kind": model.kind, "hardware": {}}
        facts |= {"model_sha256": model_digest(model)} if is_recorded else {}
        write_export(Export(f"{name}_core", {f"{name}_core.v": ""}, {}, facts), folder)
    return lambda name=None: read_export(folder, model, name).top


def test_the_models_export_is_chosen_among_the_first_releases(tmp_path):
    assert stub_exports(tmp_path, a=False, new=True, b=False)() == "new_core"


def test_a_deleted_export_is_not_offered(tmp_path):
    chosen = stub_exports(tmp_path, fpga=True, chip=True)
    for path in tmp_path.glob("chip_core*"):
        path.unlink()
    assert chosen() == "fpga_core"
    with pytest.raises(InputError, match=r"called 'chip'; choose with --name fpga$"):
        chosen("chip")


def test_a_damaged_manifest_does_not_block_another_export(tmp_path):
    chosen = stub_exports(tmp_path, chip=True, fpga=True)
    (tmp_path / "chip_core.json").write_text("{")
    assert chosen("fpga") == "fpga_core"
    for name in (None, "chip"):
        with pytest.raises(InputError, match=r"chip_core.json: damaged.*again, or .* --name fpga$"):
            chosen(name)
    # manifest.json still describes the last export.
    (tmp_path / "fpga_core.json").write_text("{")
    assert chosen("fpga") == "fpga_core"
