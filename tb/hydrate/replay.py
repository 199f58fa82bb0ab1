"""The bench behind `hdforge sim` and `hdforge learn --sim`: the driver plays a script."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.system import lay_out_system
from hdforge.driver.hydrate import SystemDriver
from hdforge.spec.errors import CheckError
from hdforge.spec.hd import Match
from hdforge.tb.hydrate.script import SEEN_FILE, Script
from hdforge.tb.job import Job
from hdforge.tb.link import Link, run_host


# The time-out is the harness's own, which grows with the job.
@cocotb.test()
async def replay(dut: Any) -> None:
    job = Job.load()
    seen: dict[str, list[Any]] = defaultdict(list)
    matches: list[Match | None] = []

    def host(link: Link) -> None:
        def watch(stage: str, output: NDArray[np.uint8]) -> None:
            seen[stage].append(output.tobytes().hex())
            seen[f"{stage} cycle"].append(link.cycle)

        programs = lay_out_system(job.model.spec)
        try:
            driver = SystemDriver(link, job.model, programs, watch=watch)
            Script.of(job).play(driver, matches)
            seen["learner"] = driver.model().spec.counters.tolist()
        except CheckError as error:
            seen["error"].append(str(error))

    await run_host(dut, host)
    seen["matches"] = [match and asdict(match) for match in matches]
    Path(SEEN_FILE).write_text(json.dumps(seen))
