"""Scheduler configurations, bare or in a ConfigMap."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lahar_api.findings import Finding, readable
from lahar_api.kinds import CONFIG_MAP
from lahar_api.meta import Json, without_nulls
from lahar_api.queue import Queue
from lahar_client.manifests import Document, parse_manifests

_CONFIGURATION = re.compile(r"^(actions|tiers|profile):", re.MULTILINE)


def configurations_in(document: Document) -> list[Document]:
    body = document.body
    if "kind" not in body and not body.keys().isdisjoint(("actions", "tiers", "profile")):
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
        return list(parse_configuration(json.dumps(body, ensure_ascii=False)).warnings)
    except ConfigurationError as error:
        return [error.finding]


def unused_field_findings(queues: Sequence[Document], configuration: Json) -> Iterator[tuple[Document, list[Finding]]]:
    """Find the fields of the queues that the configuration does not use."""
    from lahar_scheduler.configuration import ConfigurationError, parse_configuration
    from lahar_scheduler.status import unused_fields

    with suppress(ConfigurationError):  # It has a finding of its own.
        unused = parse_configuration(json.dumps(configuration, ensure_ascii=False)).unused_queue_fields
        for document in queues:
            if queue := readable(without_nulls(document.body), Queue):
                yield document, unused_fields.unused_field_findings(queue, unused)
