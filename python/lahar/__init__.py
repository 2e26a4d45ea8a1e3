"""Submit jobs to Lahar and follow them, from Python. Importing it connects to nothing, and stays cheap."""

from lahar._calls import delete, explain, get, logs, submit, wait
from lahar._calls import list as list
from lahar._types import Error, Job, JobFailed, NotFound, Timeout

# Without `list`, so that `from lahar import *` leaves the built-in alone.
__all__ = ["Error", "Job", "JobFailed", "NotFound", "Timeout", "delete", "explain", "get", "logs", "submit", "wait"]
