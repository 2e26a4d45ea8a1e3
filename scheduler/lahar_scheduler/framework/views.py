"""The read-only views that users' plugins get, made from the state."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from lahar_api.meta import timestamp
from lahar_api.node import Node
from lahar_api.quantities import PODS, Amounts, counts_thousandths, parse_amounts
from lahar_scheduler.framework import public
from lahar_scheduler.state.gangs import Gang
from lahar_scheduler.state.signatures import MetadataKeys, Signature


class _Declared(Mapping[str, str]):
    """Pods are told apart only by the declared keys, so reading another would give a wrong answer in silence."""

    def __init__(self, values: Mapping[str, str], declared: Sequence[str], attribute: str) -> None:
        self._values = {key: values[key] for key in declared if key in values}
        self._declared, self._attribute = declared, attribute

    def __getitem__(self, key: str) -> str:
        if key not in self._declared:
            raise ValueError(f"to read {key!r}, list it in the plugin's {self._attribute}")
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def node_view(node: Node) -> public.Node:
    meta, allocatable = node.metadata, _in_units(parse_amounts(node.status.allocatable))
    return public.Node(name=meta.name, labels=MappingProxyType(meta.labels), allocatable=allocatable)


def pod_view(signature: Signature, gang: Gang, keys: MetadataKeys) -> public.Pod:
    return public.Pod(
        namespace=gang.namespace,
        queue=gang.queue_name,
        requests=_in_units({name: amount for name, amount in signature.requests.items() if name != PODS}),
        labels=_Declared(signature.labels, keys.labels, "pod_labels"),
        annotations=_Declared(signature.annotations, keys.annotations, "pod_annotations"),
    )


def gang_view(gang: Gang) -> public.Gang:
    described = [each.metadata for each in (gang.group, gang.job) if each]
    return public.Gang(
        name=described[-1].name if described else gang.key.partition("/")[2],
        namespace=gang.namespace,
        queue=gang.queue_name,
        priority=gang.priority,
        labels=MappingProxyType({key: value for meta in described for key, value in meta.labels.items()}),
        annotations=MappingProxyType({key: value for meta in described for key, value in meta.annotations.items()}),
        min_pods=gang.spec.min_member,
        min_resources=_in_units(gang.min_resources),
        created=timestamp(gang.created),
    )


def _in_units(amounts: Amounts) -> Mapping[str, float]:
    return MappingProxyType(
        {name: amount / 1000 if counts_thousandths(name) else amount for name, amount in amounts.items()}
    )
