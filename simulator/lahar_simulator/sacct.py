"""Slurm's accounting, as `sacct --parsable2` prints it: a job becomes a gang with a pod for each of its nodes."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from unicodedata import normalize

from lahar_api import keys
from lahar_api.finished_jobs import LONGEST_SECONDS, FinishedJob, Pods
from lahar_api.limits import MAX_REPLICAS
from lahar_api.quantities import CPU, MEMORY, format_amounts
from lahar_client.manifests import ManifestError
from lahar_simulator.admitting import Note

EXPORT = (
    "sacct --allusers --parsable2 --starttime=DAY --format=JobID,User,Partition,Submit,Start,End,Timelimit,AllocTRES"
)

_GPU = "nvidia.com/gpu"
_NAMESPACE = "slurm"
_HEADER = re.compile(
    r'^(?:"?\w+"? *[|,;\t] *)*"?JobID(?:Raw)?"? *(?:[|,;\t] *"?\w*"? *)*$', re.IGNORECASE | re.MULTILINE
)
_TABLE = re.compile(r"^.*\bJobID.*\n *-{3,} +-{3,}", re.IGNORECASE | re.MULTILINE)
_SIZES = ("alloctres", "reqtres", "alloccpus", "ncpus", "reqcpus")
# sacct does not escape its delimiter in what users wrote.
_FREE_TEXT = ("jobname", "comment", "constraints", "submitline", "workdir", "extra", "admincomment", "stdout", "stderr")
_NO_VALUE = ("", "unknown", "none", "unlimited", "partition_limit", "invalid")
_UNFINISHED = ("RUNNING", "PENDING", "SUSPENDED")
_NOT_REQUESTS = ("billing", "energy", "vmem", "pages", "gres/gpumem", "gres/gpuutil")
_DURATION = re.compile(r"(?:(\d{1,5})-)?(?:(\d{1,6}):)?(\d{1,6}):(\d\d?)(?:\.\d+)?")
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGTP]?)")

_Row = Mapping[str, str]  # By the column's name in lower case.


def is_export(text: str) -> bool:
    start = text.lstrip()[:8192]
    return not start.startswith(";") and bool(_HEADER.search(start) or _TABLE.search(start))


def read_export(text: str, file: str, note: Note) -> list[FinishedJob]:
    """Steps are skipped, as their job has their sums. A job that has not ended is returned as one that never ran."""
    jobs, skipped, step = [], set[str](), ""
    for number, row in _rows(text, file):
        try:
            if "." in (name := row.get("jobid") or row.get("jobidraw", "")):
                step = step or name
            else:
                jobs.append(_job(name, row, skipped))
        except ValueError as error:
            raise ManifestError(file, number, str(error)) from error
    if step and not jobs:
        raise ManifestError(file, 0, f"each JobID has a point, as in {step[:40]!r}, which marks a step and not a job")
    if skipped:
        note(f"{file}: only CPUs, memory and GPUs are replayed, and not {', '.join(sorted(skipped))}.")
    return jobs


def _rows(text: str, file: str) -> Iterator[tuple[int, _Row]]:
    if not _HEADER.search(text):
        raise ManifestError(file, 0, f"this is sacct's table, which cuts values short; export it with: {EXPORT}")
    columns: list[str] = []
    delimiter = "|"
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if _HEADER.match(line.strip()):  # Exports that were joined have one each.
                delimiter = max("|,;\t", key=line.count)
                columns = [name.lower() for name in _split(line, delimiter)]
                _check_columns(set(columns))
            elif columns and line.strip(f" \t{delimiter}") and not line.startswith(("sacct: ", "```")):
                yield number, _row(columns, _split(line, delimiter), delimiter)
        except (ValueError, csv.Error) as error:
            raise ManifestError(file, number, str(error)) from error


def _split(line: str, delimiter: str) -> list[str]:
    """Other delimiters are those of a spreadsheet, which quotes."""
    quoted = delimiter != "|" or line.startswith('"')
    return [each.strip() for each in (next(csv.reader([line], delimiter=delimiter)) if quoted else line.split("|"))]


def _check_columns(columns: set[str]) -> None:
    for needed, there in (
        ("Submit", "submit" in columns),
        ("Elapsed, or Start and End", columns & {"elapsed", "elapsedraw"} or columns >= {"start", "end"}),
        ("AllocTRES or AllocCPUS", columns.intersection(_SIZES)),
    ):
        if not there:
            raise ValueError(f"a replay needs the column {needed}; export the jobs with: {EXPORT}")


def _row(columns: list[str], values: list[str], delimiter: str) -> _Row:
    if not columns[-1]:  # --parsable ends each line with a delimiter.
        columns, values = columns[:-1], values if values[-1] else values[:-1]
    free = [place for place, name in enumerate(columns) if name in _FREE_TEXT]
    extra = len(values) - len(columns)
    if extra > 0 and delimiter == "|" and free and free[-1] - free[0] == len(free) - 1:
        del values[free[0] : free[0] + extra]  # None of those columns is read.
    if len(values) != len(columns):
        hint = "; leave out columns such as JobName, which can hold the delimiter or a line break" * bool(free)
        raise ValueError(f"the header has {len(columns)} columns, and this line has {len(values)}{hint}")
    return dict(zip(columns, values, strict=True))


def _job(name: str, row: _Row, skipped: set[str]) -> FinishedJob:
    if not (name[:1].isdecimal() and (submitted := _time(row, "Submit"))):
        raise ValueError("a job needs a number as its JobID, and a Submit time")
    start, end = _time(row, "Start"), _time(row, "End")
    seconds = _seconds(row, "Elapsed", raw_unit=1)
    if seconds is None and start and end:
        seconds = max(0, (end - start).total_seconds())  # An hour off if the clocks were changed meanwhile.
    unfinished = row.get("state", "").upper().startswith(_UNFINISHED) or ("end" in row and not end)
    pods = _pods(row, skipped) if seconds and not unfinished else []
    queue = normalize("NFKC", row.get("partition") or row.get("account", "")).lower().replace("_", "-")
    return FinishedJob(
        namespace=_NAMESPACE,
        name=name,
        uid=f"{row.get('cluster', '')}/{name}/{submitted}",  # Each run of a requeued job has its own Submit.
        queue=keys.DEFAULT_QUEUE if queue in ("", keys.ROOT_QUEUE) else queue,
        user=row.get("user") or row.get("uid", ""),
        submitted=submitted,
        run_seconds=seconds or 0,
        estimate_seconds=_seconds(row, "Timelimit", raw_unit=60),
        min_available=sum(each.count for each in pods),
        pods=pods,
    )


def _pods(row: _Row, skipped: set[str]) -> list[Pods]:
    """Trackable resources (TRES) are sums over the job's nodes."""
    tres = _tres(row.get("alloctres") or row.get("reqtres", ""))
    nodes = tres.pop("node", 0) or _count(row, "NNodes", "AllocNodes", "ReqNodes") or 1
    if nodes > MAX_REPLICAS:
        raise ValueError(f"a job has at most {MAX_REPLICAS:,} nodes")
    cpus = tres.pop("cpu", 0) or _count(row, "AllocCPUS", "NCPUS", "ReqCPUS")
    # A site may track GPUs as a whole, by model, or both ways.
    by_model = sum(tres.pop(name) for name in list(tres) if name.startswith("gres/gpu:"))
    gpus, memory = tres.pop("gres/gpu", by_model), tres.pop("mem", 0)
    skipped.update(name for name, amount in tres.items() if amount and name not in _NOT_REQUESTS)
    shares = Counter((cpus // nodes + (n < cpus % nodes), gpus // nodes + (n < gpus % nodes)) for n in range(nodes))
    sizes = (({CPU: 1000 * cpu, MEMORY: memory // nodes, _GPU: gpu}, count) for (cpu, gpu), count in shares.items())
    return [
        Pods(count, format_amounts({name: amount for name, amount in size.items() if amount}))
        for size, count in sizes
        if any(size.values())
    ]


def _tres(text: str) -> dict[str, int]:
    amounts = {}
    for name, _, amount in (part.strip().partition("=") for part in text.split(",") if part.strip()):
        name = name.lower()
        amounts[name] = _amount(f"the TRES {name[:40]}", amount, unit="M" if name == "mem" else "")
    return amounts


def _count(row: _Row, *columns: str) -> int:
    return next(filter(None, (_amount(name, row.get(name.lower()) or "0") for name in columns)), 0)


def _amount(what: str, text: str, unit: str = "") -> int:
    """Slurm's suffixes are powers of 1024, also for counts."""
    if not (found := _AMOUNT.fullmatch(text.upper())):
        raise ValueError(f"{what} is {text[:40]!r}, but must be a number such as 8 or 62.50G")
    return round(float(found[1]) * 1024.0 ** " KMGTP".index(found[2] or unit or " "))


def _time(row: _Row, column: str) -> datetime | None:
    """sacct prints local times without their zone. Only their differences matter."""
    if (text := row.get(column.lower(), "")).lower() in _NO_VALUE:
        return None
    try:
        time = datetime.fromtimestamp(int(text), UTC) if text.isdecimal() else datetime.fromisoformat(text)
        if time.year in range(1970, 3000):
            return time if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise ValueError(f"{column} is {text[:40]!r}, but must be like 2026-03-02T09:14:07; is SLURM_TIME_FORMAT set?")


def _seconds(row: _Row, column: str, raw_unit: int) -> float | None:
    raw, text = row.get(f"{column.lower()}raw", ""), row.get(column.lower(), "")
    if raw.lower() not in _NO_VALUE:
        seconds = _amount(f"{column}Raw", raw) * raw_unit
    elif text.lower() in _NO_VALUE:
        return None
    elif found := _DURATION.fullmatch(text):
        seconds = sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
    else:
        raise ValueError(f"{column} is {text[:40]!r}, but must be like 05:30, 04:05:30 or 2-04:05:30")
    if seconds > LONGEST_SECONDS:
        raise ValueError(f"{column} is longer than 100 years")
    return seconds
