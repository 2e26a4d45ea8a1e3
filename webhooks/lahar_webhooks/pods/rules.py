"""The rules for a pod's disruption annotations."""

import re
from collections.abc import Iterator

from lahar_api.findings import Finding
from lahar_api.keys import JDB_MAX_UNAVAILABLE, JDB_MIN_AVAILABLE
from lahar_api.meta import Object


def pod_findings(pod: Object) -> Iterator[Finding]:
    annotations = pod.metadata.annotations
    given = [key for key in (JDB_MIN_AVAILABLE, JDB_MAX_UNAVAILABLE) if key in annotations]
    for key in given:
        value, path = annotations[key], f"metadata.annotations[{key}]"
        number = re.fullmatch(r"([+-]?[0-9]{1,9})(%?)", value)
        if not number:
            yield Finding(path, f"invalid value {value!r}: it must be a positive integer, or a percentage such as 50%")
        elif number[2] and not 1 <= int(number[1]) <= 99:
            yield Finding(path, f"invalid value {value!r}: it must be a valid percentage which between 1% ~ 99%")
        elif int(number[1]) <= 0:
            yield Finding(path, f"invalid value {value!r}: it must be a positive integer")
    if len(given) > 1:
        yield Finding("metadata.annotations", f"not allow configure multiple annotations; keep {' or '.join(given)}")
