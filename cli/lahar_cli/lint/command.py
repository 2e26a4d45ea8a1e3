"""`lahar lint`."""

from typing import Annotated

import typer

from lahar_cli.options import Output
from lahar_cli.printing import Styled, note, print_data, say
from lahar_cli.profile import Profile


def lint(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders, or -.")],
    profile: Profile = None,
    output: Output = None,
) -> None:
    """Check manifests and scheduler configurations, with no cluster.

    It exits with 1 if there is an error. Objects of other kinds than Lahar's are skipped.
    Queues are checked against the scheduler configuration among the files, or against --profile.
    """
    from lahar_cli.lint.report import lint_files

    report = lint_files(files, profile)
    errors = sum(finding.severity == "error" for finding in report.findings)
    if output:
        print_data(report, output)
    else:
        for each in report.findings:
            place = f"{each.file}:{each.line}" if each.line else each.file
            severity = Styled(each.severity, "red" if each.severity == "error" else "yellow")
            say(f"{place}: ", severity, *(f": {part}" for part in (each.object, each.field, each.message) if part))
        warnings = len(report.findings) - errors
        note(f"checked: {report.checked}, skipped: {report.skipped}, errors: {errors}, warnings: {warnings}")
    if errors:
        raise typer.Exit(1)
