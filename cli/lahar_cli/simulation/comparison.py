"""`lahar simulate`: one replay for each configuration, and their figures side by side."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from lahar_api.quantities import ResourceList, parse_amounts
from lahar_cli.options import Format, WrongUsage
from lahar_cli.printing import note, print_data, print_table
from lahar_scheduler.policy import Policy
from lahar_simulator.chart import draw
from lahar_simulator.figures import Figures, figures_of
from lahar_simulator.inputs import policy_of, read_scenario
from lahar_simulator.replay import Replay
from lahar_simulator.work import Scenario

_ROWS = {
    "jobs": "Jobs",
    "left_out": "Left out of the log",
    "never_started": "Never started",
    "evicted_pods": "Pods evicted",
    "slowdown": "Mean slowdown",
    "mean_wait_hours": "Mean wait, h",
    "median_wait_hours": "Median wait, h",
    "longest_wait_hours": "Longest wait, h",
    "wide_mean_wait_hours": "Mean wait of wide jobs, h",
    "span_hours": "Time replayed, h",
}


def simulate(
    files: Sequence[Path],
    nodes: int,
    node_size: str,
    confs: Sequence[Path | str],
    chart: Path | None,
    output: Format | None,
) -> None:
    if chart and (chart.suffix != ".svg" or not chart.parent.is_dir()):
        raise WrongUsage(f"--chart takes a file that ends in .svg, in a folder that exists; not {chart}")
    scenario = read_scenario(files, nodes, _parse_node_size(node_size), note)
    policies = dict([policy_of(file, scenario, note) for file in confs] or [policy_of(None, scenario, note)])
    replays = {name: _replay(name, scenario, policy) for name, policy in policies.items()}
    results = [figures_of(name, scenario, replay) for name, replay in replays.items()]
    for replay in replays.values():
        if stuck := next((run for run in replay.runs if run.started is None and run.status.waiting), None):
            assert stuck.status.waiting
            note(f"The first that never started is {stuck.work.name}: {stuck.status.waiting.message}")
    if output:
        print_data(results if len(confs) > 1 else results[0], output)
    else:
        print_table(_table(results))
    if chart:
        chart.write_text(draw(scenario, replays), encoding="utf-8")


def _parse_node_size(text: str) -> ResourceList:
    size: ResourceList = {name.strip(): amount for name, _, amount in (part.partition("=") for part in text.split(","))}
    try:
        if any(amount < 0 for amount in parse_amounts(size).values()):
            raise ValueError("an amount is below zero")
    except ValueError as error:
        raise WrongUsage(f"--node-size takes a list like cpu=64,memory=512Gi: {error}") from error
    return size


def _replay(name: str, scenario: Scenario, policy: Policy) -> Replay:
    replay, console = Replay(scenario, policy), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(escape(name), total=len(scenario.work))
        replay.run(lambda ended: progress.update(bar, completed=ended))
    return replay


def _table(results: Sequence[Figures]) -> list[list[str]]:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"

    resources = sorted({name for each in results for name in each.use})
    return [
        ["CONFIGURATION", *(each.configuration for each in results)],
        *([label, *(cell(getattr(each, field)) for each in results)] for field, label in _ROWS.items()),
        *([f"Use of {name}", *(f"{each.use.get(name, 0):.1%}" for each in results)] for name in resources),
    ]
