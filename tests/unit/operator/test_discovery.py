import re

import msgspec
import pytest

from lahar_api.hypernode import HyperNode
from lahar_api.kinds import HYPER_NODE, NODE
from lahar_api.meta import ObjectMeta, to_json
from lahar_api.node import Node
from lahar_kube.changes import Create, Delete
from lahar_kube.store import Store
from lahar_operator.hypernodes.discovery import SOURCE, discover
from lahar_operator.hypernodes.settings import DiscoverySettings, read_settings

CONF = """\
networkTopologyDiscovery:
- source: label
  enabled: true
  config:
    networkTopologyTypes:
      Fabric_A:
      - nodeLabel: spine
      - nodeLabel: rack
      - nodeLabel: kubernetes.io/hostname
"""
SETTINGS = read_settings(CONF)


def labelled(store, **nodes):
    for name, place in nodes.items():
        store.put(NODE, Node(ObjectMeta(name, labels=dict(zip(("rack", "spine"), place, strict=False)))))
    return store


def put(store, name, labels, **spec):
    document = {"metadata": {"name": name, "labels": labels}, "spec": {"tier": 1, **spec}}
    store.put(HYPER_NODE, msgspec.convert(document, HyperNode))


def settle(store, settings=SETTINGS):
    """Apply one pass, and return each domain's members, all by label value."""
    for change in discover(settings, store):
        if isinstance(change, Delete):
            store.remove(HYPER_NODE, change.target)
        else:
            before = {} if isinstance(change, Create) else to_json(change.target)
            store.put(HYPER_NODE, msgspec.convert(before | change.body, HyperNode))
    assert discover(settings, store) == []
    values = {each.key: each.metadata.labels.get(each.spec.tier_name, each.key) for each in store.all(HYPER_NODE)}
    return {
        values[each.key]: sorted(values.get(name := m.selector.exact_match.name, name) for m in each.spec.members)
        for each in store.all(HYPER_NODE)
    }


def test_nodes_climb_until_they_lack_a_label():
    store = labelled(Store(), n1=("r1", "s1"), n0=("r1", "s1"), n2=("r2", "s1"), n3=("r3",), n4=("", "s9"), n5=())
    assert settle(store) == {"r1": ["n0", "n1"], "r2": ["n2"], "r3": ["n3"], "s1": ["r1", "r2"]}
    for each in store.all(HYPER_NODE):
        assert re.fullmatch(f"hypernode-fabric-a-tier{each.spec.tier}-[a-z0-9]{{5}}", each.key)
        assert (each.spec.tier, each.spec.tier_name) in ((1, "rack"), (2, "spine"))


def test_the_tree_follows_a_relabelled_node():
    store = labelled(Store(), n1=("r1", "s1"), n2=("r2", "s2"))
    settle(store)
    assert settle(labelled(store, n2=("r1", "s1"))) == {"r1": ["n1", "n2"], "s1": ["r1"]}


def test_an_existing_name_is_reused_and_its_twin_goes():
    store = labelled(Store(), n1=("r1",))
    for suffix in ("aaaaa", "bbbbb"):
        put(store, f"hypernode-fabric-a-tier1-{suffix}", {"rack": "r1", SOURCE: "label"})
    assert settle(store) == {"r1": ["n1"]}
    assert [each.key for each in store.all(HYPER_NODE)] == ["hypernode-fabric-a-tier1-aaaaa"]


def test_other_hyper_nodes_are_left_alone_even_under_the_wanted_name():
    store = labelled(Store(), n1=("r1",))
    (create,) = discover(SETTINGS, store)
    put(store, create.key, {"rack": "r1"})
    put(store, "switch", {SOURCE: "ufm"})
    assert settle(store) == {create.key: [], "switch": [], "r1": ["n1"]}


LEFT = {
    "a disabled source": CONF.replace("true", "false"),
    "a type that is written wrongly": CONF.replace("spine", "rack"),
    "an empty file": "",
}


@pytest.mark.parametrize("text", LEFT.values(), ids=LEFT)
def test_hyper_nodes_are_left_by(text):
    store = labelled(Store(), n1=("r1", "s1"))
    settle(store)
    assert discover(read_settings(text), store) == []


WARNINGS = {
    "ufm": ("networkTopologyDiscovery: [{source: ufm, enabled: true, interval: 1h}]", "'ufm' is not supported"),
    "a misspelt section": ("networkTopologyDiscover: []", "'networkTopologyDiscover' is not known"),
    "a misspelt switch": (CONF.replace("enabled", "enable"), "'enable' is not known"),
    "a repeated label": (CONF.replace("spine", "rack"), "a label twice"),
    "a long name": (CONF.replace("Fabric_A", "x" * 21), "over 20 characters"),
    "no tier": (CONF + "      flat: [{nodeLabel: host}]", "a label above the last"),
    "two types of one name": (CONF + "      fabric-a: [{nodeLabel: a}, {nodeLabel: b}]", "an earlier type"),
}


@pytest.mark.parametrize(("text", "phrase"), WARNINGS.values(), ids=WARNINGS)
def test_warnings(text, phrase):
    (warning,) = read_settings(text).warnings
    assert phrase in warning


ERRORS = {
    "broken YAML": ("a: [", "line"),
    "a list": ("- source: label", "Expected `object`"),
    "a level without its label": (CONF.replace("nodeLabel: rack", "label: rack"), "nodeLabel"),
    "no types": ("networkTopologyDiscovery: [{source: label, enabled: true}]", "networkTopologyTypes"),
    "the source twice": (CONF + "- {source: label, enabled: true}", "enabled twice"),
    "a file that contains itself": ("&a {b: *a}", "an alias of itself"),
}


@pytest.mark.parametrize(("text", "phrase"), ERRORS.values(), ids=ERRORS)
def test_errors(text, phrase):
    with pytest.raises(ValueError, match=phrase):
        read_settings(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    expected = DiscoverySettings(enabled=True, tiers={"fabric-a": ("rack", "spine")})
    assert read_settings(CONF.replace("\n", "\r\n").encode(encoding)) == expected


def test_a_syntax_error_gives_the_line_and_no_credentials():
    with pytest.raises(ValueError, match="line 3: not valid YAML") as refusal:
        read_settings("networkTopologyDiscovery:\n- credentials: {password: hunter2}\n\tsource: ufm\n")
    assert "hunter2" not in str(refusal.value)
