"""Reads files of Kubernetes objects as kubectl reads them, and remembers the line of each field."""

import json
import math
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from lahar_api.crds import RESOURCES
from lahar_api.errors import UserError
from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object
from lahar_api.yaml_text import syntax_hint, yaml_nodes

STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")

_TAG = "tag:yaml.org,2002:"
_STEP = re.compile(r"\[([^\]]*)\]|([^.\[]+)")
_NEXT_JSON_OBJECT = re.compile(rb"(\}\s*\n)(?=\{)")  # As jq prints them.
_JSON_ESCAPE = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


class ManifestError(UserError):
    def __init__(self, file: str, line: int, message: str) -> None:
        super().__init__(f"{file}:{line}: {message}" if line else f"{file}: {message}")
        self.file, self.line, self.message = file, line, message


class _InvalidNode(Exception):
    def __init__(self, node: Node, message: str) -> None:
        self.line, self.message = _line(node), message


@dataclass(frozen=True)
class Document:
    file: str
    body: Json
    node: MappingNode

    @property
    def line(self) -> int:
        return _line(self.node)

    @property
    def name(self) -> str:
        metadata = self.body.get("metadata")
        return str(metadata.get("name") or metadata.get("generateName") or "") if isinstance(metadata, dict) else ""

    @property
    def own_kind(self) -> Kind[Object] | None:
        """Its kind, if that is one of Lahar's."""
        return next((each.kind for each in RESOURCES if self.is_a(each.kind)), None)

    def is_a(self, kind: Kind[Object]) -> bool:
        return self.body.get("kind") == kind.name and self.body.get("apiVersion") in kind.api_versions

    def error(self, message: str, field: str = "") -> ManifestError:
        return ManifestError(self.file, self.line_of(field), message)

    def line_of(self, path: str) -> int:
        """Return the line of a field such as `spec.tasks[0].name`, or of the nearest above it that is written."""
        node: Node = self.node
        line = self.line
        for step in (index or key for index, key in _STEP.findall(path)):
            if isinstance(node, MappingNode) and step in (entries := _entries(node)):
                key, node = entries[step]
                line = _line(key)
            elif isinstance(node, SequenceNode) and step.isdecimal() and int(step) < len(node.value):
                node = node.value[int(step)]
                line = _line(node)
            else:
                break
        return line


def files_in(paths: Sequence[str]) -> Iterator[str]:
    """A folder stands for the manifests in it and below it."""
    for path in paths:
        if path == STANDARD_INPUT or not Path(path).is_dir():
            yield path
        elif found := sorted(str(each) for each in Path(path).rglob("*") if each.suffix in _SUFFIXES):
            yield from found
        else:
            raise UserError(f"{path} holds no file that ends in {', '.join(_SUFFIXES)}")


def read_manifests(paths: Sequence[str]) -> list[Document]:
    """Return the objects of files, folders or `-`, in order. Raise ManifestError at the first error."""
    return [document for file in files_in(paths) for document in read_file(file)]


def read_file(file: str) -> list[Document]:
    try:
        content = sys.stdin.buffer.read() if file == STANDARD_INPUT else Path(file).read_bytes()
    except OSError as error:
        raise ManifestError(file, 0, f"cannot be read: {error.strerror}") from error
    return parse_manifests(content, file)


def parse_manifests(content: bytes, file: str) -> list[Document]:
    """Return each mapping, whatever its kind, with the items of a List in its place."""
    content = content.replace(b"\n" + BOM_UTF8, b"\n")  # Files that were joined keep one each.
    if content.lstrip(BOM_UTF8 + b" \t\r\n").startswith(b"{"):
        content = _NEXT_JSON_OBJECT.sub(rb"\1--- ", content)
        # JSON is YAML, except for how it escapes a character such as an emoji.
        content = _JSON_ESCAPE.sub(lambda each: json.loads(b'"%s"' % each[0]).encode() if each[1] else each[0], content)
    try:
        return [each for root in yaml_nodes(content) for each in _documents(file, root)]
    except _InvalidNode as error:
        raise ManifestError(file, error.line, error.message) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        hint = syntax_hint(content, line)
        begun = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise ManifestError(file, line, f"not valid YAML: {error.problem}{hint or begun}") from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ManifestError(file, line, f"not UTF-8 text: {error.reason}; save the file as UTF-8") from error


def _documents(file: str, node: Node) -> Iterator[Document]:
    if node.tag == f"{_TAG}null":
        return
    if not isinstance(node, MappingNode):
        found = "a list; put its objects under `items` in a List" if isinstance(node, SequenceNode) else "plain text"
        raise _InvalidNode(node, f"expected an object with apiVersion and kind, but found {found}")
    entries = {name: value for name, (_, value) in _entries(node).items()}
    kind, items = entries.get("kind"), entries.get("items")
    if isinstance(kind, ScalarNode) and kind.value.endswith("List") and isinstance(items, SequenceNode):
        for item in items.value:
            yield from _documents(file, item)
    else:
        yield Document(file, _value(node), node)


def _entries(node: MappingNode) -> dict[str, tuple[Node, Node]]:
    own: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise _InvalidNode(key, "a key must be text; if this is a template, render it first")
        if key.tag == f"{_TAG}merge":
            for source in dict.fromkeys(value.value) if isinstance(value, SequenceNode) else [value]:
                if not isinstance(source, MappingNode):
                    raise _InvalidNode(key, "<< merges only maps")
                merged = _entries(source) | merged
        elif key.value in own:
            raise _InvalidNode(
                key, f"{key.value} is given twice, first on line {_line(own[key.value][0])}; is --- missing?"
            )
        else:
            own[key.value] = key, value
    return merged | own


def _value(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {name: _value(value) for name, (_, value) in _entries(node).items()}
    if isinstance(node, SequenceNode):
        return [_value(item) for item in node.value]
    if not node.tag.startswith(_TAG):
        raise _InvalidNode(node, f"the tag {node.tag} means nothing to Kubernetes")
    # Kubernetes reads dates, and times such as 1:30, as text.
    if node.tag.removeprefix(_TAG) not in ("null", "bool", "int", "float") or ":" in node.value:
        return node.value
    try:
        value = SafeConstructor().construct_object(node)
    except (ValueError, LookupError) as error:
        raise _InvalidNode(node, f"{node.value[:40]} is not a valid {node.tag.removeprefix(_TAG)}") from error
    if isinstance(value, float) and not math.isfinite(value):
        raise _InvalidNode(node, f"{node.value} is not a number that JSON can hold")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _line(node: Node) -> int:
    return node.start_mark.line + 1 if node.start_mark else 0
