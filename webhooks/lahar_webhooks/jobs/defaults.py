"""The defaults of a Job are in `lahar_api.job_defaults`."""

from lahar_api.job_defaults import with_defaults

__all__ = ["with_defaults"]
