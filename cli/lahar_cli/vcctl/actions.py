"""What vcctl's commands do in the cluster."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from lahar_api import keys
from lahar_api.command import CLOSE_QUEUE
from lahar_api.errors import UserError
from lahar_api.kinds import EVENT, JOB, POD, QUEUE, Kind
from lahar_api.meta import Json, Object, key_of
from lahar_cli.options import Format
from lahar_cli.printing import print_data, say
from lahar_cli.vcctl.describing import describe
from lahar_client.connection import Connection, if_allowed, in_words
from lahar_client.creating import check_namespaces, create, create_all
from lahar_client.manifests import Document, ManifestError, read_manifests
from lahar_client.steering import send_command
from lahar_kube.client import path_of
from lahar_kube.errors import ApiError

_AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"


async def run_job(connection: Connection, job: Json) -> None:
    say(_ran(await create(connection, JOB, job)))


async def run_job_file(connection: Connection, file: str, namespace: str) -> None:
    documents = _documents(JOB, file)
    if namespace:
        check_namespaces(documents, namespace)
    await _create(connection, documents, _ran)


async def create_from_file(connection: Connection, kind: Kind[Object], file: str) -> None:
    await _create(connection, _documents(kind, file), lambda created: f"Created {kind.name}: {created.key}")


async def create_queue(connection: Connection, name: str, weight: int, *, closed: bool) -> None:
    queue = await create(connection, QUEUE, {"metadata": {"name": name}, "spec": {"weight": weight}})
    if closed:
        await send_command(connection, QUEUE, queue, CLOSE_QUEUE)


async def command_named(connection: Connection, kind: Kind[Object], name: str, action: str) -> None:
    await send_command(connection, kind, await connection.require(kind, name), action)


async def delete_named(connection: Connection, kind: Kind[Object], name: str) -> None:
    found = await connection.require(kind, name)
    await connection.client.delete(kind, found.key, uid=found.metadata.uid)


async def delete_from_file(connection: Connection, kind: Kind[Object], file: str) -> None:
    failures = []
    for document in _documents(kind, file):
        namespace = str(document.body["metadata"].get("namespace") or connection.namespace)
        try:
            await delete_named(replace(connection, namespace=namespace), kind, document.name)
        except UserError as error:
            failures.append(str(error))
        except ApiError as error:
            if error.transient:
                raise
            failures.append(in_words(error))
        else:
            say(f"Deleted {kind.name}: {key_of(namespace, document.name)}")
    if failures:
        raise UserError("; ".join(failures))


async def view_job(connection: Connection, name: str) -> None:
    job = await connection.require(JOB, name)
    about_it = {"fieldSelector": f"involvedObject.uid={job.metadata.uid}"}
    events = await if_allowed(_read(connection, path_of(EVENT, namespace=connection.namespace), about_it))
    for line in describe(await _read(connection, path_of(JOB, job.key)), events["items"] if events else ()):
        say(line)


async def print_whole(connection: Connection, kind: Kind[Object], name: str, form: Format) -> None:
    if name:
        objects = [await _read(connection, path_of(kind, (await connection.require(kind, name)).key))]
    else:
        objects = (await _read(connection, path_of(kind, namespace=connection.namespace)))["items"]
    if not objects:
        say("No resources found")
    for position, each in enumerate(objects):
        each["metadata"].pop("managedFields", None)
        if position and form is Format.YAML:
            say("---")
        print_data(each, form)


async def pod_rows(connection: Connection, job: str, queue: str) -> list[list[str]]:
    """The API server words the cells, as it does for kubectl."""
    labels = f"{keys.JOB_NAME}={job}" if job else "" if queue else keys.JOB_NAME
    path, params = path_of(POD, namespace=connection.namespace), {"labelSelector": labels}
    table = msgspec.json.decode(await connection.client.request("GET", path, params=params, accept=_AS_TABLE))
    pods = [(msgspec.convert(row["object"], Object).metadata, row["cells"]) for row in table["rows"] or ()]
    rows = [
        [meta.namespace, *map(str, cells[:5])]
        for meta, cells in pods
        if queue in ("", meta.labels.get(keys.QUEUE_NAME), meta.annotations.get(keys.QUEUE_OF_POD))
    ]
    if job and pods and not rows:
        raise UserError(f"the job {job} does not match the queue {queue}")
    return sorted(rows)


def _ran(job: Object) -> str:
    return f"run job {job.metadata.name} successfully"


def _documents(kind: Kind[Object], file: str) -> list[Document]:
    documents = read_manifests([file])
    if not documents:
        raise ManifestError(file, 0, f"it holds no {kind.name}")
    for document in documents:
        if not (document.is_a(kind) and document.name):
            raise document.error(f"not a {kind.name} of {kind.api_version} with a name")
    return documents


async def _create(connection: Connection, documents: list[Document], words: Callable[[Object], str]) -> None:
    # Volcano's vcctl drops unknown fields, so files that have them are in use.
    if refusals := await create_all(connection, documents, lambda _, created: say(words(created)), strict=False):
        raise UserError("; ".join(map(str, refusals)))


async def _read(connection: Connection, path: str, params: dict[str, str] | None = None) -> Json:
    return msgspec.json.decode(await connection.client.request("GET", path, params=params), type=Json)
