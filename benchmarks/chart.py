"""One SVG with a panel of bars for each row. Whiskers run from the lowest run to the highest."""

from collections.abc import Iterable, Iterator
from html import escape

from benchmarks.results import Result, short

_WIDTH, _LEFT, _BARS, _LINE = 760, 90, 580, 24
_UNITS = {
    "pods_per_s": "pods a second, more is better",
    "wait_ms": "median wait in ms, less is better",
    "us_per_pod": "microseconds a pod, less is better",
    "ready_s": "seconds until ready, less is better",
    "admission_p99_ms": "99th percentile of admission in ms, less is better",
    "writes_per_s": "writes a second",
    "growth": "times the time for ten times the work, less is better",
    "cycle_ms": "ms for the cycle, less is better",
    "longest_hold_ms": "longest hold in ms, less is better",
}
_OTHERS = {"kube": "#7d8b99", "floor": "#c3cbd3"}
_LAHAR = "#d9531e"


def draw(results: Iterable[Result]) -> str:
    lines = [line for result in results for line in _panel(result)]
    body = "\n".join(f'<g transform="translate(0 {_LINE * n})">{line}</g>' for n, line in enumerate(lines, 1))
    size = f'width="{_WIDTH}" height="{_LINE * (len(lines) + 1)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">\n'
        f'<rect {size} fill="#fff"/>\n{body}\n</svg>\n'
    )


def _panel(result: Result) -> Iterator[str]:
    spreads = {subject: figures[result.chart] for subject, figures in result.figures.items()}
    scale = _BARS / (max(spread.highest for spread in spreads.values()) or 1)
    yield f'<text x="16" y="8" font-weight="bold">{escape(f"{result.title}: {result.size}")}</text>'
    yield f'<text x="16" y="2" fill="#666">{_UNITS[result.chart]}</text>'
    for subject, spread in spreads.items():
        low, high = (_LEFT + scale * value for value in (spread.lowest, spread.highest))
        yield (
            f'<text x="{_LEFT - 8}" y="2" text-anchor="end">{subject}</text>'
            f'<rect x="{_LEFT}" y="-12" width="{scale * spread.median:.1f}" height="18" '
            f'fill="{_OTHERS.get(subject, _LAHAR)}"/>'
            f'<path d="M{low:.1f} -7v8m0 -4H{high:.1f}m0 -4v8" stroke="#222" fill="none"/>'
            f'<text x="{high + 8:.1f}" y="2">{short(spread.median)}</text>'
        )
    yield ""
