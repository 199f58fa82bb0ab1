"""The bench behind `hdforge sim` and `hdforge learn --sim`: load the model, then play a script."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from numpy.typing import NDArray

from hdforge.driver.hd import HdDriver
from hdforge.modelfile import save_model
from hdforge.spec.errors import CheckError
from hdforge.spec.hd_core import Flag
from hdforge.tb.hd.script import LEARNED_FILE, Phase, Script
from hdforge.tb.job import Job
from hdforge.tb.link import Link, run_host


# The time-out is the harness's own, which grows with the job.
@cocotb.test()
async def replay(dut: Any) -> None:
    job = Job.load()
    script, beat_bytes = Script.of(job), job.settings["beat_bytes"]

    def host(link: Link) -> None:
        driver = HdDriver(link, job.model)

        def feed(phase: Phase, frames: NDArray[np.uint8], starts: NDArray[np.bool_]) -> None:
            # Any correction may need the host, so those frames go one at a time.
            batch = 1 if phase.action == "correct" else len(frames)
            for at in range(0, len(frames), batch):
                span = slice(at, at + batch)
                results = link.exchange(frames[span], beat_bytes=beat_bytes, user=starts[span])
                if results[-1].user & Flag.NEEDS_COUNTERS:
                    driver.serve()

        driver.load()
        script.play(driver, feed)
        if script.learns:
            # Without the file, the run counts as a mismatch in the learner.
            with suppress(CheckError):
                save_model(driver.model(), Path(LEARNED_FILE))

    await run_host(dut, host)
