"""The form of Volcano's configuration file: actions, tiers of plugins, their switches and arguments."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from lahar_api.durations import format_duration, parse_duration
from lahar_api.findings import Finding
from lahar_api.wording import did_you_mean
from lahar_api.yaml_text import repeated_keys, yaml_documents
from lahar_scheduler.profiles import PROFILES

T = TypeVar("T", bool, float, str, dict[str, Any])
Warn = Callable[[str, str], None]  # Takes a path in the file, and a message.

_NAMED = {
    "type": "object",
    "required": ["name"],
    "properties": {"name": {"type": "string"}, "arguments": {"type": ["object", "null"]}},
    "patternProperties": {"^enable": {"type": ["boolean", "null"]}},
}
_LIST_OF_NAMED = {"type": ["array", "null"], "items": _NAMED}
_SECTIONS = {
    "actions": {"type": "string"},
    "tiers": {"type": ["array", "null"], "items": {"type": "object", "properties": {"plugins": _LIST_OF_NAMED}}},
    "configurations": _LIST_OF_NAMED,
}
_SCHEMA = {"type": "object", "required": ["actions"], "properties": _SECTIONS, "propertyNames": {"type": "string"}}
_VALIDATOR = Draft202012Validator(_SCHEMA)
_SWITCHES = {
    *(f"enable{name}" for name in ("JobOrder", "TaskOrder", "QueueOrder", "NodeOrder", "Predicate", "Hierarchy")),
    *(f"enable{name}" for name in ("JobReady", "JobPipelined", "JobStarving", "JobEnqueued")),
    *(f"enable{name}" for name in ("Preemptable", "Reclaimable", "Preemptive", "BestNode", "TargetJob")),
    "enableReservedNodes",
    *(f"enabled{name}" for name in ("Victim", "Overused", "Allocatable", "HyperNodeOrder", "HyperNodeGradient")),
    *(f"enabled{name}" for name in ("SubJobReady", "SubJobPipelined", "SubJobOrder", "ClusterOrder")),
}
# Many names that Lahar lacks are right, and only resemble one that it has.
_LIKENESS = 0.85
_TYPE_NAMES = {bool: "true or false", str: "text", dict: "a map"}


class ConfigurationError(ValueError):
    """The file cannot be used. The message is one line."""

    def __init__(self, path: str, message: str) -> None:
        self.finding = Finding(path, message)
        super().__init__(str(self.finding))


class Arguments:
    """A map that remembers what was read from it, so that the rest can be reported."""

    def __init__(self, owner: str, path: str, values: dict[str, Any] | None, warn: Warn) -> None:
        self._owner = owner
        self._path = path
        self._values = values or {}
        self._unread = dict.fromkeys(self._values)
        self._known: set[str] = set()
        self._nested: list[Arguments] = []
        self._warn = warn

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
            self.warn(name, f"{name} is {value!r} but must be {wanted}; {default!r} is used")
        checked: T = value if valid else default
        return checked

    def seconds(self, name: str, default: float) -> float:
        try:
            return max(0, parse_duration(self.get(name, format_duration(default)), days=True))
        except ValueError as error:
            self.warn(name, f"{name}: {error}; {format_duration(default)} is used")
            return default

    def whole(self) -> dict[str, Any]:
        """Return all the values, for a plugin that checks them itself."""
        self._unread.clear()
        return dict(self._values)

    def names(self, name: str) -> list[str]:
        return [part.strip() for part in self.get(name, "").split(",") if part.strip()]

    def nested(self, name: str) -> "Arguments":
        self._nested.append(
            Arguments(f"{self._owner}, {name}", f"{self._path}[{name}]", self.get(name, {}), self._warn)
        )
        return self._nested[-1]

    def listed(self) -> list[str]:
        return [name for name in self._values if isinstance(name, str)]

    def warn(self, name: str, message: str) -> None:
        self._warn(f"{self._path}[{name}]", f"{self._owner}: {message}")

    def report_unread(self) -> None:
        for name in self._unread:
            self.warn(name, _not_implemented(name, self._known))
        for nested in self._nested:
            nested.report_unread()


class PluginEntry:
    def __init__(self, entry: dict[str, Any], tier: int, path: str, file: "ConfigurationFile") -> None:
        warn = file.warn
        self.file = file
        self.name: str = entry["name"]
        self.tier = tier
        self.position = len(file.plugins)
        self.dropped = False
        self.path = path
        self.arguments = Arguments(f"plugin {self.name}", f"{path}.arguments", entry.get("arguments"), warn)
        self._warn = warn
        self._switches = {key: value for key, value in entry.items() if key not in ("name", "arguments")}
        self._read: set[str] = set()
        self._fixed: dict[str, bool] = {}

    def drop(self, why: str) -> None:
        """Leave the plugin out, with a warning."""
        self.dropped = True
        self._warn(self.path, why)

    def fix(self, switch: str, *, on: bool) -> None:
        """Decide a switch for the plugin. If the file sets it too, that is reported as having no effect."""
        self._fixed[switch] = on

    def on(self, switch: str) -> bool:
        if switch in self._fixed:
            return self._fixed[switch]
        self._read.add(switch)
        value = self._switches.get(switch)
        return switch != "enableHierarchy" if value is None else bool(value)

    def report_unread(self) -> None:
        self.arguments.report_unread()
        for switch, value in self._switches.items():
            path, subject = f"{self.path}.{switch}", f"plugin {self.name}: {switch}"
            if switch not in _SWITCHES:
                hint = did_you_mean(switch, _SWITCHES, likeness=_LIKENESS)
                self._warn(path, f"{subject} is not a switch and has no effect{hint}")
            elif switch not in self._read and value is (switch == "enableHierarchy"):
                self._warn(path, f"{subject} has no effect on this plugin")


class ConfigurationFile:
    """A well-formed file."""

    def __init__(self, text: str | bytes) -> None:
        document = _load(text)
        self.warnings: list[Finding] = []
        for line, key in repeated_keys(text):
            self.warn("", f"line {line}: {key} is given twice; the last is used")
        for key in document:
            if key == "profile":
                self.warn(key, "profile has no effect in a file that lists actions")
            elif key not in _SECTIONS:
                self.warn(key, f"{key} is not implemented and has no effect{did_you_mean(key, _SECTIONS)}")
        self.actions = [name.strip() for name in document["actions"].split(",") if name.strip()]
        self.plugins: dict[str, PluginEntry] = {}
        for tier, entry in enumerate(document.get("tiers") or ()):
            self._add_tier(tier, entry)
        self._action_arguments: dict[str, Arguments] = {}
        for position, entry in enumerate(document.get("configurations") or ()):
            self._add_action_arguments(f"configurations[{position}]", entry)

    def warn(self, path: str, message: str) -> None:
        self.warnings.append(Finding(path, message, warning=True))

    def plugin(self, name: str, switch: str | None = None) -> PluginEntry | None:
        """Return the plugin if it is listed, with that switch on."""
        plugin = self.plugins.get(name)
        return plugin if plugin and (switch is None or plugin.on(switch)) else None

    def arguments_of(self, action: str) -> Arguments:
        return self._action_arguments.get(action) or Arguments(action, "configurations", None, self.warn)

    def report_unread(self, known: Collection[str]) -> None:
        for name, plugin in self.plugins.items():
            if name not in known:
                self.warn(plugin.path, f"plugin {_not_implemented(name, known)}")
            elif not plugin.dropped:
                plugin.report_unread()
        for arguments in self._action_arguments.values():
            arguments.report_unread()

    def _add_tier(self, tier: int, entry: dict[str, Any]) -> None:
        for key in entry:
            if key != "plugins":
                self.warn(f"tiers[{tier}].{key}", f"tier {tier + 1}: {key} is not a key of a tier")
        for position, plugin in enumerate(entry.get("plugins") or ()):
            name, path = plugin["name"], f"tiers[{tier}].plugins[{position}]"
            if name in self.plugins:
                self.warn(path, f"plugin {name} is listed twice; the first is used")
            else:
                self.plugins[name] = PluginEntry(plugin, tier, path, self)

    def _add_action_arguments(self, path: str, entry: dict[str, Any]) -> None:
        name = entry["name"]
        if name not in self.actions:
            self.warn(path, f"configurations: {name} is not among the actions, so its arguments have no effect")
        elif name in self._action_arguments:
            self.warn(path, f"configurations: {name} is listed twice; the first is used")
        else:
            owner = f"action {name}"
            self._action_arguments[name] = Arguments(owner, f"{path}.arguments", entry.get("arguments"), self.warn)
            for key in entry:
                if key not in ("name", "arguments"):
                    self.warn(f"{path}.{key}", f"{owner}: {key} is not a key of a configuration")


def _not_implemented(name: str, known: Iterable[str]) -> str:
    return f"{name} is not implemented and has no effect{did_you_mean(name, known, likeness=_LIKENESS)}"


def _load(text: str | bytes) -> dict[str, Any]:
    try:
        documents = yaml_documents(text)
    except ValueError as error:
        raise ConfigurationError("", str(error)) from error
    if len(documents) != 1:
        raise ConfigurationError("", f"holds {len(documents)} YAML documents; it must hold one, with actions and tiers")
    document: dict[str, Any] = documents[0]
    if isinstance(document, dict) and "profile" in document and "actions" not in document:
        return _load(_profile_named_in(document))
    if isinstance(document, dict) and "actions" not in document:
        _refuse_mistaken(document)
    try:
        invalid = best_match(_VALIDATOR.iter_errors(document))
    except TypeError as error:
        raise ConfigurationError("", "a key of a plugin is not text; quote it") from error
    if invalid:
        path = invalid.json_path.removeprefix("$").lstrip(".")
        raise ConfigurationError(path, invalid.message if path else f"the file: {invalid.message}")
    return document


def _profile_named_in(document: dict[str, Any]) -> str:
    name = str(document["profile"])
    if name not in PROFILES:
        raise ConfigurationError("profile", f"{name!r} is unknown; the profiles are {', '.join(PROFILES)}")
    if len(document) > 1:
        raise ConfigurationError("profile", f"must stand alone; to change it, start from `lahar profile {name}`")
    return PROFILES[name]


def _refuse_mistaken(document: dict[str, Any]) -> None:
    """Name the likely reason why a document has no actions."""
    if document.get("kind") == "ConfigMap":
        raise ConfigurationError("", "this is a ConfigMap; give the text of its key volcano-scheduler.conf")
    for key in document:
        if hint := did_you_mean(key, ["actions"]):
            raise ConfigurationError(str(key), f"is not a key of the file{hint}")
