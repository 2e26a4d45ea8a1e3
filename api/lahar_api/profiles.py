"""The names of the scheduler's built-in configurations."""

from enum import StrEnum


class ProfileName(StrEnum):
    GPU_CLUSTER = "gpu-cluster"
