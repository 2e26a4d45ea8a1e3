"""Mixed jobs on a real control plane where everything fails. `make chaos` runs it at full size."""

import os
import random
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from lahar_sandbox.cluster import Sandbox
from lahar_sandbox.programs import find_programs
from tests.e2e.chaos.proxy import SHARES, Proxy
from tests.e2e.chaos.storm import NODE_CPUS, Storm, insist
from tests.e2e.chaos.workload import QUEUES, mixed_jobs
from tests.e2e.support.commands import call
from tests.e2e.support.objects import command, priority_class, queue
from tests.e2e.support.records import PodRecord
from tests.e2e.support.waiting import eventually

FULL = os.environ.get("LAHAR_CHAOS") == "full"
FLAGS = os.environ.get("LAHAR_FLAGS", "").split()  # For the operator, such as --direct-start.
SEED = int(os.environ.get("LAHAR_SEED", 1))
JOBS, NODES, SUBMIT_SECONDS, LONGEST_PAUSE = (500, 10, 100, 5) if FULL else (36, 4, 14, 0.5)
# A leader that is killed every few seconds cannot show a leak. So the last one goes on, with the proxy's faults alone.
WAVES, WAVE_JOBS, MOST_GROWTH_MIB = 4, 48, 8
# In the short run, what one crash may lose is a far larger part of the whole.
MOST_ACCOUNTS_ERROR = 0.01 if FULL else 0.1

_MADE_FOR_JOBS = ("PodGroup", "Command", "Service", "ConfigMap", "Secret", "NetworkPolicy")


@pytest.fixture
def sandbox(no_cluster, tmp_path):
    sandbox = Sandbox(tmp_path, find_programs())
    try:
        sandbox.start_control_plane()
        sandbox.start_kubelets()
        yield sandbox
    finally:
        sandbox.processes.stop_all()
        shutil.rmtree(tmp_path / "etcd", ignore_errors=True)


def test_every_job_ends_as_it_should_whatever_fails(sandbox):
    dice, api = random.Random(SEED), sandbox.api
    with Proxy(sandbox, SEED) as proxy, PodRecord(api) as record:
        storm = Storm(sandbox, proxy, dice, FLAGS)
        furnish(storm)
        cases = list(mixed_jobs(dice, range(JOBS)))
        with ThreadPoolExecutor() as pool:
            submitting = pool.submit(submit, storm, cases, SUBMIT_SECONDS)
            storm.rage(lambda: FULL and not submitting.done(), LONGEST_PAUSE)
            storm.leader()
            submitting.result()
        phases = expect_right_ends(storm, cases)
        print(f"\n{JOBS} jobs with seed {SEED} ended as they should: {dict(phases)}")
        print(f"Faults: {dict(storm.struck + proxy.injected)}")
        assert {*SHARES, "expired watch"} == set(proxy.injected)
        expect_right_accounts(storm, record)
        if FULL:
            expect_flat_memory(storm, dice)
        insist(lambda: api.delete("Job"))
        eventually(lambda: names(api, "Job", "Pod"), "the jobs go, with their pods", equals=[], seconds=120)
        _, traceback, rest = storm.logs().partition("Traceback (most recent call last)")
        assert not traceback, rest[:4000]


def furnish(storm):
    storm.install()
    storm.leader()
    storm.sandbox.start_controller_manager()
    storm.api.discover()
    for _ in range(NODES):
        storm.add_node()
    for new in (priority_class("low", 1), priority_class("high", 100), *map(queue, QUEUES[1:])):
        insist(lambda new=new: storm.api.create(new), done_if=[409])


def submit(storm, cases, seconds):
    """Submit at an even pace, as far as outages allow. What is to be done to a job follows six jobs later."""
    api, started, lag = storm.api, time.monotonic(), 6
    for number in range(len(cases) + lag):
        time.sleep(max(0, started + seconds * number / len(cases) - time.monotonic()))
        if number < len(cases):
            insist(lambda number=number: api.create(cases[number].job), done_if=[409])
        if number >= lag:
            follow_up(api, cases[number - lag])
        if number % lag == 0:
            expect_no_overfilled_node(storm)


def follow_up(api, case):
    if case.then == "delete":
        insist(lambda: api.get("Job", case.name) and api.delete("Job", case.name))
    elif case.then:
        insist(lambda: api.create(command(case.then, api.call("GET", api.path("Job", case.name)))))


def expect_no_overfilled_node(storm):
    used = Counter()
    for pod in insist(lambda: storm.unfinished_pods("spec.nodeName!=")):
        used[pod["spec"]["nodeName"]] += int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
    assert max(used.values(), default=0) <= NODE_CPUS, used


def expect_right_ends(storm, cases):
    api = storm.api

    def wrong_ends():
        storm.keep_lahar_running()
        time.sleep(len(cases) / 500)  # A list of them all is not cheap.
        statuses = {each["metadata"]["name"]: each.get("status", {}) for each in insist(lambda: api.items("Job"))}
        return {case.name: statuses.get(case.name) for case in cases if not ends_so(case, statuses.get(case.name))}

    def left_behind():
        storm.keep_lahar_running()
        pods = [pod["metadata"]["name"] for pod in storm.unfinished_pods()]
        held = [name for name in QUEUES if api.get("Queue", name)["status"]["allocated"]["cpu"] != "0"]
        return [*names(api, *_MADE_FOR_JOBS), *pods, *held]

    eventually(wrong_ends, "every job reaches its end", equals={}, seconds=120)
    eventually(left_behind, "nothing is left of the jobs but finished pods", equals=[], seconds=90)
    return Counter(case.end["phase"] if case.end else "gone" for case in cases)


def expect_right_accounts(storm, record):
    # An API server that restarts forgets which pods were deleted. If the leader is lost too, nobody knows of them.
    may_lack = sum((record.cpu_seconds_by_queue(*span) for span in storm.unwritten_at_restarts), Counter())

    def both():
        storm.keep_lahar_running()
        rows = call("lahar", "usage", "--by=queue", "-o", "json", "--kubeconfig", storm.sandbox.kubeconfig).json
        return Counter({row["queue"]: round(row["cpu"] * 3600) for row in rows}), record.cpu_seconds_by_queue()

    def excess_error():
        counted, seen = both()
        error = (counted - seen).total() + (seen - may_lack - counted).total()
        return None if error < MOST_ACCOUNTS_ERROR * seen.total() else (counted, seen, may_lack)

    eventually(excess_error, "the accounts agree with the record of the pods", equals=None)
    counted, seen = (each.total() for each in both())
    print(f"CPU-seconds: {counted} in the accounts, {seen:.0f} by the record, {may_lack.total():.0f} at risk")


def ends_so(case, status):
    if status is None or case.end is None:
        return status is case.end
    shown = status | status.get("state", {})
    return all(shown.get(field, 0) == value for field, value in case.end.items())


def names(api, *kinds):
    found = (f"{kind}/{each['metadata']['name']}" for kind in kinds for each in api.items(kind))
    return [name for name in found if name != "Service/kubernetes"]


def expect_flat_memory(storm, dice):
    readings = []
    for first in range(JOBS, JOBS + WAVES * WAVE_JOBS, WAVE_JOBS):
        storm.api.delete("Job")
        cases = list(mixed_jobs(dice, range(first, first + WAVE_JOBS)))
        submit(storm, cases, seconds=2)
        expect_right_ends(storm, cases)
        readings.append(storm.leader_memory())
    pids, sizes = zip(*readings, strict=True)
    print(f"The leader's MiB after each of {WAVES} more waves of {WAVE_JOBS} jobs: {[round(mib, 1) for mib in sizes]}")
    assert len(set(pids)) == 1, "the proxy's faults alone cost the leader its Lease"
    assert sizes[-1] - sizes[0] < MOST_GROWTH_MIB
