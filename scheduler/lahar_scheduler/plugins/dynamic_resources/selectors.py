"""CEL selectors, evaluated by Google's library. It is large, so it is imported when the first one is compiled."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from lahar_scheduler.plugins.dynamic_resources import budget
from lahar_scheduler.plugins.dynamic_resources.budget import BUDGET
from lahar_scheduler.plugins.dynamic_resources.devices import Device
from lahar_scheduler.plugins.dynamic_resources.values import FUNCTIONS

# For one device. A step is a round of a loop, or a call of a function in `values`. A clock would make verdicts vary.
STEP_LIMIT = 100
COST_LIMIT = 100_000  # Steps times the expression's length.
GROWTH_LIMIT = 1000
_RESULTS_KEPT = 1024
_EXTENSIONS = ("bindings", "optional", "sets", "strings", "two-var-comprehensions")
_LOOPS = "all|exists|exists_one|existsOne|filter|map|transformList|transformMap|transformMapEntry"

# Strings and comments. Each pattern below matches these first, so that it finds nothing inside them.
_TEXT = (
    r"//[^\n]*"
    r"|\b[bB]?[rR](?P<raw>\"\"\"|'''|[\"'])(?s:.*?)(?P=raw)"
    r"|(?P<quote>\"\"\"|'''|[\"'])(?s:\\.|[^\\])*?(?P=quote)"
)
_REWRITTEN = re.compile(
    rf"{_TEXT}|(?P<map>\bdevice\.(?:attributes|capacity))\[\s*(?P<key>[\w.\-\"']+)\s*\]"
    rf"|(?P<loop>\.\s*(?:{_LOOPS})\s*\()"
    r"|(?P<split>\.\s*split\s*\()|(?P<unbounded>\b(?:matches|replace|join)\s*\()"
)
_READS = re.compile(
    rf"{_TEXT}|\bdevice\.(?:driver|allowMultipleAllocations)\b"
    r"|\bdevice\.(?:attributes|capacity)\[[\"'](?P<domain>[\w.\-]+)[\"']\]"
    r"(?:\.\??(?P<field>\w+)\b(?!\s*\()|\[\??[\"'](?P<key>\w+)[\"']\])"
    r"|(?P<whole>\bdevice\b)"
)
_DECLARES = re.compile(rf"\.\s*(?:bind|optMap|optFlatMap|{_LOOPS})\s*\(\s*(\w+)\s*,(?:\s*(\w+)\s*,)?")
_MULTIPLIES = re.compile(r"\.\s*(?:format|quote)\s*\(")


class SelectorError(Exception):
    """An expression cannot be compiled, or gives neither true nor false for a device."""


class Selector:
    def __init__(self, expression: str) -> None:
        self._steps = min(STEP_LIMIT, COST_LIMIT // max(1, len(expression)))
        self._cost = budget.EVALUATION + len(expression) // budget.CHARACTERS_PER_UNIT
        BUDGET.spend(budget.COMPILATION + len(expression))
        self._reads = _names_read(expression)
        self._results: dict[object, bool | str] = {}
        self._program, self._invalid = None, ""
        if _growth(expression) > GROWTH_LIMIT:
            self._invalid = "CEL cost limit exceeded: its variables and formats could build too large a value"
            return
        try:
            self._program = _environment().compile(_REWRITTEN.sub(_rewrite, expression))
        except RuntimeError as error:
            self._invalid = f"CEL compile error: {_gist(str(error))}"
        except ImportError:
            self._invalid = "CEL needs the package cel-expr-python, which Lahar installs on Python 3.11 to 3.14"

    def matches(self, device: Device) -> bool:
        """Devices that agree in all that the expression reads share one evaluation."""
        BUDGET.check()
        BUDGET.spend(budget.REMEMBERED + len(self._reads or ()))
        if self._reads is None:
            result = self._evaluate(device)
        else:
            read = [(device.attributes.get(name), device.capacity_values.get(name)) for name in self._reads]
            key = device.pool.driver, device.shareable, *read
            if key not in self._results:
                if len(self._results) == _RESULTS_KEPT:
                    self._results.clear()
                self._results[key] = self._evaluate(device)
            result = self._results[key]
        if isinstance(result, str):
            raise SelectorError(result)
        return result

    def _evaluate(self, device: Device) -> bool | str:
        """Return the verdict, or else the error."""
        if self._program is None:
            return self._invalid
        BUDGET.spend(self._cost)
        BUDGET.start_device(self._steps)
        try:
            result = self._program.eval(data={"device": _variable(device)})
            value = result.value()
        except RuntimeError as error:  # Also for a result that Python has no form of, such as an optional value.
            return f"CEL runtime error: {_gist(str(error))}"
        if BUDGET.exceeded:
            return f"CEL cost limit exceeded: {BUDGET.exceeded}"
        if isinstance(value, bool):
            return value
        failed = result.type().name() == "ERROR"
        return f"CEL runtime error: {_gist(value) if failed else 'the result is not true or false'}"


@lru_cache(maxsize=1024)
def selector(expression: str) -> Selector:
    return Selector(expression)


def _rewrite(match: re.Match[str]) -> str:
    """In Kubernetes an unknown domain is an empty map. And the library counts no cost, so Lahar adds bounds."""
    if match["map"]:
        return f"{match['map']}[?{match['key']}].orValue({{}})"
    if match["unbounded"]:
        return f"bounded_{match[0]}"
    if match["split"]:
        return f".bounded_text(){match[0]}"
    return f".metered(){match[0]}" if match["loop"] else match[0]


def _growth(expression: str) -> float:
    """Estimate how many times over it can copy a value, as by doubling a list in one variable after another."""
    code = re.sub(_TEXT, " ", expression)
    declared = Counter(name for names in _DECLARES.findall(code) for name in names if name)
    words = Counter(re.findall(r"(?<![\w.])\w+", code))
    # The product of the uses of several variables of one name is largest if each has an equal part of them.
    factors = [max(1, words[name] / count - 1) for name, count in declared.items() for _ in range(count)]
    return math.prod(factors + [10.0] * len(_MULTIPLIES.findall(code)))


def _names_read(expression: str) -> list[tuple[str, str]] | None:
    """Return the domain and name of each attribute or capacity that it reads, or None if it may read any."""
    found = list(_READS.finditer(expression))
    if any(each["whole"] for each in found):
        return None
    return list(dict.fromkeys((each["domain"], each["field"] or each["key"]) for each in found if each["domain"]))


def _variable(device: Device) -> dict[str, Any]:
    attributes: dict[str, dict[str, object]] = {}
    capacity: dict[str, dict[str, bytes]] = {}
    for (domain, name), (_, value) in device.attributes.items():
        attributes.setdefault(domain, {})[name] = value
    for (domain, name), amount in device.capacity_values.items():
        capacity.setdefault(domain, {})[name] = amount
    shareable = {"allowMultipleAllocations": device.shareable}
    return {"driver": device.pool.driver, "attributes": attributes, "capacity": capacity} | shareable


def _gist(message: str) -> str:
    """Drop the library's status codes, and the position, which is one in the rewritten text."""
    first = message.partition("\n")[0]
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:\d+:\d+: )?| \(in container ''\)| \[[A-Z_]+\]$|bounded_", "", first)[:200]


@cache
def _environment() -> Any:
    from cel_expr_python import cel

    functions: dict[str, tuple[str, Callable[..., object]]] = {
        **{name: (returned, partial(BUDGET.call, each)) for name, (returned, each) in FUNCTIONS.items()},
        **{f"{kind}.metered()": (kind, BUDGET.loop) for kind in ("list<dyn>", "map<dyn,dyn>")},
    }
    overloads: dict[str, list[cel.Overload]] = {}
    for signature, (returned, implementation) in functions.items():
        name = signature.partition("(")[0].rpartition(".")[2]
        overload = cel.Overload(signature=signature, return_type=cel.Type(returned), impl=implementation)
        overloads.setdefault(name, []).append(overload)
    extensions = ", ".join(f"{{name: {name}}}" for name in _EXTENSIONS)
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions: [{extensions}]"),
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
    )
