"""The accounts as they are stored: each day's use, in ConfigMaps of bounded size."""

import gzip
import zlib
from base64 import b64encode
from datetime import date
from typing import Literal, NamedTuple

import msgspec

from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object

NAMESPACE = "lahar.sh/accounts-namespace"  # On the root queue. Anyone can label a ConfigMap in a namespace of theirs.
DAY = "lahar.sh/accounts-day"  # A label, such as 20260302: a selector can compare whole numbers.
MONTHS_KEPT = 13

_FILE = "usage.json.gz"


class Account(NamedTuple):
    queue: str
    namespace: str
    user: str


class Entry(NamedTuple):
    queue: str
    namespace: str
    user: str
    resource: str
    used: int  # The amount times the seconds for which it was held. CPU is in millicores.


class Page(msgspec.Struct, frozen=True, rename="camel"):
    """A part of one day, in UTC."""

    version: Literal[1]
    day: date
    number: int
    entries: list[Entry]
    through: int  # These entries are counted up to this Unix time,
    all_through: int  # and those of all pages at least up to this one.
    resource_versions: dict[str, str] = {}  # By resource: how far its watch had come by `all_through`.

    @property
    def name(self) -> str:
        return f"lahar-accounts-{self.day}-{self.number}"


class StoredPage(Object, frozen=True):
    binary_data: dict[str, bytes] = {}


PAGE = Kind("v1", "ConfigMap", "configmaps", StoredPage)


def day_label(day: date) -> str:
    return day.isoformat().replace("-", "")


def document_of(page: Page, namespace: str) -> Json:
    content = b64encode(gzip.compress(msgspec.json.encode(page), compresslevel=4, mtime=0)).decode()
    metadata = {"name": page.name, "namespace": namespace, "labels": {DAY: day_label(page.day)}}
    return {"metadata": metadata, "binaryData": {_FILE: content}}


def page_in(stored: StoredPage) -> Page:
    """Raise ValueError if it is damaged, or only a copy of a page."""
    try:
        page = msgspec.json.decode(gzip.decompress(stored.binary_data[_FILE]), type=Page)
    except (KeyError, OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"ConfigMap {stored.key} has no readable {_FILE}: {error}") from error
    if page.name != stored.metadata.name:
        raise ValueError(f"ConfigMap {stored.key} is a copy of {page.name}")
    return page
