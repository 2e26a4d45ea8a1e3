"""`lahar plan`: what a scheduler of the user's own would do with new jobs."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import msgspec

from lahar_api.errors import UserError
from lahar_api.podgroup import Wait
from lahar_api.wording import plural
from lahar_cli.manifests import Document, read_manifests
from lahar_cli.options import Format
from lahar_cli.printing import Styled, age, note, print_data, say
from lahar_cli.simulation.admitting import with_documents
from lahar_cli.simulation.inputs import from_snapshot, policy_of, read_snapshot
from lahar_cli.simulation.replay import Replay
from lahar_cli.simulation.work import KUBERNETES_SCHEDULER, Scenario, Work
from lahar_cli.target import Target
from lahar_scheduler.plan import Evict
from lahar_scheduler.policy import Policy


class Victim(msgspec.Struct, frozen=True):
    pod: str
    node: str
    action: str


class Forecast(msgspec.Struct, frozen=True, rename="camel"):
    job: str
    configuration: str
    starts: bool
    nodes: dict[str, str]  # By pod name.
    evicts: list[Victim]
    # Why it waits or, if it starts, why its spare pods do.
    cause: str
    message: str
    remedy: str
    estimated_start: datetime | None


def plan(file: str, conf: Path | None, snapshot: Path | None, target: Target, output: Format | None) -> None:
    documents = read_manifests([file])
    scenario, namespace = (
        (read_snapshot(snapshot), target.namespace or "default") if snapshot else _read_cluster(target)
    )
    forecasts = forecasts_for(scenario, documents, namespace, *policy_of(conf, scenario))
    if not forecasts:
        raise UserError(f"{file} holds no Job")
    if output:
        print_data(forecasts, output)
    for forecast in () if output else forecasts:
        _print(forecast, scenario.start)


def forecasts_for(
    scenario: Scenario, documents: list[Document], namespace: str, name: str, policy: Policy
) -> list[Forecast]:
    """The jobs are submitted one after another, behind all that are there."""
    scenario = replace(scenario, start=scenario.start + 1)
    extended = with_documents(scenario, documents, namespace, timed=False)
    # Nothing ends within the moment that is asked about, whatever its estimate says.
    replay = Replay(
        replace(extended, work=[replace(each, run_time=None) for each in scenario.work]), policy, explains=True
    )
    replay.settle()
    for unseen in sorted(extended.scheduler_names - scenario.scheduler_names):
        note(f"No job in the cluster names the scheduler {unseen}; this plan holds only if Lahar answers to that name.")
    return [_forecast(replay, work, name) for work in extended.work[len(scenario.work) :]]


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
        evicts=[Victim(each.pod.key, each.pod.spec.node_name, each.action) for each in evictions],
        cause=wait.cause,
        message=wait.message,
        remedy=wait.remedy,
        estimated_start=wait.estimated_start,
    )


def _read_cluster(target: Target) -> tuple[Scenario, str]:
    from lahar_cli.connection import Connection
    from lahar_cli.simulation.capture import capture

    async def read(connection: Connection) -> tuple[Scenario, str]:
        return from_snapshot(await capture(connection)), connection.namespace

    return target.run(read)


def _print(forecast: Forecast, now: float) -> None:
    if forecast.starts:
        when = f"after evicting {plural(len(forecast.evicts), 'pod')}" if forecast.evicts else "now"
        say(f"Job {forecast.job} ", Styled(f"would start {when}", "green"), ".")
        for node, count in sorted(Counter(forecast.nodes.values()).items()):
            say(f"  {plural(count, 'pod')} on {node}")
        for victim in forecast.evicts:
            say(f"  evicts {victim.pod} from {victim.node} ({victim.action})")
        if forecast.message:
            say(f"  Its other pods would wait: {forecast.message}")
    else:
        say(f"Job {forecast.job} ", Styled("would wait", "yellow"), f": {forecast.message}")
        say(f"  {forecast.remedy}")
        if start := forecast.estimated_start:
            say(f"  Estimated start: in {age(start.timestamp() - now)}, at {start:%Y-%m-%d %H:%M} UTC")
    source = {"recommended": "the recommended one, as the cluster shows none", "cluster": "the cluster's"}
    say(f"  Scheduler configuration: {source.get(forecast.configuration, forecast.configuration)}")
