"""Reads the period and the columns of `lahar usage`, and prints its report."""

import calendar
import csv
import re
import sys
from datetime import date, timedelta

from lahar_api.wording import did_you_mean
from lahar_cli.options import Format, WrongUsage
from lahar_cli.printing import harmless, note, print_data, print_table
from lahar_client.accounts import COLUMNS, Usage

_DAYS_AGO = {"today": 0, "yesterday": 1}
# Where a spreadsheet would see a formula begin. Some split a line at semicolons, and some trim what they find.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])""")


def parse_columns(text: str) -> list[str]:
    names = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    for name in names:
        if name not in COLUMNS:
            raise WrongUsage(f"--by takes {', '.join(COLUMNS)}, and not {name!r}{did_you_mean(name, COLUMNS)}")
    return names


def parse_period(since: str, until: str, today: date) -> tuple[date | None, date | None]:
    first = _days("--since", since, today)[0] if since else None
    last = _days("--until", until, today)[1] if until else None
    if first and last and first > last:
        raise WrongUsage(f"--since is {first}, which is after --until, {last}")
    return first, last


def show(usage: Usage, form: str) -> None:
    header, rows = [*usage.by, *usage.resources], usage.hours.items()
    if form == "csv":
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerow(map(_as_text, header))
        table.writerows([*map(_as_text, key), *(f"{each:.6f}" for each in hours.values())] for key, hours in rows)
    elif form != "table":
        values = ([*key, *(round(each, 6) for each in hours.values())] for key, hours in rows)
        print_data([dict(zip(header, row, strict=True)) for row in values], Format(form))
    elif rows:
        cells = ([*key, *(f"{each:,.2f}" for each in hours.values())] for key, hours in rows)
        print_table([[name.upper() for name in header], *cells])
        note("In hours: of a core for CPU, of a GiB for memory, and of one device or unit for the others.")
    else:
        note("No use is on record for that.")


def _as_text(name: str) -> str:
    return _FORMULA.sub(r"\1'", harmless(name))


def _days(flag: str, text: str, today: date) -> tuple[date, date]:
    """Return the first and the last day of what the text names."""
    text = text.strip().lower()
    try:
        if month := re.fullmatch(r"(\d{4})-(\d\d?)", text):
            first = date(int(month[1]), int(month[2]), 1)
            return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])
        if text in _DAYS_AGO or re.fullmatch(r"\d{1,5}d", text):
            day = today - timedelta(days=_DAYS_AGO[text] if text in _DAYS_AGO else int(text[:-1]))
        else:
            day = date.fromisoformat(text)
    except ValueError as error:
        raise WrongUsage(
            f"{flag} takes a day such as 2026-03-02, a month such as 2026-03, today, yesterday, or 7d for "
            f"seven days ago; not {text!r}"
        ) from error
    return day, day
