"""What a scheduler of the user's own would do with new jobs."""

from dataclasses import replace
from datetime import datetime

import msgspec

from lahar_api.errors import UserError
from lahar_api.podgroup import Wait
from lahar_client.manifests import Document
from lahar_scheduler.consolidation.movable import ACTION as CONSOLIDATE
from lahar_scheduler.plan import Evict
from lahar_scheduler.policy import Policy
from lahar_simulator.admitting import Note, with_documents
from lahar_simulator.replay import Replay
from lahar_simulator.work import KUBERNETES_SCHEDULER, Scenario, Work


class Victim(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    pod: str
    node: str
    action: str
    moved_to: str = ""  # The node of its replacement, if the action is consolidate.


class Forecast(msgspec.Struct, frozen=True, rename="camel"):
    job: str
    configuration: str
    starts: bool
    nodes: dict[str, str]  # By pod name.
    evicts: list[Victim]
    # Why it waits or, if it starts, why its elastic pods do.
    cause: str
    message: str
    remedy: str
    estimated_start: datetime | None


def forecasts_for(
    scenario: Scenario, documents: list[Document], namespace: str, name: str, policy: Policy, note: Note
) -> list[Forecast]:
    """The jobs are submitted one after another, behind all that are there."""
    scenario = replace(scenario, start=scenario.start + 1)
    extended = with_documents(scenario, documents, namespace, note, timed=False)
    # Nothing ends within the moment that is asked about, whatever its estimate says.
    replay = Replay(
        replace(extended, work=[replace(each, run_time=None) for each in scenario.work]), policy, explains=True
    )
    replay.settle()
    for unseen in sorted(extended.scheduler_names - scenario.scheduler_names):
        note(f"No job in the cluster names the scheduler {unseen}; this plan holds only if Lahar answers to that name.")
    return [_forecast(replay, work, name) for work in extended.work[len(scenario.work) :]]


def _victim(replay: Replay, eviction: Evict) -> Victim:
    pod, runs = eviction.pod, replay.runs if eviction.action == CONSOLIDATE else ()
    moved_to = next((run.pods[pod.key].spec.node_name for run in runs if pod.key in run.pods), "")
    return Victim(pod.key, pod.spec.node_name, eviction.action, moved_to)


def _forecast(replay: Replay, work: Work, configuration: str) -> Forecast:
    evictions: list[Evict] = []
    replay.on_eviction = evictions.append
    run = replay.submit(work)
    replay.settle()
    wait = run.status.waiting or Wait()
    if any(pod.spec.scheduler_name == KUBERNETES_SCHEDULER for pod in work.pods):
        raise UserError(f"job {work.name} has pods for {KUBERNETES_SCHEDULER}, which Lahar does not place")
    return Forecast(
        work.name,
        configuration,
        starts=run.started is not None,
        nodes={pod.metadata.name: pod.spec.node_name for pod in run.pods.values() if pod.spec.node_name},
        evicts=[_victim(replay, each) for each in evictions],
        cause=wait.cause,
        message=wait.message,
        remedy=wait.remedy,
        estimated_start=wait.estimated_start,
    )
