"""Makes plugins look installed, as pip would: with a folder of metadata that lists their entry points."""

import tomllib
from pathlib import Path

from lahar_scheduler.plugins.registry import ENTRY_POINT_GROUP

EXAMPLES = Path(__file__).parents[3] / "examples" / "plugins"


def write_entry_points(folder, targets, package="plugins_under_test"):
    (metadata := folder / f"{package}-1.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    lines = (f"{name} = {target}" for name, target in targets.items())
    (metadata / "entry_points.txt").write_text("\n".join([f"[{ENTRY_POINT_GROUP}]", *lines]))


def install_examples(folder):
    """Return what must be on Python's path."""
    project = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]
    write_entry_points(folder, project["entry-points"][ENTRY_POINT_GROUP], "examples")
    return folder, EXAMPLES
