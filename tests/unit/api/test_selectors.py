import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lahar_api.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

LABELS = {"zone": "a", "gpus": "8", "build": "1_0", "spot": ""}
REQUIREMENTS = [
    ("zone", "In", ["a", "b"], True),
    ("absent", "In", [""], False),
    ("zone", "NotIn", ["a"], False),
    ("absent", "NotIn", ["a"], True),
    ("spot", "Exists", [], True),
    ("spot", "DoesNotExist", [], False),
    ("gpus", "Gt", ["7"], True),
    ("gpus", "Gt", ["8"], False),
    ("gpus", "Lt", ["10"], True),
    ("gpus", "Lt", ["9", "10"], False),
    ("zone", "Gt", ["0"], False),
    ("build", "Gt", ["0"], False),
    ("absent", "Lt", ["1"], False),
    ("zone", "Equals", ["a"], False),
]


@pytest.mark.parametrize(("key", "operator", "values", "matches"), REQUIREMENTS)
def test_requirements(key, operator, values, matches):
    assert Requirement(key, operator, tuple(values)).matches(LABELS) is matches


def test_a_label_selector_needs_all_of_its_parts():
    assert LabelSelector().matches({})
    assert LabelSelector({"zone": "a"}, (Requirement("gpus", "Exists"),)).matches(LABELS)
    assert not LabelSelector({"zone": "b"}, (Requirement("gpus", "Exists"),)).matches(LABELS)
    assert not LabelSelector({"zone": "a"}, (Requirement("absent", "Exists"),)).matches(LABELS)


def test_a_node_selector_needs_one_of_its_terms_and_an_empty_one_matches_nothing():
    by_name = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", ("n1",)),))
    selector = NodeSelector((NodeSelectorTerm(), by_name))
    assert (selector.matches("n1", {}), selector.matches("n2", LABELS)) == (True, False)
    assert not NodeSelector(()).matches("n1", LABELS)


WORDS = st.text("019_+- a\u0663", max_size=3)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(WORDS, max_size=2), st.dictionaries(st.just("key"), WORDS))
def test_opposite_operators_never_both_match(values, labels):
    def matches(operator):
        return Requirement("key", operator, tuple(values)).matches(labels)

    assert matches("In") != matches("NotIn")
    assert matches("Exists") != matches("DoesNotExist")
    assert not (matches("Gt") and matches("Lt"))
