"""The order in which people expect numbered names."""


def natural_order(name: str) -> tuple[str, int, str]:
    """A sort key that puts worker-2 before worker-10."""
    return name.rstrip("0123456789"), len(name), name
