"""Sees from a launch's first programs that the rest would take too long, and then runs only a few of them."""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

from tritonlab.runtime.errors import MachineLimitError
from tritonlab.runtime.recording import Launch
from tritonlab.runtime.session import Session
from tritonlab.units import count

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
#: One program that takes more operations than this is taken to be stuck.
PROGRAM_WORK = 3_000_000
#: Recording a lane and searching it for races takes up to 100 bytes.
_MOST_LANES = MEMORY // 100
#: How long to watch before forecasting, and how many of the remaining programs to run after giving up.
_WATCHED_SECONDS, _SAMPLED = 1.0, 8


def spread(programs: range | list[int], most: int) -> list[int]:
    """Evenly, from the first to the last."""
    steps = min(len(programs), most)
    return [programs[(len(programs) - 1) * step // max(1, steps - 1)] for step in range(steps)]


@dataclass
class Budget:
    """The CPU seconds that one test's launches may be interpreted for."""

    seconds: float
    spent: float = 0.0
    #: Set when a launch is cut short. What did run is still to be judged before this is raised.
    refusal: MachineLimitError | None = None

    def programs(self, session: Session, programs: range) -> Iterator[int]:
        work, self.refusal = 0, None
        for program in self._within_reach(session.recording.launches[-1], programs):
            session.work, start = 0, time.thread_time()  # So the limit on work is one for each program.
            yield program
            work += session.work
            self.spent += time.thread_time() - start
        session.work = work

    def _within_reach(self, launch: Launch, programs: range) -> Iterator[int]:
        lanes, counted, after_first = 0, 0, self.spent
        for done, program in enumerate(programs):
            # The first program is slow, since it prepares the kernel, so it is left out of the forecast.
            after_first = self.spent if done <= 1 else after_first
            is_known = self.spent - after_first > min(_WATCHED_SECONDS, self.seconds / 10)
            needed = (self.spent - after_first) / (done - 1) * (len(programs) - done) if is_known else 0
            lanes += sum(access.offsets.size for access in launch.accesses[counted:])
            counted = len(launch.accesses)
            if reason := self._objection(self.spent + needed, is_known and lanes // done * len(programs)):
                size = count(launch.programs, "program")
                self.refusal = MachineLimitError(f"`{launch.kernel}`, with {size}, {reason}", launch.site)
                # Programs that meet through atomics may need all those before them.
                if is_known and not any(access.op == "atomic" for access in launch.accesses):
                    yield from spread(programs[done:], _SAMPLED)
                return
            yield program

    def _objection(self, seconds: float, lanes: int) -> str:
        if seconds > self.seconds:
            needed = f"{math.ceil(seconds)} s" if seconds < 180 else f"{seconds / 60:,.0f} minutes"
            return (
                f"would bring this test to about {needed} of interpreting, and the limit is {self.seconds:g} s. "
                "The programs that did run had no fault. Use a smaller shape, or raise `--tritonlab-seconds`."
            )
        return "touches too many elements to be guarded in this machine's memory." * (lanes > _MOST_LANES)
