"""The rules for the labels and annotations of `lahar_api.annotations`."""

from collections.abc import Iterator
from difflib import get_close_matches

from lahar_api.annotations import KEYS, PREFIX
from lahar_api.findings import Finding
from lahar_api.meta import ObjectMeta

_MOST_UNKNOWN = 20  # Each costs a search for the nearest key.


def key_findings(meta: ObjectMeta, kind: str, under: str = "metadata") -> Iterator[Finding]:
    """A value is judged only where it is read. Elsewhere the key gets a warning."""
    unknown = []
    for field, given in (("labels", meta.labels), ("annotations", meta.annotations)):
        for name, value in given.items():
            path, key = f"{under}.{field}[{name}]", KEYS.get(name)
            if key is None:
                unknown += [(path, name)] * name.startswith(PREFIX)
            elif key.label != (field == "labels"):
                home = "labels" if key.label else "annotations"
                yield Finding(path, f"has no effect here; move it to {under}.{home}", warning=True)
            elif key.on and kind not in key.on:
                homes = " or ".join(f"a {each}" if each != "Pod" else "a pod's template" for each in key.on)
                yield Finding(path, f"has no effect on a {kind}; put it on {homes}", warning=True)
            else:
                try:
                    key.parse(value)
                except ValueError as error:
                    yield Finding(path, str(error))
    for path, name in unknown[:_MOST_UNKNOWN]:
        yield Finding(path, f"Lahar knows no such key, so it has no effect{_nearest(name)}", warning=True)


def _nearest(name: str) -> str:
    """The prefix is left out, or all keys would look alike."""
    known = [each.removeprefix(PREFIX) for each in KEYS if each.startswith(PREFIX)]
    near = get_close_matches(name.removeprefix(PREFIX).lower(), known, n=1, cutoff=0.4)
    return f"; did you mean {PREFIX}{near[0]}?" if near else ""
