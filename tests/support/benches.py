from hdforge.rtl.common.verilog import to_verilog
from hdforge.tb.job import Job
from hdforge.tb.runner import run_bench


def run(bench, component, simulator, folder, *, model=None, arrays=None, **settings):
    """Run `hdforge.tb.<bench>` on `component`; a failing bench raises."""
    Job(model, settings, arrays or {}).save(folder)
    sources = {"dut.v": to_verilog(component, top="dut").text}
    return run_bench(
        f"hdforge.tb.{bench}", sources=sources, top="dut", simulator=simulator, folder=folder
    )
