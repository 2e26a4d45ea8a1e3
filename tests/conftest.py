"""Makes generated examples the same in every run, so that a failure can be repeated."""

from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("repeatable", derandomize=True)
settings.load_profile("repeatable")

# Hypothesis also draws from the constants of whichever modules have been imported, and has no setting against it.
providers._get_local_constants = lambda: providers._local_constants
