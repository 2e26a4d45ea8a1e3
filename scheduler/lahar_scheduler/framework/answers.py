"""Checks of what a user's plugin returns or raises. Each `as_` function raises for an answer of another kind."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from traceback import format_exception_only

import numpy as np
from greenlet import GreenletExit

from lahar_api.quantities import Amounts, parse_amounts
from lahar_scheduler.framework import public

# These stop the scheduler itself. Anything else that a user's code raises, even SystemExit, is the plugin's fault.
INTERRUPTIONS = (GreenletExit, KeyboardInterrupt)
_LONGEST_TEXT = 300


def described(error: BaseException) -> str:
    """Return one short line, even for an error whose own `__str__` raises."""
    return as_text(" ".join(format_exception_only(error)))


def check_attributes(made: object) -> None:
    for attribute in ("pod_labels", "pod_annotations"):
        keys = getattr(made, attribute, ())
        if isinstance(keys, str) or not isinstance(keys, Collection) or not all(isinstance(key, str) for key in keys):
            raise TypeError(f"{attribute} must be a list of keys, not {keys!r}")
    if isinstance(made, public.Filter) and not isinstance(made.refusal, str):
        raise TypeError(f"refusal must be text, not {made.refusal!r}")
    if isinstance(made, public.Score) and not 0 <= as_number(made.weight) <= 100:
        raise ValueError(f"weight must be from 0 to 100, not {made.weight!r}")


def as_boolean(answer: object) -> bool:
    if not isinstance(answer, bool | np.bool_):
        raise TypeError(f"it returned {answer!r}, not True or False")
    return bool(answer)


def as_number(answer: object) -> float:
    if not isinstance(answer, Real) or math.isnan(answer):
        raise TypeError(f"it returned {answer!r}, not a number")
    return float(answer)


def as_percentage(answer: object) -> float:
    if not 0 <= (score := as_number(answer)) <= 100:
        raise ValueError(f"it returned {answer!r}, not a score from 0 to 100")
    return score


def as_text(answer: object) -> str:
    if not (answer is None or isinstance(answer, str)):
        raise TypeError(f"it returned {answer!r}, not text or None")
    return " ".join((answer or "").split())[:_LONGEST_TEXT]


def as_quota(answer: object) -> tuple[str, Amounts] | None:
    if answer is None:
        return None
    if not (isinstance(answer, public.Quota) and isinstance(answer.name, str)):
        raise TypeError(f"it returned {answer!r}, not a Quota or None")
    if not (isinstance(answer.resources, Mapping) and all(isinstance(name, str) for name in answer.resources)):
        raise TypeError(f"it returned {answer!r}, whose resources are not amounts by name")
    amounts = parse_amounts({name: str(amount) for name, amount in answer.resources.items()})
    if any(amount < 0 for amount in amounts.values()):
        raise ValueError(f"it returned {answer!r}, with a negative amount")
    return as_text(answer.name), amounts
