"""A chart of replays, as SVG: use and the length of the line over time, and the longest wait by size."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from lahar_cli.simulation.figures import HOUR, capacity_of, main_resource
from lahar_cli.simulation.replay import Replay
from lahar_cli.simulation.work import Scenario

_COLOURS = ("#1f6fb2", "#d1600f", "#2b8a3e", "#862e9c")
_WIDTH, _LEFT, _RIGHT, _PANEL, _PLOT = 860, 60, 20, 190, 130
_POINTS = 160
_SIZES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def draw(scenario: Scenario, replays: Mapping[str, Replay]) -> str:
    capacity = capacity_of(scenario)
    resource = main_resource(next(iter(replays.values())), capacity)
    total = capacity.get(resource) or 1
    span = max(1.0, *(replay.span for replay in replays.values()))
    edges = np.linspace(scenario.start, scenario.start + span, _POINTS + 1)
    unit, seconds = ("days", 24 * HOUR) if span > 96 * HOUR else ("h", HOUR) if span > 3 * HOUR else ("min", 60)
    times = [f"{span / seconds * step / 4:.3g} {unit}" for step in range(5)]
    use = [
        _means(each, [100 * used.get(resource, 0) / total for _, used, _ in each.history], edges)
        for each in replays.values()
    ]
    waiting = [_means(each, [count for _, _, count in each.history], edges) for each in replays.values()]
    by_size = [_longest_waits(each, resource, total) for each in replays.values()]
    parts = [
        *(_text(_LEFT + 200 * n, 22, name[-28:], _COLOURS[n % 4], weight="bold") for n, name in enumerate(replays)),
        *_panel(0, f"Use of {resource}, %", use, times),
        *_panel(1, "Jobs that wait", waiting, times),
        *_panel(
            2,
            "Longest wait in hours, by the job's part of the cluster",
            by_size,
            [f"up to {100 * each:.0f}%" for each in _SIZES],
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
            longest[size] = max(longest[size], (run.started - run.work.submitted) / HOUR)
    return longest


def _panel(position: int, title: str, series: list[list[float]], labels: list[str]) -> list[str]:
    top, width = 60 + position * _PANEL, _WIDTH - _LEFT - _RIGHT
    highest = max(max(values) for values in series) or 1
    parts = [_text(_LEFT, top - 8, title, weight="bold")]
    for step in range(3):
        y = top + _PLOT * (1 - step / 2)
        parts.append(f'<path d="M{_LEFT} {y}h{width}" stroke="#ddd"/>')
        parts.append(_text(_LEFT - 6, y + 4, f"{highest * step / 2:.3g}", anchor="end"))
    for step, label in enumerate(labels):
        anchor = "start" if step == 0 else "end" if step == len(labels) - 1 else "middle"
        parts.append(_text(_LEFT + width * step / (len(labels) - 1), top + _PLOT + 16, label, anchor=anchor))
    for number, values in enumerate(series):
        points = (
            f"{_LEFT + width * n / (len(values) - 1):.1f},{top + _PLOT * (1 - value / highest):.1f}"
            for n, value in enumerate(values)
        )
        parts.append(
            f'<polyline points="{" ".join(points)}" fill="none" stroke="{_COLOURS[number % 4]}" stroke-width="1.5"/>'
        )
    return parts


def _text(x: float, y: float, text: str, colour: str = "#333", anchor: str = "start", weight: str = "normal") -> str:
    style = f'fill="{colour}" text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
