"""Durations as Kubernetes writes them: `90s`, `1h5m`, `1.5h`. Lahar's own settings also take days: `7d`, `1d12h`."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_UNITS["d"] = 24 * _UNITS["h"]
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_WHOLE = re.compile(rf"([+-]?)(?:0|(?:{_PART.pattern})+)")
_LONGEST_SECONDS = 2**63 / 1e9
_LONGEST_TEXT = 64


def parse_duration(text: str, *, days: bool = False) -> float:
    """Return the seconds. Raise ValueError for anything else.

    Pass `days` for a setting that only Lahar reads. Go has no such unit, so Volcano's clients could not read it.
    """
    match = _WHOLE.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match:
        examples = "90s, 1h30m or 7d" if days else "90s, 10m or 1h30m"
        raise ValueError(f"{text!r} is not a duration; write one like {examples}")
    seconds = sum((float(number) * _UNITS[unit] for number, unit in _PART.findall(text)), 0.0)
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{text!r} is longer than the longest duration, 292 years")
    if "d" in text and not days:
        raise ValueError(
            f"{text!r} is not a duration here, where hours are the largest unit; write {format_duration(seconds)}"
        )
    return -seconds if match[1] == "-" else seconds


def format_duration(seconds: float) -> str:
    """Write whole seconds in the form that `parse_duration` reads."""
    minutes, whole = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        "".join(f"{count}{unit}" for count, unit in zip((hours, minutes, whole), "hms", strict=True) if count) or "0s"
    )
