"""Run the chosen rows, print each as it ends, and save all as JSON and as a chart."""

import argparse
import dataclasses
import os
import platform
import signal
import sys
from pathlib import Path

import msgspec
import psutil
from rich.console import Console

import benchmarks
from benchmarks import chart, results
from benchmarks.rig import find_programs_for_all
from benchmarks.rows import ROWS, Row
from benchmarks.workloads import NODE_CPUS, Figures, Size

console = Console(markup=False, highlight=False, width=140)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _options() -> argparse.Namespace:
    subjects = list(dict.fromkeys(subject for row in ROWS.values() for subject in row.subjects))
    parser = argparse.ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--only", nargs="+", choices=subjects, default=subjects, help="systems, or cases of the core")
    parser.add_argument("--repeats", type=_positive, default=3, help="runs of each; default: 3")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each row's nodes and pods")
    for name, meaning in {"nodes": "nodes", "jobs": "jobs", "pods": "pods in a job"}.items():
        parser.add_argument(f"--{name}", type=_positive, help=f"so many {meaning}, in every row")
    parser.add_argument("--output", type=Path, default=Path("benchmarks/results"), help="a folder for JSON and SVG")
    options = parser.parse_args()
    for name in options.rows:
        size = _size(ROWS[name], options)
        if ROWS[name].must_fit and size.total >= size.nodes * NODE_CPUS:
            parser.error(f"row {name}: {size} do not fit; keep below {NODE_CPUS} pods a node")
    return options


def _size(row: Row, options: argparse.Namespace) -> Size:
    given = {name: value for name in ("nodes", "jobs", "pods") if (value := getattr(options, name))}
    return dataclasses.replace(row.size.scaled(options.scale), **given)


def _run(name: str, subjects: list[str], size: Size, repeats: int) -> results.Result:
    row = ROWS[name]
    console.print(f"\n{row.title}: {size}", style="bold")
    runs: dict[str, list[Figures]] = {subject: [] for subject in subjects}
    while any(len(own) < repeats for own in runs.values()):
        for subject, own in runs.items():  # In turns, so that a slow spell of the machine falls on all alike.
            for figures in row.measure(subject, size, repeats - len(own)):
                own.append(figures)
                value = results.short(figures[row.chart])
                console.print(f"  run {len(own)}, {subject}: {value} {row.chart}", style="dim")
    result = results.summarize(row, size, runs)
    console.print(results.table(name, result))
    for verdict in result.verdicts:
        console.print(f"  {'met   ' if verdict.met else 'MISSED'} {verdict.target}: {results.short(verdict.measured)}")
    return result


def main() -> None:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if any("lahar" in ROWS[name].subjects for name in options.rows):
        find_programs_for_all()
    options.output.mkdir(parents=True, exist_ok=True)
    machine = {
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "processor": platform.machine(),
        "python": platform.python_version(),
    }
    done = {}
    for name in options.rows:
        if subjects := [subject for subject in ROWS[name].subjects if subject in options.only]:
            done[name] = _run(name, subjects, _size(ROWS[name], options), options.repeats)
            document = msgspec.json.encode({"machine": machine, "repeats": options.repeats, "rows": done})
            (options.output / "results.json").write_bytes(msgspec.json.format(document))
            (options.output / "chart.svg").write_text(chart.draw(done.values()))
    if not done:
        sys.exit("None of those rows measures what --only names.")
    console.print(f"\nSaved results.json and chart.svg in {options.output}")


if __name__ == "__main__":
    main()
