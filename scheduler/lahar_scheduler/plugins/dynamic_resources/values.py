"""The functions that Kubernetes adds to CEL: for quantities, semantic versions, lists and patterns.

The CEL library has no opaque values, so a quantity or a version is passed as bytes: a tag, and a form in which equal
values are equal.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

from lahar_api.quantities import Quantity, parse_quantity
from lahar_scheduler.plugins.dynamic_resources.budget import BUDGET, CHARACTERS_PER_UNIT, TooCostly

LONGEST_TEXT = 10_240  # As long as Kubernetes lets an expression be.
_PATTERNS = re2.Options()
_PATTERNS.max_mem, _PATTERNS.log_errors = 256 * 1024, False  # A short pattern can take a second to compile.

_QUANTITY, _VERSION = b"q", b"v"
_NUMBER = r"(0|[1-9][0-9]{0,19})"
_PARTS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SEMVER = re.compile(rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_PARTS}))?)(?:\+{_PARTS})?")
_LOOSE_SEMVER = re.compile(r"v?([0-9]{1,20})(?:\.([0-9]{1,20})(?:\.([0-9]{1,20})(.*))?)?")


@lru_cache(maxsize=4096)
def quantity(text: Quantity) -> bytes:
    return _tagged(parse_quantity(text))


def semver(text: str, normalize: bool = False) -> bytes:
    if normalize and (loose := _LOOSE_SEMVER.fullmatch(text)):
        text = ".".join(str(int(part or 0)) for part in loose.groups()[:3]) + (loose[4] or "")
    if not (match := _SEMVER.fullmatch(text)):
        raise ValueError(f"{text[:64]!r} is not a semantic version")
    return _VERSION + match[1].encode()


def _tagged(amount: Fraction) -> bytes:
    return _QUANTITY + str(amount).encode()


def _amount(value: bytes | int) -> Fraction:
    if isinstance(value, int):
        return Fraction(value)
    if value[:1] != _QUANTITY:
        raise ValueError("a quantity is needed")
    return Fraction(value[1:].decode())


def _precedence(value: bytes) -> tuple[Any, ...]:
    """A release comes after its pre-releases, and in those a number before a word."""
    if value[:1] != _VERSION or not (match := _SEMVER.fullmatch(value[1:].decode())):
        raise ValueError("a semantic version is needed")
    parts = [(0, int(part)) if part.isdigit() else (1, part) for part in (match[5] or "").split(".")]
    return int(match[2]), int(match[3]), int(match[4]), not match[5], parts


def _compare(one: bytes, other: bytes) -> int:
    read: Callable[[bytes], Any] = _amount if one[:1] == _QUANTITY else _precedence
    return int(read(one) > read(other)) - int(read(one) < read(other))


def _integer(value: bytes) -> int:
    if (amount := _amount(value)).denominator != 1:
        raise ValueError("the quantity is not an integer")
    return int(amount)


def _accepted_by(parse: Callable[..., bytes]) -> Callable[..., bool]:
    def accepts(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts


def _check_length(length: int) -> None:
    if length > LONGEST_TEXT:
        raise TooCostly(f"a text may have {LONGEST_TEXT} characters")


def _short(text: str) -> str:
    _check_length(len(text))
    return text


def _replace(text: str, old: str, new: str, most: int = -1) -> str:
    times = text.count(old) if most < 0 else min(most, text.count(old))
    _check_length(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, most)


def _join(parts: list[str], separator: str = "") -> str:
    _check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    return separator.join(parts)


def _compiled(pattern: str) -> Any:
    try:
        compiled = re2.compile(_short(pattern), _PATTERNS)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        if "too large" in problem:
            raise TooCostly("a regular expression is too large") from error
        raise ValueError(f"invalid regular expression: {problem}") from error
    BUDGET.spend(compiled.programsize // CHARACTERS_PER_UNIT)
    return compiled


def _matches(text: str, pattern: str) -> bool:
    return _compiled(pattern).search(_short(text)) is not None


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    found = _compiled(pattern).finditer(_short(text))
    return [each.group() for each in islice(found, None if most < 0 else most)]


# By CEL's notation for an overload: what it returns, and its implementation.
FUNCTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "quantity(string)": ("bytes", quantity),
    "isQuantity(string)": ("bool", _accepted_by(quantity)),
    "semver(string)": ("bytes", semver),
    "semver(string,bool)": ("bytes", semver),
    "isSemver(string)": ("bool", _accepted_by(semver)),
    "isSemver(string,bool)": ("bool", _accepted_by(semver)),
    "string.find(string)": ("string", lambda text, pattern: "".join(_find_all(text, pattern, 1))),
    **dict.fromkeys(("string.findAll(string)", "string.findAll(string,int)"), ("list<string>", _find_all)),
    # The library sets its own versions of these no bound, so selectors are rewritten to call these.
    **dict.fromkeys(("string.bounded_matches(string)", "bounded_matches(string,string)"), ("bool", _matches)),
    **dict.fromkeys(
        ("string.bounded_replace(string,string)", "string.bounded_replace(string,string,int)"), ("string", _replace)
    ),
    **dict.fromkeys(("list<dyn>.bounded_join()", "list<dyn>.bounded_join(string)"), ("string", _join)),
    "string.bounded_text()": ("string", _short),
    "list<dyn>.min()": ("dyn", min),
    "list<dyn>.max()": ("dyn", max),
    "list<dyn>.sum()": ("dyn", sum),
    "list<dyn>.isSorted()": ("bool", lambda items: items == sorted(items)),
    "bytes.compareTo(bytes)": ("int", _compare),
    "bytes.isGreaterThan(bytes)": ("bool", lambda one, other: _compare(one, other) > 0),
    "bytes.isLessThan(bytes)": ("bool", lambda one, other: _compare(one, other) < 0),
    "bytes.major()": ("int", lambda value: _precedence(value)[0]),
    "bytes.minor()": ("int", lambda value: _precedence(value)[1]),
    "bytes.patch()": ("int", lambda value: _precedence(value)[2]),
    **dict.fromkeys(("sign(bytes)", "bytes.sign()"), ("int", lambda value: _compare(value, quantity(0)))),
    "bytes.isInteger()": ("bool", lambda value: _amount(value).denominator == 1),
    "bytes.asInteger()": ("int", _integer),
    "bytes.asApproximateFloat()": ("double", lambda value: float(_amount(value))),
    **dict.fromkeys(
        ("bytes.add(bytes)", "bytes.add(int)"), ("bytes", lambda one, other: _tagged(_amount(one) + _amount(other)))
    ),
    **dict.fromkeys(
        ("bytes.sub(bytes)", "bytes.sub(int)"), ("bytes", lambda one, other: _tagged(_amount(one) - _amount(other)))
    ),
}
