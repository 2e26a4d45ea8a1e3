from hypothesis import given, settings

from lahar_api.findings import judge, readable
from lahar_api.job_defaults import with_defaults, with_kept_defaults
from lahar_api.queue import Queue
from lahar_webhooks.jobs.rules import hidden_by_schema, job_findings
from lahar_webhooks.jobs.updates import update_findings
from lahar_webhooks.queues import defaults as queue_defaults
from lahar_webhooks.queues.rules import queue_findings
from lahar_webhooks.queues.tree import tree_findings
from tests.unit.webhooks.mangling import SAMPLES, mangled

seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)
JOB = with_defaults(SAMPLES["Job"], "volcano")


def test_the_sample_is_sound():
    assert job_findings(JOB) == []


@seeded
@given(mangled(SAMPLES["Job"]))
def test_a_job_that_is_accepted_can_be_applied_again(file):
    stored = with_defaults(file, "volcano")
    assert with_defaults(stored, "volcano") == stored
    refused = any(not finding.warning for finding in job_findings(stored))
    assert refused or not hidden_by_schema(stored)
    assert refused or with_kept_defaults(file, stored) == stored


@seeded
@given(mangled(JOB))
def test_updates_to_and_from_a_damaged_job_are_judged(damaged):
    for new, old in ((damaged, JOB), (JOB, damaged)):
        assert all(finding.message for finding in update_findings(with_kept_defaults(new, old), old))


@seeded
@given(mangled(SAMPLES["Queue"]), mangled(SAMPLES["Queue"] | {"metadata": {"name": "default"}}))
def test_a_damaged_queue_is_judged_beside_another(document, neighbour):
    stored = queue_defaults.with_defaults(document)
    assert queue_defaults.with_defaults(stored) == stored
    others = list(filter(None, [readable(neighbour, Queue)]))
    findings = judge(stored, Queue, lambda queue: [*queue_findings(queue), *tree_findings(queue, None, others)])
    assert all(finding.message for finding in findings)
