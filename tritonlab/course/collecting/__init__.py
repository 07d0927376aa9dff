"""From an LMS's download or nbgrader's exchange to `submitted/`."""
