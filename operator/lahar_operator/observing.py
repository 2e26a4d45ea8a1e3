"""The first step of every Kopf handler: the event's object goes into the store."""

import kopf

from lahar_api.kinds import Kind
from lahar_api.meta import Object, key_of
from lahar_kube.decoding import convert
from lahar_kube.store import Store


def observe(store: Store, kind: Kind[Object], event: kopf.RawEvent) -> str:
    """Return the object's key. The store's listeners have by then enqueued whatever the change concerns."""
    metadata = event["object"]["metadata"]
    key = key_of(metadata.get("namespace", ""), metadata["name"])
    known = store.latest(kind, key)
    if event["type"] == "DELETED":
        store.remove(kind, convert(kind, dict(event["object"])))
    # The store has this version already if a list, or the reply to a write, has brought it.
    elif not known or known.metadata.resource_version != metadata.get("resourceVersion"):
        store.put(kind, convert(kind, dict(event["object"])))
    return key
