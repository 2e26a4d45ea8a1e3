"""Objects whose size would cost other tenants time. Each is accepted at its limit and refused one past it."""

import msgspec
import pytest

from lahar_api import limits
from lahar_api.job_defaults import with_defaults
from lahar_api.jobflow import JobFlow, JobTemplate
from lahar_api.oversize import gang_excess, group_excess
from lahar_api.pod import PodSpec
from lahar_api.podgroup import PodGroupSpec
from lahar_webhooks.jobs.rules import job_findings
from lahar_webhooks.jobs.updates import update_findings
from lahar_webhooks.workflows.flows import size_findings
from tests.e2e.support.objects import container, job, task

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def terms(count, **scope):
    def term(number):
        selector = {"matchExpressions": [{"key": f"k{number}", "operator": "DoesNotExist"}]}
        return {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname", **scope}

    preferred = [{"weight": 1, "podAffinityTerm": term(number)} for number in range(count)]
    return {"affinity": {"podAntiAffinity": {PREFERRED: preferred}}}


def node_terms(count, values=1):
    test = {"key": "k", "operator": "In", "values": ["v"] * values}
    return {
        "affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": {"matchExpressions": [test]}}] * count}}
    }


def with_pod(**spec):
    return job("j", task("w", pod=spec))


def asking_for(names):
    return {"containers": [container() | {"resources": {"limits": {f"example.com/r{name}": "1" for name in names}}}]}


def partitioned(name, count):
    return task(name, count, partitionPolicy={"totalPartitions": count, "partitionSize": 1})


def depending(count):
    names = [f"t{number}" for number in range(100)]
    later = (task(f"u{at}", dependsOn={"name": names[: count - at]}) for at in range(0, count, 100))
    return job("j", *map(task, names), *later)


def claims(count):
    return [{"name": f"v{number}", "persistentVolumeClaim": {"claimName": f"c{number}"}} for number in range(count)]


def exit_codes(count):
    return [{"exitCode": code + 1, "action": "AbortJob"} for code in range(count)]


def host_ports(count):
    return [container(ports=[{"containerPort": port + 1, "hostPort": port + 1} for port in range(count)])]


CASES = {
    "affinity terms": (limits.MAX_POD_RULES, lambda n: with_pod(**terms(n))),
    "requirements": (limits.MAX_REQUIREMENTS, lambda n: with_pod(**node_terms(n))),
    "values": (limits.MAX_SELECTOR_VALUES, lambda n: with_pod(**node_terms(1, n))),
    "tolerations": (limits.MAX_TOLERATIONS, lambda n: with_pod(tolerations=[{"operator": "Exists"}] * n)),
    "host ports": (limits.MAX_HOST_PORTS, lambda n: with_pod(containers=host_ports(n))),
    "labels": (limits.MAX_LABELS, lambda n: job("j", task("w", labels={f"k{each}": "v" for each in range(n)}))),
    "kinds of resource": (limits.MAX_RESOURCE_NAMES, lambda n: with_pod(**asking_for(range(n)))),
    "kinds of resource in all": (
        limits.MAX_RESOURCE_NAMES,
        lambda n: job("j", *(task(f"t{each}", pod=asking_for([each])) for each in range(n))),
    ),
    "start together": (limits.MAX_GANG_RULES, lambda n: job("j", task("w", n, pod=terms(1)))),
    "partitions": (limits.MAX_PARTITIONS, lambda n: job("j", partitioned("w", n))),
    "tasks with partitions": (
        limits.MAX_SUBGROUP_POLICIES,
        lambda n: job("j", *(partitioned(f"t{each}", 1) for each in range(n))),
    ),
    "policies": (limits.MAX_POLICIES, lambda n: job("j", task("w"), policies=exit_codes(n))),
    "dependencies": (limits.MAX_DEPENDENCIES, depending),
    "volumes": (
        limits.MAX_CLAIMS,
        lambda n: job("j", task("w"), volumes=[{"mountPath": f"/{each}", "volumeClaimName": "c"} for each in range(n)]),
    ),
    "claims": (limits.MAX_CLAIMS, lambda n: with_pod(volumes=claims(n))),
    "arguments": (limits.MAX_PLUGIN_ARGUMENTS, lambda n: job("j", task("w"), plugins={"env": ["--x"] * (n - 1)})),
}


def defaulted(document):
    return with_defaults(document, "volcano")


def errors(findings):
    return [str(each) for each in findings if not each.warning]


@pytest.mark.parametrize("what", CASES)
def test_a_job_is_refused_only_past_the_limit(what):
    limit, make = CASES[what]
    assert errors(job_findings(defaulted(make(limit)))) == []
    first = errors(job_findings(defaulted(make(limit + 1))))[0]
    assert what in first
    assert first.endswith(f"past the limit of {limit:,}")


def test_a_large_template_counts_once_for_each_replica():
    def replicas(count):
        return defaulted(job("j", task("w", count, annotations={"notes": "x" * 200_000})))

    assert errors(job_findings(replicas(2_000))) == []
    assert "bytes of templates" in errors(job_findings(replicas(3_000)))[0]


def test_a_job_cannot_grow_past_a_limit_but_one_stored_past_it_can_be_scaled():
    def scaling(before, after):
        new, old = (defaulted(job("j", task("w", count, pod=terms(10)))) for count in (after, before))
        return errors(update_findings(new, old))

    assert "past the limit of 25,000" in scaling(2_000, 3_000)[0]
    assert scaling(4_000, 3_000) == []


@pytest.mark.parametrize(
    "spec",
    [
        {"subGroupPolicy": [{"matchLabelKeys": ["k"]}] * 101},
        {"subGroupPolicy": [{"matchLabelKeys": ["k"] * 257}]},
        {"minTaskMember": {f"t{number}": 1 for number in range(1_001)}},
        {"minResources": {f"example.com/r{number}": "1" for number in range(200)}},
    ],
)
def test_a_pod_group_past_a_limit(spec):
    assert len(list(group_excess(msgspec.convert(spec, PodGroupSpec)))) == 1


def test_the_templates_of_a_flow_are_limited_together():
    spec = {"tasks": [task("w", annotations={"notes": "x" * 200_000})]}
    templates = [msgspec.convert({"metadata": {"name": f"s{n}"}, "spec": spec}, JobTemplate) for n in range(30)]

    def flow(steps):
        return msgspec.convert({"metadata": {}, "spec": {"flows": [{"name": f"s{n}"} for n in range(steps)]}}, JobFlow)

    assert size_findings(flow(20), templates) == []
    assert "past the limit of 4 MiB" in size_findings(flow(21), templates)[0].message


def test_a_job_of_many_distinct_terms_is_refused_even_if_few_of_its_pods_start_together():
    def distinct(tasks):
        each = (task(f"t{n}", minAvailable=0, pod=terms(25, namespaces=[f"n{n}"])) for n in range(tasks))
        return errors(job_findings(defaulted(job("j", *each, minAvailable=1))))

    assert distinct(100) == []
    assert "255,025 tests of 2,525 distinct affinity terms" in distinct(101)[0]
    assert errors(job_findings(defaulted(job("j", *(task(f"t{n}", pod=terms(25)) for n in range(101)))))) == []


def test_a_term_about_all_the_other_replicas_is_distinct_for_each():
    def replicas(count):
        spec = terms(1, mismatchLabelKeys=["volcano.sh/task-index"])
        return errors(job_findings(defaulted(job("j", task("w", count, pod=spec)))))

    assert replicas(500) == []
    assert "501 distinct affinity terms" in replicas(501)[0]


def test_the_values_that_the_api_server_adds_for_match_label_keys_make_no_distinct_terms():
    def partition(number):
        own = {"matchExpressions": [{"key": "partition", "operator": "In", "values": [str(number)]}]}
        return msgspec.convert(terms(1, labelSelector=own, matchLabelKeys=["partition"]), PodSpec), 8

    assert not list(gang_excess([partition(number) for number in range(200)], 1600))
