"""How much of the cluster the dashboard sees, and how the page says what it does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lahar_api.kinds import Kind
from lahar_api.meta import Object

POLL_SECONDS = 5


@dataclass(frozen=True)
class Feed:
    """How one kind is being followed."""

    kind: Kind[Object]
    state: Literal["loading", "watched", "polled", "forbidden", "absent"] = "watched"
    problem: str = ""  # Why what is known of it may be out of date.
    only_in: str = ""  # The namespace, if all were wanted and only this one may be read.


@dataclass(frozen=True)
class Sight:
    cluster: str
    namespace: str = ""  # Empty for all.
    feeds: Sequence[Feed] = ()  # A kind without one counts as watched.

    @property
    def problem(self) -> str:
        return next((feed.problem for feed in self.feeds if feed.problem), "")

    @property
    def link(self) -> str:
        states = {feed.state for feed in self.feeds}
        if self.problem:
            return "Disconnected"
        return "Loading" if "loading" in states else "Polling" if "polled" in states else "Live"

    @property
    def polling(self) -> str:
        kinds = ", ".join(_noun(feed.kind) for feed in self.feeds if feed.state == "polled")
        return kinds and f"You may list but not watch {kinds}, so they are read again every {POLL_SECONDS} seconds."

    def is_loading(self, *kinds: Kind[Object]) -> bool:
        return any(self._feed(kind).state == "loading" for kind in kinds)

    def gap(self, kind: Kind[Object], consequence: str = "") -> str:
        """Return a sentence on why some or all objects of the kind are not known, or nothing if all are."""
        feed, noun = self._feed(kind), _noun(kind)
        if feed.state == "loading":
            return f"Loading {noun}…"
        if feed.state == "absent":
            return f"This cluster does not serve {noun}."
        if feed.state == "forbidden" or feed.only_in:
            outside = f" outside namespace {feed.only_in}" if feed.only_in else ""
            return f"You may not list {noun}{outside}" + (f", so {consequence}." if consequence else ".")
        return ""

    def _feed(self, kind: Kind[Object]) -> Feed:
        return next((feed for feed in self.feeds if feed.kind is kind), Feed(kind))


def _noun(kind: Kind[Object]) -> str:
    if kind.group == "batch":
        return f"{kind.api_version} {kind.name}s"
    is_one_word = kind.name[1:].islower()
    return kind.plural if is_one_word else kind.name + kind.plural[len(kind.name) :]
