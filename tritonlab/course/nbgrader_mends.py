"""Makes nbgrader's own commands read times as ours do.

Its `parse_utc` takes -0500 for 500 seconds, PST for UTC and 10-30-00 for 10:00. No setting or plugin
replaces it, and it reads due dates, timestamp files and the exchange alike, so the function is swapped.
"""

import copy
import re
import sys
from datetime import UTC, datetime

from traitlets.config import Config

from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.course.records.policy import TimePolicy
from tritonlab.course.records.timestamps import UnclearTimeError, read_time


def mend_time_parsing(site: Config, course: Config) -> None:
    def parse_utc(time: datetime | str | None) -> datetime | None:
        if not isinstance(time, str):
            return time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time
        # nbgrader's conventions: no zone is UTC, and a bare date is its first minute.
        text = f"{time} 00:00" if re.fullmatch(r"\d{4}-\d\d-\d\d", time) else time
        config = copy.deepcopy(site)
        config.merge(course)  # Only now, since the course's file goes on after calling this.
        return read_time(text, UTC, TimePolicy.of(config).local_zones)

    def parse_file(text: str) -> datetime | None:
        try:
            return parse_utc(text)
        except UnclearTimeError as error:
            raise UnclearTimeError(f"Correct the submission's {TIMESTAMP_FILE}. {error}") from None

    def parse_for_display(text: str) -> datetime | None:
        """One unclear file must not take down the formgrader's list of submissions."""
        try:
            return parse_utc(text)
        except UnclearTimeError:
            return None

    special = {"nbgrader.coursedir": parse_file, "nbgrader.apps.api": parse_for_display}
    for name, module in list(sys.modules.items()):
        if name.startswith("nbgrader.") and "parse_utc" in vars(module):
            vars(module)["parse_utc"] = special.get(name, parse_utc)
