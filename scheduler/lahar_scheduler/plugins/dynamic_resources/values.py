"""The functions that Kubernetes adds to CEL: for quantities, semantic versions, lists and patterns.

The CEL library has no opaque values, so a quantity or a version is passed as bytes: a tag, and a form in which equal
values are equal.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import re2

from lahar_api.quantities import Quantity, parse_quantity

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


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    found = [each.group() for each in re2.finditer(pattern, text)]
    return found if most < 0 else found[:most]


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
