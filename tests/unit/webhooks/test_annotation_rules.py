"""Lahar's keys, Volcano's annotations that hold JSON, and what an update answers for."""

import msgspec
import pytest

from lahar_api import kinds
from lahar_api.annotations import NODE_GROUP_LIMITS, STRATEGY_WEIGHTS
from lahar_api.job_defaults import with_defaults
from lahar_api.meta import Object
from lahar_api.run_times import MAX_RUN_TIME, RUNNING_ESTIMATE
from lahar_webhooks.jobs.updates import update_findings
from lahar_webhooks.offline.objects import object_findings
from lahar_webhooks.run_times import is_raised
from tests.e2e.support.objects import job, pod_group, queue, task
from tests.e2e.support.workflows import cron_job
from tests.unit.webhooks.expecting import expect

KINDS = {kind.name: kind for kind in (kinds.JOB, kinds.QUEUE, kinds.POD_GROUP, kinds.CRON_JOB)}
TEMPLATE = "spec.tasks[0].template.metadata"


def at(key, under="metadata", field="annotations"):
    return f"{under}.{field}[{key}]"


def annotated(document, notes):
    return document | {"metadata": document["metadata"] | {"annotations": notes}}


CASES = {
    "broken JSON on a queue": (
        queue("q", annotations={NODE_GROUP_LIMITS: '{"a": {"cpu": 1}'}),
        (at(NODE_GROUP_LIMITS), "must be JSON such as"),
    ),
    "JSON with a wrong amount": (
        queue("q", annotations={NODE_GROUP_LIMITS: '{"a": {"cpu": "lots"}}'}),
        (at(NODE_GROUP_LIMITS), "lots"),
    ),
    "sound JSON": (queue("q", annotations={NODE_GROUP_LIMITS: '{"a": {"cpu": "1"}}'}),),
    "broken JSON in a template": (
        job("j", task("w", annotations={STRATEGY_WEIGHTS: "{cpu: 2}"})),
        (at(STRATEGY_WEIGHTS, TEMPLATE), "must be a map such as"),
    ),
    "days": (job("j", task("w"), annotations={MAX_RUN_TIME: "7d"}),),
    "a misspelt key": (
        job("j", task("w"), annotations={"lahar.sh/max-runtime": "1h"}),
        (at("lahar.sh/max-runtime"), f"did you mean {MAX_RUN_TIME}?", "warning"),
    ),
    "a misspelt key on a PodGroup": (
        pod_group("g", annotations={"lahar.sh/estimate": "1h"}),
        (at("lahar.sh/estimate"), f"did you mean {RUNNING_ESTIMATE}?", "warning"),
    ),
    "another's key": (job("j", task("w"), annotations={"example.com/max-runtime": "{"}),),
    "a job's key in its template": (
        job("j", task("w", annotations={MAX_RUN_TIME: "1h"})),
        (at(MAX_RUN_TIME, TEMPLATE), "put it on a Job", "warning"),
    ),
    "a job's key on a CronJob": (
        annotated(cron_job("c", "@daily"), {MAX_RUN_TIME: "1h"}),
        (at(MAX_RUN_TIME), "no effect on a CronJob", "warning"),
    ),
    "an annotation among the labels": (
        job("j", task("w"), labels={MAX_RUN_TIME: "1h"}),
        (at(MAX_RUN_TIME, field="labels"), "move it to metadata.annotations", "warning"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_keys(case):
    document, *wanted = CASES[case]
    expect(object_findings(KINDS[document["kind"]], document), *wanted)


def test_a_job_stored_with_broken_values_can_be_scaled_and_annotated():
    def stored(replicas, **notes):
        workers = task("w", replicas, minAvailable=1, annotations={STRATEGY_WEIGHTS: "{"})
        return with_defaults(job("j", workers, annotations={RUNNING_ESTIMATE: "soon", **notes}), "volcano")

    expect(update_findings(stored(2), stored(1)))
    expect(update_findings(stored(1, **{MAX_RUN_TIME: "1d"}), stored(1)))
    expect(update_findings(stored(1, **{MAX_RUN_TIME: "long"}), stored(1)), (at(MAX_RUN_TIME), "not a duration"))


@pytest.mark.parametrize(
    ("before", "after", "raised"),
    [("1h", "2h", True), (None, "1h", True), ("2h", "1h", False), ("24h", "1d", False), ("1h", None, False)],
)
def test_only_a_raised_maximum_meets_the_ceiling_again(before, after, raised):
    new, old = (
        msgspec.convert({"metadata": {"annotations": {MAX_RUN_TIME: text} if text else {}}}, Object)
        for text in (after, before)
    )
    assert is_raised(new, old) is raised
