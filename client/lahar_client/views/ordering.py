"""The order in which people expect numbered names."""

import re

_NUMBER = re.compile(r"[0-9]+")


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts worker-2 before worker-10, and rack-2-b before rack-10-a."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), name), name
