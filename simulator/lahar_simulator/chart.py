"""A chart of replays, as SVG: use and the length of the line over time, and the longest wait by size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lahar_simulator.figures import HOUR, capacity_of, main_resource
from lahar_simulator.replay import Replay
from lahar_simulator.work import Scenario

_COLOURS = ("#1f6fb2", "#d1600f", "#2b8a3e", "#862e9c")
_WIDTH, _LEFT, _SPAN, _PANEL, _PLOT = 860, 60, 780, 190, 130
_POINTS = 160
_SIZES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)

Series = Sequence[Sequence[float]]  # The values of each replay.


class _Panel(NamedTuple):
    position: int
    highest: float

    def y(self, value: float) -> float:
        return 60 + self.position * _PANEL + _PLOT * (1 - value / self.highest)


def draw(scenario: Scenario, replays: Mapping[str, Replay]) -> str:
    capacity = capacity_of(scenario)
    resource = main_resource(next(iter(replays.values())), capacity)
    total = capacity.get(resource) or 1
    span = max(1.0, *(replay.span for replay in replays.values()))
    start = min(replay.history[0][0] for replay in replays.values())
    edges = np.linspace(start, start + span, _POINTS + 1)
    unit, seconds = ("days", 24 * HOUR) if span > 96 * HOUR else ("h", HOUR) if span > 3 * HOUR else ("min", 60)
    times = [f"{span / seconds * step / 4:.3g} {unit}" for step in range(5)]
    use = [
        _means(each, [100 * used.get(resource, 0) / total for _, used, _ in each.history], edges)
        for each in replays.values()
    ]
    waiting = [_means(each, [count for _, _, count in each.history], edges) for each in replays.values()]
    longest = [_longest_waits(each, resource, total) for each in replays.values()]
    wait_unit, wait_seconds = ("hours", HOUR) if max(map(max, longest)) > 3 * HOUR else ("minutes", 60)
    by_size = [[wait / wait_seconds for wait in waits] for waits in longest]
    parts = [
        *_legend(list(replays)),
        *_lines(_Panel(0, 100), f"Use of {resource}, %", use, times),
        *_lines(_Panel(1, _round_above(waiting)), "Jobs that wait", waiting, times),
        *_bars(
            _Panel(2, _round_above(by_size)), f"Longest wait in {wait_unit}, by the job's part of the cluster", by_size
        ),
    ]
    size = f'viewBox="0 0 {_WIDTH} {3 * _PANEL + 40}" font-family="sans-serif" font-size="12"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', background, *parts, "</svg>\n"])


def _means(replay: Replay, values: Sequence[float], edges: np.typing.NDArray[np.float64]) -> list[float]:
    """Return the mean of a step function between each two edges."""
    times = np.array([time for time, _, _ in replay.history])
    area = np.concatenate([[0], np.cumsum(np.diff(times) * np.array(values[:-1]))])
    return [float(mean) for mean in np.diff(np.interp(edges, times, area)) / np.diff(edges)]


def _longest_waits(replay: Replay, resource: str, total: int) -> list[float]:
    longest = [0.0] * len(_SIZES)
    for run in replay.runs:
        if run.started is not None:
            size = next((n for n, part in enumerate(_SIZES) if run.size.get(resource, 0) <= part * total), -1)
            longest[size] = max(longest[size], run.started - run.work.submitted)
    return longest


def _round_above(series: Series) -> float:
    """Return a top for an axis, whose half is a round number too."""
    highest = max(map(max, series)) or 1
    power: float = 10 ** math.floor(math.log10(highest))
    return next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= highest)


def _legend(names: Sequence[str]) -> Iterator[str]:
    slot = _SPAN / max(3, len(names))
    letters = int(slot / 7) - 4
    for number, name in enumerate(names):
        x = _LEFT + slot * number
        yield f'<rect x="{x:.0f}" y="12" width="12" height="12" fill="{_colour(number)}"/>'
        yield _text(x + 18, 22, name if len(name) <= letters else f"…{name[-letters:]}")


def _axis(panel: _Panel, title: str) -> Iterator[str]:
    yield _text(_LEFT, panel.y(panel.highest) - 10, title, weight="bold")
    for value in (0, panel.highest / 2, panel.highest):
        yield f'<path d="M{_LEFT} {panel.y(value):.0f}h{_SPAN}" stroke="#ddd"/>'
        yield _text(_LEFT - 6, panel.y(value) + 4, f"{value:,g}", anchor="end")


def _lines(panel: _Panel, title: str, series: Series, labels: Sequence[str]) -> Iterator[str]:
    yield from _axis(panel, title)
    for step, label in enumerate(labels):
        anchor = "start" if step == 0 else "end" if step == len(labels) - 1 else "middle"
        yield _text(_LEFT + _SPAN * step / (len(labels) - 1), panel.y(0) + 16, label, anchor=anchor)
    for number, values in enumerate(series):
        points = " ".join(f"{_LEFT + _SPAN * (n + 0.5) / _POINTS:.1f},{panel.y(v):.1f}" for n, v in enumerate(values))
        yield f'<polyline points="{points}" fill="none" stroke="{_colour(number)}" stroke-width="1.5"/>'


def _bars(panel: _Panel, title: str, series: Series) -> Iterator[str]:
    yield from _axis(panel, title)
    slot = _SPAN / len(_SIZES)
    width = min(40, 0.8 * slot / len(series))
    for position, (low, high) in enumerate(pairwise((0, *_SIZES))):
        middle = _LEFT + slot * (position + 0.5)
        yield _text(middle, panel.y(0) + 16, f"{100 * low:.0f} to {high:.0%}", anchor="middle")
        for number, values in enumerate(series):
            value, x = values[position], middle + width * (number - len(series) / 2)
            box = f'x="{x + 1:.1f}" y="{panel.y(value):.1f}" width="{width - 2:.1f}"'
            yield f'<rect {box} height="{panel.y(0) - panel.y(value):.1f}" fill="{_colour(number)}"/>'
            if value:
                yield _text(x + width / 2, panel.y(value) - 3, f"{value:,.{int(value < 10)}f}", anchor="middle")


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _text(x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'fill="#333" text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
