"""The form of Volcano's configuration file: actions, tiers of plugins, their switches and arguments."""

import math
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import cycle
from typing import Any, TypeVar

import jsonschema
import yaml

T = TypeVar("T", bool, float, str, dict[str, Any])

_NAMED = {
    "type": "object",
    "required": ["name"],
    "properties": {"name": {"type": "string"}, "arguments": {"type": ["object", "null"]}},
    "patternProperties": {"^enable": {"type": ["boolean", "null"]}},
}
_LIST_OF_NAMED = {"type": ["array", "null"], "items": _NAMED}
_SCHEMA = {
    "type": "object",
    "required": ["actions"],
    "properties": {
        "actions": {"type": "string"},
        "tiers": {"type": ["array", "null"], "items": {"type": "object", "properties": {"plugins": _LIST_OF_NAMED}}},
        "configurations": _LIST_OF_NAMED,
    },
    "propertyNames": {"type": "string"},
}
_SWITCHES = {
    *(f"enable{name}" for name in ("JobOrder", "TaskOrder", "QueueOrder", "NodeOrder", "Predicate", "Hierarchy")),
    *(f"enable{name}" for name in ("JobReady", "JobPipelined", "JobStarving", "JobEnqueued")),
    *(f"enable{name}" for name in ("Preemptable", "Reclaimable", "Preemptive", "BestNode", "TargetJob")),
    "enableReservedNodes",
    *(f"enabled{name}" for name in ("Victim", "Overused", "Allocatable", "HyperNodeOrder", "HyperNodeGradient")),
    *(f"enabled{name}" for name in ("SubJobReady", "SubJobPipelined", "SubJobOrder", "ClusterOrder")),
}
_DEEPEST = 32
_TYPE_NAMES = {bool: "true or false", str: "text", dict: "a map"}


class ConfigurationError(ValueError):
    """The file cannot be used. The message is one line."""


class Arguments:
    """A map that remembers what was read from it, so that the rest can be reported."""

    def __init__(self, owner: str, values: dict[str, Any] | None, warnings: list[str]) -> None:
        self.owner = owner
        self._values = values or {}
        self._unread = dict.fromkeys(self._values)
        self._known: set[str] = set()
        self._nested: list[Arguments] = []
        self._warnings = warnings

    def get(self, name: str, default: T) -> T:
        self._unread.pop(name, None)
        self._known.add(name)
        value: Any = self._values.get(name)
        if value is None:
            return default
        kind = type(default)
        if kind in _TYPE_NAMES:
            valid = isinstance(value, kind)
        else:
            valid = type(value) in (int, float) and 0 <= value < math.inf
        if not valid:
            wanted = _TYPE_NAMES.get(kind, "a number that is not negative")
            self.warn(f"{name} is {value!r} but must be {wanted}; {default!r} is used")
        checked: T = value if valid else default
        return checked

    def names(self, name: str) -> list[str]:
        return [part.strip() for part in self.get(name, "").split(",") if part.strip()]

    def nested(self, name: str) -> "Arguments":
        self._nested.append(Arguments(f"{self.owner}, {name}", self.get(name, {}), self._warnings))
        return self._nested[-1]

    def listed(self) -> list[str]:
        return [name for name in self._values if isinstance(name, str)]

    def warn(self, text: str) -> None:
        self._warnings.append(f"{self.owner}: {text}")

    def report_unread(self) -> None:
        for name in self._unread:
            self.warn(f"{name} is not implemented and has no effect{_near(name, self._known)}")
        for nested in self._nested:
            nested.report_unread()


class Plugin:
    def __init__(self, entry: dict[str, Any], tier: int, warnings: list[str]) -> None:
        self.name: str = entry["name"]
        self.tier = tier
        self.arguments = Arguments(f"plugin {self.name}", entry.get("arguments"), warnings)
        self._switches = {key: value for key, value in entry.items() if key not in ("name", "arguments")}
        self._read: set[str] = set()

    def on(self, switch: str) -> bool:
        self._read.add(switch)
        value = self._switches.get(switch)
        return switch != "enableHierarchy" if value is None else bool(value)

    def report_unread(self) -> None:
        self.arguments.report_unread()
        for switch, value in self._switches.items():
            if switch not in _SWITCHES:
                self.arguments.warn(f"{switch} is not a switch and has no effect{_near(switch, _SWITCHES)}")
            elif switch not in self._read and value is (switch == "enableHierarchy"):
                self.arguments.warn(f"{switch} has no effect on this plugin")


class Settings:
    """A well-formed file. A plugin that nobody asks for is one that Lahar lacks."""

    def __init__(self, text: str | bytes) -> None:
        document, self.warnings = _load(text)
        self.warnings += [
            f"{key} is not implemented and has no effect"
            for key in document
            if key not in ("actions", "tiers", "configurations")
        ]
        self.actions = [name.strip() for name in document["actions"].split(",") if name.strip()]
        self._plugins: dict[str, Plugin] = {}
        self._asked: set[str] = set()
        for tier, listed in enumerate(document.get("tiers") or ()):
            self.warnings += [f"tier {tier + 1}: {key} is not a key of a tier" for key in listed if key != "plugins"]
            for entry in listed.get("plugins") or ():
                if entry["name"] in self._plugins:
                    self.warnings.append(f"plugin {entry['name']} is listed twice; the first is used")
                else:
                    self._plugins[entry["name"]] = Plugin(entry, tier, self.warnings)
        self._action_arguments: dict[str, Arguments] = {}
        for entry in document.get("configurations") or ():
            self._add_action_arguments(entry)

    def plugin(self, name: str, switch: str | None = None) -> Plugin | None:
        """Return the plugin if it is listed, with that switch on."""
        self._asked.add(name)
        plugin = self._plugins.get(name)
        return plugin if plugin and (switch is None or plugin.on(switch)) else None

    def listed_plugins(self) -> Iterator[str]:
        return iter(self._plugins)

    def arguments_of(self, action: str) -> Arguments:
        return self._action_arguments.get(action) or Arguments(action, None, self.warnings)

    def report_unread(self) -> None:
        for name, plugin in self._plugins.items():
            if name in self._asked:
                plugin.report_unread()
            else:
                self.warnings.append(f"plugin {name} is not implemented and has no effect{_near(name, self._asked)}")
        for arguments in self._action_arguments.values():
            arguments.report_unread()

    def _add_action_arguments(self, entry: dict[str, Any]) -> None:
        name = entry["name"]
        if name not in self.actions:
            self.warnings.append(f"configurations: {name} is not among the actions, so its arguments have no effect")
        elif name in self._action_arguments:
            self.warnings.append(f"configurations: {name} is listed twice; the first is used")
        else:
            arguments = self._action_arguments[name] = Arguments(
                f"action {name}", entry.get("arguments"), self.warnings
            )
            for key in entry:
                if key not in ("name", "arguments"):
                    arguments.warn(f"{key} is not a key of a configuration")


def _near(name: object, known: set[str]) -> str:
    near = get_close_matches(str(name), known - {name}, n=1, cutoff=0.85)
    return f"; did you mean {near[0]}?" if near else ""


def _load(text: str | bytes) -> tuple[dict[str, Any], list[str]]:
    """Return the well-formed document, and warnings."""
    try:
        warnings = list(_repeated_keys(text))
        documents = [document for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        # Quoted, so that a tab or a no-break space shows. The cause may be a line before its effect.
        near = "\n".join(lines[max(0, line - 1) : line + 1])[-120:]
        raise ConfigurationError(f"line {line + 1}: not valid YAML: {error.problem}, near {near!r}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigurationError(f"not valid YAML: {' '.join(str(error).split())}") from error
    if len(documents) != 1:
        raise ConfigurationError(f"holds {len(documents)} YAML documents; it must hold one, with actions and tiers")
    document: dict[str, Any] = documents[0]
    if isinstance(document, dict) and document.get("kind") == "ConfigMap":
        raise ConfigurationError("this is a ConfigMap; give the text of its key volcano-scheduler.conf")
    try:
        jsonschema.validate(document, _SCHEMA)
    except jsonschema.ValidationError as error:
        place = error.json_path.removeprefix("$").lstrip(".") or "the file"
        raise ConfigurationError(f"{place}: {error.message}") from error
    except TypeError as error:
        raise ConfigurationError("a key of a plugin is not text; quote it") from error
    return document, warnings


def _repeated_keys(text: str | bytes) -> Iterator[str]:
    """Also refuse a depth that would overflow the loader's stack."""
    levels: list[tuple[Iterator[bool], set[str]]] = []  # Whether each next node is a key, and the keys so far.
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.NodeEvent) and levels and next(levels[-1][0]) and isinstance(event, yaml.ScalarEvent):
            if event.value in levels[-1][1] and event.start_mark:
                yield f"line {event.start_mark.line + 1}: {event.value} is given twice; the last is used"
            levels[-1][1].add(event.value)
        if isinstance(event, yaml.CollectionStartEvent):
            levels.append((cycle((isinstance(event, yaml.MappingStartEvent), False)), set()))
        elif isinstance(event, yaml.CollectionEndEvent):
            levels.pop()
        if len(levels) > _DEEPEST:
            raise ValueError("it is nested too deeply")
