"""What a Go client's Update does to values that it does not change."""

import pytest

from lahar_webhooks.patches import patch_between
from lahar_webhooks.spelling import with_stored_spelling

# As a user wrote it, and as Go writes it back.
SAME = {
    "a duration": ({"policies": [{"timeout": "5m"}]}, {"policies": [{"timeout": "5m0s"}]}),
    "a duration in fractions": ({"runningEstimate": "1.1h"}, {"runningEstimate": "1h6m0s"}),
    "requests": ({"requests": {"cpu": 0.5, "memory": "1024Mi"}}, {"requests": {"cpu": "500m", "memory": "1Gi"}}),
    "a claim": (
        {"volumeClaim": {"resources": {"requests": {"storage": "0.5Gi"}}, "volumeName": ""}},
        {"volumeClaim": {"resources": {"requests": {"storage": "512Mi"}}}},
    ),
    "a size limit": ({"emptyDir": {"sizeLimit": "2048Mi", "medium": ""}}, {"emptyDir": {"sizeLimit": "2Gi"}}),
    "no divisor": ({"resourceFieldRef": {}}, {"resourceFieldRef": {"divisor": "0"}}),
    "empty structs": ({}, {"template": {"metadata": {"creationTimestamp": None}, "spec": {"containers": None}}}),
    "empty resources": ({"resources": {"limits": {}}}, {"resources": {}}),
    "zero values": ({"tty": False, "periodSeconds": 0, "replicas": 0, "args": [], "labels": {}}, {}),
    "a queue's amounts": ({"capability": {"cpu": 4}}, {"capability": {"cpu": "4"}, "guarantee": {}}),
}
DIFFERENT = {
    "a longer timeout": ({"timeout": "5m"}, {"timeout": "5m1s"}),
    "another amount": ({"limits": {"memory": "1G"}}, {"limits": {"memory": "1Gi"}}),
    "a limit of 0": ({"limits": {"cpu": 0}}, {"limits": {}}),
    "text that looks like a quantity": ({"env": [{"value": "1000m"}]}, {"env": [{"value": "1"}]}),
    "a label that looks like a duration": ({"labels": {"timeout": "5m"}}, {"labels": {"timeout": "5m0s"}}),
    "an empty label": ({"labels": {"a": "b"}}, {"labels": {"a": "b", "c": ""}}),
    "running as root": ({}, {"runAsUser": 0}),
    "no storage class": ({"storageClassName": ""}, {}),
    "a selector of everything": ({}, {"namespaceSelector": {}}),
    "a plugin without arguments": ({"plugins": {"env": []}}, {"plugins": {}}),
}


@pytest.mark.parametrize(("stored", "written"), SAME.values(), ids=SAME)
def test_another_spelling_is_stored_as_it_was(stored, written):
    changed = with_stored_spelling({"spec": written | {"queue": "b"}}, {"spec": stored | {"queue": "a"}})
    assert changed == {"spec": stored | {"queue": "b"}}


@pytest.mark.parametrize(("stored", "written"), DIFFERENT.values(), ids=DIFFERENT)
def test_a_change_stays(stored, written):
    assert with_stored_spelling({"spec": written}, {"spec": stored}) == {"spec": written}


def test_a_patch_removes_what_the_client_added():
    assert list(patch_between({"a/b": {}, "c": 1}, {"c": 1})) == [{"op": "remove", "path": "/a~1b"}]
