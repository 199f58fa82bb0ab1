"""The bench behind `hdforge sim`: run the program on each input, and note what came of it."""

import json
from pathlib import Path
from typing import Any

import cocotb

from hdforge.compiler.layout import lay_out
from hdforge.driver.nnpe import NnpeDriver
from hdforge.spec.errors import CheckError
from hdforge.tb.job import Job
from hdforge.tb.link import Link, run_host
from hdforge.tb.nnpe.trace import RUNS_FILE


# The time-out is the harness's own, which grows with the job.
@cocotb.test()
async def replay(dut: Any) -> None:
    job = Job.load()
    program = lay_out(job.model.spec.network, job.model.spec.engine)
    runs: list[dict[str, Any]] = []

    def host(link: Link) -> None:
        driver = NnpeDriver(link, program)
        for codes in job.arrays["codes"]:
            before = link.beats_moved
            try:
                run = {"output": driver.run(codes).tobytes().hex()}
            except CheckError as error:
                run = {"error": str(error)}
            cycles, stalls = driver.counters()
            runs.append(
                run | {"cycles": cycles, "stalls": stalls, "beats": link.beats_moved - before}
            )

    await run_host(dut, host)
    Path(RUNS_FILE).write_text(json.dumps(runs))
