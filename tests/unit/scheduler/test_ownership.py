"""Each part of the state has one owner, so that a reader finds every change to it in one place."""

import ast
from pathlib import Path

import lahar_scheduler

ROOT = Path(lahar_scheduler.__file__).parent

# By the name that the code gives to a part: who may assign its fields, besides its own methods.
OWNERS = {
    "lifecycle": (),
    "waiting": (),
    "backoff": (),
    "queues": (),
    "gangs": (),
    "placeholders": ("placeholders.py",),
    "gang": ("intake/", "state/queue_tree.py"),
}


def parts_assigned_to(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield ast.unparse(node.value).rpartition(".")[2]


def test_only_its_owner_assigns_the_fields_of_a_part():
    found = {
        (part, path.relative_to(ROOT).as_posix())
        for path in ROOT.rglob("*.py")
        for part in parts_assigned_to(path.read_text())
        if part in OWNERS
    }
    assert ("gang", "intake/groups.py") in found
    assert {(part, path) for part, path in found if not path.startswith(OWNERS[part])} == set()
