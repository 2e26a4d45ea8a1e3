"""HyperNode: nodes that are close together on the network."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from lahar_api.meta import Model, Object, Subdomain, doc
from lahar_api.selectors import LabelSelector


class ExactMatch(Model, frozen=True):
    name: Annotated[Subdomain, doc("Name of the node or HyperNode.")] = ""


class RegexMatch(Model, frozen=True):
    pattern: Annotated[str, doc("An RE2 pattern, matched anywhere in a node's name.")] = ""


class MemberSelector(Model, frozen=True):
    exact_match: Annotated[ExactMatch | None, doc("One member, by name.")] = None
    regex_match: Annotated[RegexMatch | None, doc("Nodes, by a pattern on their names.")] = None
    label_match: Annotated[LabelSelector | None, doc("Nodes, by their labels. Empty matches none.")] = None


class Member(Model, frozen=True):
    type: Annotated[Literal["Node", "HyperNode"], doc("The kind of member.")]
    selector: Annotated[MemberSelector, doc("Exactly one way to choose members.")] = MemberSelector()


class HyperNodeSpec(Model, frozen=True):
    tier: Annotated[int, Meta(ge=0), doc("The level in the network: lower is closer.")]
    tier_name: Annotated[str, Meta(max_length=253), doc("A name for the tier, which highestTierName refers to.")] = ""
    members: Annotated[tuple[Member, ...], doc("The nodes and HyperNodes directly below.")] = ()


class Condition(Model, frozen=True):
    type: Annotated[str, doc("What is reported.")]
    status: Annotated[Literal["True", "False", "Unknown"], doc("Whether it holds.")]
    reason: Annotated[str, doc("The cause, for programs.")]
    message: Annotated[str, doc("The cause, for people.")]
    last_transition_time: Annotated[datetime, doc("When the status last changed.")]
    observed_generation: Annotated[int, Meta(ge=0), doc("The generation that it was found for.")] = 0


class HyperNodeStatus(Model, frozen=True):
    node_count: Annotated[int | None, doc("Nodes that exist in its subtree.", minimum=0)] = None
    conditions: Annotated[tuple[Condition, ...], doc("Ready is False while it is part of a broken tree.")] = ()


class HyperNode(Object, frozen=True):
    """A network domain, such as a rack or a spine. HyperNodes form trees with nodes as their leaves."""

    spec: Annotated[HyperNodeSpec, doc("Its tier and members.")] = HyperNodeSpec(tier=0)
    status: Annotated[HyperNodeStatus, doc("What the scheduler has found.")] = HyperNodeStatus()
