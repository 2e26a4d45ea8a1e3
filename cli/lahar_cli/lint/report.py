"""Goes through files, and gives each finding its line."""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from lahar_api.findings import Finding
from lahar_api.identity import identity_findings
from lahar_api.kinds import QUEUE
from lahar_api.meta import Json
from lahar_cli.lint.configurations import configuration_findings, configurations_in, unused_field_findings
from lahar_client.manifests import Document, ManifestError, files_in, read_file
from lahar_webhooks.offline.objects import object_findings, queue_tree_findings


class Located(msgspec.Struct, frozen=True):
    file: str
    line: int  # 0 for the file as a whole.
    severity: Literal["error", "warning"]
    object: str
    field: str
    message: str


class Report(msgspec.Struct):
    """Its JSON is what `-o json` promises."""

    checked: int = 0
    skipped: int = 0
    findings: list[Located] = []


def lint_files(paths: Sequence[str], profile: str | None = None) -> Report:
    """Queues are judged against the profile or else, if the files hold just one, against their configuration."""
    report = Report()
    queues: list[Document] = []
    configurations: list[Json] = []
    for file in files_in(paths):
        try:
            documents = read_file(file)
        except ManifestError as error:
            report.findings.append(Located(file, error.line, "error", "", "", error.message))
            continue
        if not documents:
            report.findings.append(Located(file, 0, "warning", "", "", "it holds no object"))
        found = [each for document in documents for each in _lint(document, report, configurations)]
        own_queues = [document for document in documents if document.is_a(QUEUE)]
        for queue, findings in zip(own_queues, queue_tree_findings([each.body for each in own_queues]), strict=True):
            found += _locate(queue, findings)
        report.findings += dict.fromkeys(found)
        queues += own_queues
    if queues and (profile or len(configurations) == 1):
        for queue, findings in unused_field_findings(queues, {"profile": profile} if profile else configurations[0]):
            report.findings += _locate(queue, findings)
    order = {file: position for position, file in enumerate(dict.fromkeys(each.file for each in report.findings))}
    report.findings.sort(key=lambda each: (order[each.file], each.line))
    return report


def _lint(document: Document, report: Report, seen: list[Json]) -> list[Located]:
    """Scheduler configurations are added to `seen`."""
    if kind := document.own_kind:
        report.checked += 1
        return _locate(document, object_findings(kind, document.body))
    try:
        configurations = configurations_in(document)
    except ManifestError as error:
        return [Located(document.file, error.line, "error", _title(document), "", error.message)]
    if configurations:
        seen += (each.body for each in configurations)
        report.checked += len(configurations)
        return [found for each in configurations for found in _locate(each, configuration_findings(each.body))]
    findings = _locate(document, identity_findings(document.body))
    report.skipped += not findings
    return findings


def _locate(document: Document, findings: Iterable[Finding]) -> list[Located]:
    return [
        Located(
            document.file,
            document.line_of(each.path),
            "warning" if each.warning else "error",
            _title(document),
            each.path,
            str(Finding("", each.message)),
        )
        for each in findings
    ]


def _title(document: Document) -> str:
    return f"{document.body.get('kind') or ''} {document.name}".strip()
