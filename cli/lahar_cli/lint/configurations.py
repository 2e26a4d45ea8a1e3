"""Scheduler configurations, bare or in a ConfigMap."""

import json
import re

from lahar_api.kinds import CONFIG_MAP
from lahar_api.meta import Json
from lahar_cli.manifests import Document, parse_manifests
from lahar_webhooks.findings import Finding

_CONFIGURATION = re.compile(r"^(actions|tiers):", re.MULTILINE)
_SUBJECT = re.compile(r"(plugin|action) ([^\s:,]+)(?:, ([^\s:,]+))?[^:]*(?:: (\S+))?")
_FIELD = re.compile(r"((?:actions|tiers|configurations)\S*): (.*)")


def configurations_in(document: Document) -> list[Document]:
    body = document.body
    if "kind" not in body and not body.keys().isdisjoint(("actions", "tiers")):
        return [document]
    if not document.is_a(CONFIG_MAP) or not isinstance(data := body.get("data"), dict):
        return []
    return [
        each
        for key, text in data.items()
        if "scheduler" in key and isinstance(text, str) and _CONFIGURATION.search(text)
        # Empty lines in front make the line numbers those of the file, as the text is a block below its key.
        for each in parse_manifests(b"\n" * document.line_of(f"data[{key}]") + text.encode(), document.file)
    ]


def configuration_findings(body: Json) -> list[Finding]:
    from lahar_scheduler.configuration import ConfigurationError, parse_configuration

    try:
        warnings = parse_configuration(json.dumps(body, ensure_ascii=False)).warnings
    except ConfigurationError as error:
        located = _FIELD.fullmatch(str(error))
        return [Finding(located[1], located[2]) if located else Finding("", str(error))]
    return [Finding(_field_of(warning, body), warning, warning=True) for warning in warnings]


def _field_of(warning: str, body: Json) -> str:
    """A warning starts with what it is about: `plugin drf: enableFoo ...`, `action shuffle ...` or a key."""
    if not (subject := _SUBJECT.match(warning)):
        return key if (key := warning.partition(" ")[0]) in body else "tiers"
    word, name, key = subject[1], subject[2], subject[3] or subject[4]
    lists = {f"tiers[{n}].plugins": tier.get("plugins") for n, tier in enumerate(body.get("tiers") or ())}
    for path, entries in (lists if word == "plugin" else {"configurations": body.get("configurations")}).items():
        for position, entry in enumerate(entries or ()):
            if entry["name"] == name:
                below = f".arguments[{key}]" if key in (entry.get("arguments") or ()) else f".{key}" * (key in entry)
                return f"{path}[{position}]{below}"
    return "actions"
