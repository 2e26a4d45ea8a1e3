"""The JSON Patch by which a mutating webhook answers."""

from collections.abc import Iterator
from typing import Any

from lahar_api.meta import Json


def patch_between(before: Any, after: Any, pointer: str = "") -> Iterator[Json]:
    """Yield the operations that turn one document into the other."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in after | before:
            path = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in after:
                yield {"op": "remove", "path": path}
            elif key in before:
                yield from patch_between(before[key], after[key], path)
            else:
                yield {"op": "add", "path": path, "value": after[key]}
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from patch_between(old, new, f"{pointer}/{position}")
    else:
        yield {"op": "replace", "path": pointer, "value": after}
