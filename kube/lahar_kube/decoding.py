"""Reads the API server's JSON as typed objects. One that does not fit its model becomes `Malformed`."""

from functools import cache

import msgspec

from lahar_api.kinds import Kind
from lahar_api.meta import Json, Object, without_nulls


class Malformed(Object, frozen=True):
    """Stands for a stored object that does not fit its model."""

    error: str = ""


@cache
def _decoder(model: type[Object]) -> msgspec.json.Decoder[Object]:
    return msgspec.json.Decoder(model)


def decode(kind: Kind[Object], text: bytes | msgspec.Raw) -> Object:
    try:
        return _decoder(kind.model).decode(text)
    except msgspec.ValidationError:
        return convert(kind, msgspec.json.decode(text))


def convert(kind: Kind[Object], document: Json) -> Object:
    try:
        return msgspec.convert(document, kind.model)
    except msgspec.ValidationError:
        # Kubernetes writes null for some empty fields. That is rare, so the copy is made only now.
        document = without_nulls(document)
    try:
        return msgspec.convert(document, kind.model)
    except msgspec.ValidationError as error:
        return Malformed(msgspec.convert(document, Object).metadata, str(error))
