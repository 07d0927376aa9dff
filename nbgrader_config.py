"""nbgrader reads this when it is run from the course folder. Add your own settings at the end."""

import sys
from pathlib import Path

root = Path(__file__).resolve().parent
# A checkout works without being installed.
if str(root) not in sys.path:
    sys.path.append(str(root))

from tritonlab.course.configuration import configure  # noqa: E402

c = get_config()
configure(c, root)

# The compute capability that graded kernels must compile for, whatever GPU the grader has.
c.Tritonlab.compile_target = 80

# Student code runs in bubblewrap, and grading refuses without it. "off" never uses it: see docs/isolation.md.
c.Tritonlab.sandbox = "auto"

# Due dates and late work: see docs/records.md. Late work loses nothing unless a rate is set.
# c.Tritonlab.timezone = "America/New_York"
# c.Tritonlab.late_percent_per_day = 10
# c.Tritonlab.late_grace_minutes = 15

# Leaves the written answers out of every total, or out of some lessons': ["01", "02"].
# c.Tritonlab.without_written = True
