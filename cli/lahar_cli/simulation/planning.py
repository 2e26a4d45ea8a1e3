"""`lahar plan`."""

from collections import Counter
from pathlib import Path

from lahar_api.errors import UserError
from lahar_api.wording import plural
from lahar_cli.options import Format
from lahar_cli.printing import Styled, age, note, print_data, say
from lahar_cli.target import Target
from lahar_client.connection import Connection
from lahar_client.creating import check_namespaces
from lahar_client.manifests import Document, read_manifests
from lahar_simulator.capture import capture
from lahar_simulator.inputs import from_snapshot, policy_of, read_snapshot
from lahar_simulator.refusals import check_in_cluster, check_offline
from lahar_simulator.what_if import Forecast, forecasts_for
from lahar_simulator.work import Scenario


def plan(
    files: list[str], conf: Path | str | None, snapshot: Path | None, target: Target, output: Format | None
) -> None:
    documents = read_manifests(files)
    if target.namespace:
        check_namespaces(documents, target.namespace)
    if snapshot:
        scenario, namespace = read_snapshot(snapshot), target.namespace or "default"
        check_offline(documents, scenario.setting, namespace)
    else:
        scenario, namespace = target.run(_read_cluster, documents)
    forecasts = forecasts_for(scenario, documents, namespace, *policy_of(conf, scenario, note), note)
    if not forecasts:
        raise UserError(f"{', '.join(files)} {'holds' if len(files) == 1 else 'hold'} no Job")
    if output:
        print_data(forecasts, output)
    for forecast in () if output else forecasts:
        _print(forecast, scenario.start)


async def _read_cluster(connection: Connection, documents: list[Document]) -> tuple[Scenario, str]:
    scenario = from_snapshot(await capture(connection))
    check_offline(documents, scenario.setting, connection.namespace)
    await check_in_cluster(connection, documents, scenario.setting)
    return scenario, connection.namespace


def _print(forecast: Forecast, now: float) -> None:
    if forecast.starts:
        verb = "moving" if all(victim.moved_to for victim in forecast.evicts) else "evicting"
        when = f"after {verb} {plural(len(forecast.evicts), 'pod')}" if forecast.evicts else "now"
        say(f"Job {forecast.job} ", Styled(f"would start {when}", "green"), ".")
        for node, count in sorted(Counter(forecast.nodes.values()).items()):
            say(f"  {plural(count, 'pod')} on {node}")
        for victim in forecast.evicts:
            verb, to = ("moves", f" to {victim.moved_to}") if victim.moved_to else ("evicts", "")
            say(f"  {verb} {victim.pod} from {victim.node}{to} ({victim.action})")
        if forecast.message:
            say(f"  Its other pods would wait: {forecast.message}")
    else:
        say(f"Job {forecast.job} ", Styled("would wait", "yellow"), f": {forecast.message}")
        say(f"  {forecast.remedy}")
        if start := forecast.estimated_start:
            say(f"  Estimated start: in {age(start.timestamp() - now)}, at {start:%Y-%m-%d %H:%M} UTC")
    source = {"recommended": "the recommended one, as the cluster shows none", "cluster": "the cluster's"}
    say(f"  Scheduler configuration: {source.get(forecast.configuration, forecast.configuration)}")
