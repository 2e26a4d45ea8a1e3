"""Medians, their spread, and verdicts on the targets."""

import math
import operator
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Table

from benchmarks.rows import Row, Target
from benchmarks.workloads import Figures, Size

_RELATIONS = {"<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Spread:
    median: float
    lowest: float
    highest: float
    runs: list[float]

    def __str__(self) -> str:
        spread = f" ({short(self.lowest)} to {short(self.highest)})"
        return short(self.median) + spread * (self.lowest != self.highest)


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: float
    met: bool


@dataclass(frozen=True)
class Result:
    title: str
    size: Size
    chart: str
    figures: dict[str, dict[str, Spread]]  # By subject, then by name.
    verdicts: list[Verdict]


def short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def summarize(row: Row, size: Size, runs: Mapping[str, Sequence[Figures]]) -> Result:
    figures: dict[str, dict[str, Spread]] = {subject: {} for subject in runs}
    for subject, own in runs.items():
        for name in dict.fromkeys(name for run in own for name in run):
            values = [run.get(name, 0) for run in own]  # A kind of write can be absent from a run.
            figures[subject][name] = Spread(statistics.median(values), min(values), max(values), values)
    medians = {f"{subject}.{name}": spread.median for subject, own in figures.items() for name, spread in own.items()}
    return Result(row.title, size, row.chart, figures, list(_judge(row.targets, medians)))


def _judge(targets: Sequence[Target], medians: Mapping[str, float]) -> Iterator[Verdict]:
    """A target that needs a subject which was not run has no verdict."""
    for target in targets:
        if target.figure in medians and (not target.of or target.of in medians):
            value, unit = medians[target.figure], medians[target.of] if target.of else 1
            text = f"{target.figure} {target.relation} {target.bound:g}" + f" x {target.of}" * bool(target.of)
            met = _RELATIONS[target.relation](value, target.bound * unit)
            yield Verdict(text, value / unit if unit else math.inf, met)


def table(name: str, result: Result) -> Table:
    shown = Table(name, *result.figures, box=box.SIMPLE_HEAD)
    for figure in dict.fromkeys(figure for own in result.figures.values() for figure in own):
        shown.add_row(figure, *(str(own.get(figure, "")) for own in result.figures.values()))
    return shown
