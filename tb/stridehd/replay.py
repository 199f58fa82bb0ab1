"""The bench behind `hdforge sim`: load the tables if need be, then stream every image."""

from typing import Any

import cocotb

from hdforge.driver.stridehd import StrideDriver, frame_bytes
from hdforge.spec.stridehd_core import StrideCoreSpec, StrideHardware
from hdforge.tb.job import Job
from hdforge.tb.link import Link, run_host


# The time-out is the harness's own, which grows with the job.
@cocotb.test()
async def replay(dut: Any) -> None:
    job = Job.load()
    spec = StrideCoreSpec(job.model, StrideHardware(**job.settings))

    def host(link: Link) -> None:
        if spec.loadable:
            StrideDriver(link, job.model).load()
        link.exchange(frame_bytes(job.model, job.arrays["images"]), beat_bytes=spec.beat_bytes)

    await run_host(dut, host)
