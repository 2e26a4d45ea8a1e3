"""Reads the manual's pages, and runs their examples as a reader would. See docs/development.md."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[3]
DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.rglob("*.md"))]
# Their sessions need a cluster, and are run in this order.
ON_A_CLUSTER = [
    DOCS / "start/first-job.md",
    DOCS / "run/failures.md",
    DOCS / "share/accounts.md",
    DOCS / "start/slurm.md",
]

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Step(NamedTuple):
    words: list[str]
    code: int
    shown: str  # What the page says that it prints, with ... for anything. Empty if it does not say.

    def mismatch(self, result):
        """How a result differs from the page, or nothing."""
        printed = "\n".join(line.rstrip() for line in (result.out + result.err).splitlines())
        pattern = ".*".join(map(re.escape, self.shown.split("...")))
        if result.code == self.code and (not self.shown or re.fullmatch(pattern, printed, re.DOTALL)):
            return ""
        return f"{shlex.join(self.words)} exits with {result.code}, and prints:\n{printed}"


def blocks(page, *languages):
    found = FENCED.findall(page.read_text())
    return [textwrap.dedent(text) for language, text in found if not languages or language in languages]


def example(page, containing=""):
    """The first block of docs/PAGE that has this text. tests/unit/test_manual.py looks for these calls."""
    return next(block for block in blocks(DOCS / page) if containing in block)


def lay_out_clone(folder):
    """Make a place for a page's commands and the files that they save. Only there, hello.yaml's pods end at once."""
    (folder / "examples").mkdir(parents=True)
    for name in "crds", "manifests":
        (folder / name).symlink_to(CHECKOUT / name)
    hello = (CHECKOUT / "examples/hello.yaml").read_text()
    (folder / "examples/hello.yaml").write_text(hello.replace("run-time: 5s", "run-time: 0.1s"))
    return folder


def run_script(script, folder, environment, programs):
    """Run a page's commands in a shell that finds these programs, and return what they print. Each must succeed."""
    path = os.pathsep.join([*(str(Path(each).parent) for each in programs), os.defpath])
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    result = subprocess.run(
        command, cwd=folder, env=environment | {"PATH": path}, capture_output=True, text=True, timeout=120
    )
    assert not result.returncode, result.stdout + result.stderr
    return result.stdout


def files(page):
    """The blocks that begin with a file's name, for the reader to save."""
    named = (re.fullmatch(r"# ([\w-]+\.\w+)\n.*", block, re.DOTALL) for block in blocks(page))
    return {found[1]: found[0] for found in named if found}


def steps(page):
    for block in blocks(page, "console"):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            yield Step(shlex.split(command, comments=True), int("# Exits with 1." in command), shown.rstrip())
