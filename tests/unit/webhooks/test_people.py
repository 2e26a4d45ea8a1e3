"""Who submitted an object, and whether its queue allows it."""

import msgspec
import pytest

from lahar_api import kinds
from lahar_api.access import ALLOWED_GROUPS, ALLOWED_NAMESPACES, MAX_PRIORITY
from lahar_api.cluster import PriorityClass
from lahar_api.job import Job
from lahar_api.people import HELD_BY, SUBMITTED_BY, SUBMITTER_GROUPS, TOP, USER_CAPABILITY, USER_MAX_JOBS
from lahar_api.queue import Queue
from lahar_webhooks.authors import Author, stamped
from lahar_webhooks.jobs.rules import job_findings
from lahar_webhooks.queues.access import Use, access_findings
from lahar_webhooks.queues.rules import queue_findings
from tests.e2e.support.objects import job, priority_class, queue, task

A, B, NOBODY = Author("user-a", ("vision",)), Author("user-b", ("speech",)), Author("", ())
BY_A, BY_B = {SUBMITTED_BY: "user-a"}, {SUBMITTED_BY: "user-b"}
FLOW_OF_A = BY_A | {SUBMITTER_GROUPS: '["vision"]'}

STAMPS = {
    "new": (kinds.JOB, None, {"x": ""}, A, BY_A | {"x": ""}),
    "new, in another's name": (kinds.POD_GROUP, None, BY_B, A, BY_A),
    "new, from a controller": (kinds.JOB, None, BY_B, NOBODY, {}),
    "changed": (kinds.JOB, BY_A, BY_B, B, BY_A),
    "removed": (kinds.JOB, BY_A, {}, B, BY_A),
    "added to an older object": (kinds.JOB, {}, BY_B, B, {}),
    "a workflow records its groups": (kinds.CRON_JOB, None, {SUBMITTER_GROUPS: '["admins"]'}, A, FLOW_OF_A),
    "which others cannot change": (kinds.JOB_FLOW, FLOW_OF_A, BY_A | {SUBMITTER_GROUPS: '["speech"]'}, B, FLOW_OF_A),
    "and its submitter renews": (kinds.JOB_FLOW, BY_A | {SUBMITTER_GROUPS: '["old"]'}, BY_A, A, FLOW_OF_A),
    "held in another's name": (kinds.JOB, BY_A, BY_A | {HELD_BY: "user-c"}, B, BY_A | {HELD_BY: "user-b"}),
    "held from the start": (kinds.JOB, None, {HELD_BY: ""}, A, BY_A | {HELD_BY: "user-a"}),
    "a hold outlasts other edits": (kinds.JOB, {HELD_BY: "user-a"}, {HELD_BY: "user-a"}, B, {HELD_BY: "user-a"}),
    "released": (kinds.JOB, BY_A | {HELD_BY: "user-b"}, BY_A, A, BY_A),
}


@pytest.mark.parametrize(("kind", "stored", "given", "author", "expected"), STAMPS.values(), ids=STAMPS)
def test_stamps(kind, stored, given, author, expected):
    old = None if stored is None else {"metadata": {"annotations": stored}}
    verdict = stamped({"metadata": {"annotations": given}}, old, kind, author)
    assert verdict.mutated["metadata"]["annotations"] == expected
    is_false = SUBMITTED_BY in given and given[SUBMITTED_BY] != expected.get(SUBMITTED_BY)
    assert [each.warning for each in verdict.findings] == [True] * is_false


CLASSES = {
    name: msgspec.convert(priority_class(name, n), PriorityClass) for name, n in {"ok": 100, "high": 101}.items()
}


def use(replicas=1, in_task=None, **spec):
    tasks = task("w", replicas, pod={"priorityClassName": in_task or ""})
    return Use.of(msgspec.convert(job("j", tasks, **{"queue": "team"} | spec), Job).spec)


def refusals(new, before=None, author=A, team=None, lab=None, classes=CLASSES):
    lineage = [
        msgspec.convert(queue(name, annotations=notes or {}), Queue) for name, notes in (("team", team), ("lab", lab))
    ]
    return " ".join(map(str, access_findings(new, before, "ns", author, lineage, classes)))


def test_every_level_of_the_tree_must_allow_it():
    assert refusals(use(), team={ALLOWED_NAMESPACES: " other , ns,"}, lab={ALLOWED_GROUPS: "speech,vision"}) == ""
    found = refusals(use(), team={ALLOWED_NAMESPACES: "ns"}, lab={ALLOWED_NAMESPACES: "ns2, other"})
    assert "queue lab does not allow namespace ns, only ns2, other" in found
    found = refusals(use(), author=B, team={ALLOWED_NAMESPACES: "ns"}, lab={ALLOWED_GROUPS: "vision"})
    assert "queue lab does not allow user-b, only members of vision" in found


def test_the_highest_priority_holds_for_the_job_its_tasks_and_the_default_class():
    rules = {"team": {MAX_PRIORITY: "500"}, "lab": {MAX_PRIORITY: "100"}}
    assert refusals(use(priorityClassName="ok", in_task="ok"), **rules) == ""
    assert "priority 101 is above the highest that queue lab allows" in refusals(use(priorityClassName="high"), **rules)
    assert refusals(use(in_task="high"), **rules).startswith("spec.tasks[0].template.spec.priorityClassName: ")
    usual = {"usual": msgspec.convert(priority_class("usual", 200, globalDefault=True), PriorityClass)}
    assert "priority 200" in refusals(use(), classes=usual, **rules)


def test_work_that_is_older_than_the_rules_may_only_ask_for_less():
    rules, old = {ALLOWED_NAMESPACES: "other", MAX_PRIORITY: "5"}, use(2, priorityClassName="ok")
    assert refusals(use(1, priorityClassName="ok"), old, team=rules) == ""
    assert "namespace ns" in refusals(use(3, priorityClassName="ok"), old, team=rules)
    assert "priority 101" in refusals(use(2, priorityClassName="high"), old, team=rules)
    assert "priority 100" in refusals(old, old._replace(queue="elsewhere"), team=rules)


def test_a_malformed_rule_allows_nobody():
    assert "annotation lahar.sh/max-priority of queue lab" in refusals(use(), lab={MAX_PRIORITY: "high"})


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        (ALLOWED_NAMESPACES, "", "remove the annotation"),
        (ALLOWED_NAMESPACES, "*", "remove the annotation"),
        (ALLOWED_NAMESPACES, "vision speech", "commas between them"),
        (ALLOWED_GROUPS, '["vision"]', "not a list"),
        (MAX_PRIORITY, "1e3", "not a priority"),
        (USER_CAPABILITY, "cpu=2", "must be JSON"),
        (USER_CAPABILITY, '{"cpu": "-1"}', "negative"),
        (USER_CAPABILITY, '{"gpu": 8}', "nvidia.com/gpu"),
        (USER_MAX_JOBS, "-1", "not a number of jobs"),
    ],
)
def test_a_queue_with_a_malformed_rule_is_refused(key, value, says):
    (finding,) = queue_findings(msgspec.convert(queue("q", annotations={key: value}), Queue))
    assert says in finding.message
    assert not finding.warning


@pytest.mark.parametrize("value", ["true", "2027-01-15T09:00:00"])
def test_top_takes_a_time_with_its_zone(value):
    (finding,) = job_findings(job("j", task("w"), annotations={TOP: value}))
    assert "is not a time" in finding.message
