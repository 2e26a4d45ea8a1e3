"""Durations as Kubernetes writes them: `90s`, `1h5m`, `1.5h`."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_WHOLE = re.compile(rf"([+-]?)(?:0|(?:{_PART.pattern})+)")
_LONGEST_SECONDS = 2**63 / 1e9
_LONGEST_TEXT = 64


def parse_duration(text: str) -> float:
    """Return the seconds. Raise ValueError for anything else."""
    match = _WHOLE.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match:
        raise ValueError(f"{text!r} is not a duration; write one like 90s, 10m or 1h30m")
    seconds = sum((float(number) * _UNITS[unit] for number, unit in _PART.findall(text)), 0.0)
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{text!r} is longer than the longest duration, 292 years")
    return -seconds if match[1] == "-" else seconds


def format_duration(seconds: float) -> str:
    """Write whole seconds in the form that `parse_duration` reads."""
    minutes, whole = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        "".join(f"{count}{unit}" for count, unit in zip((hours, minutes, whole), "hms", strict=True) if count) or "0s"
    )
