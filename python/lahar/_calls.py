"""The public functions. They import their work when they are called, because that is slow to import."""

import builtins
import os
from collections.abc import Generator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

from lahar._types import Job

Kubeconfig = str | os.PathLike[str] | None


def submit(
    command: Sequence[str] | Mapping[str, Any] = (),
    /,
    *,
    image: str | None = None,
    name: str | None = None,
    queue: str | None = None,
    nodes: int | None = None,
    gpus: int | None = None,
    cpus: float | str | None = None,
    memory: str | None = None,
    resources: Mapping[str, int | str] | None = None,
    time: str | timedelta | None = None,
    env: Mapping[str, str] | None = None,
    volumes: Sequence[str] | None = None,
    workdir: str | None = None,
    framework: Literal["pytorch", "tensorflow", "mpi"] | None = None,
    array: str | None = None,
    retries: int | None = None,
    priority_class: str | None = None,
    node_selector: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    dry_run: bool = False,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: Kubeconfig = None,
) -> Job:
    """Run a command in an image, with the options of `lahar submit`; or, given a mapping, create that Job manifest.

    `gpus`, `cpus`, `memory` and `resources` are for each node. With `dry_run` the cluster checks the job and stores
    nothing.
    """
    options = dict(locals())
    for other in ("command", "dry_run", "namespace", "context", "kubeconfig"):
        del options[other]
    from lahar import _blocking, _work

    return _blocking.Place(kubeconfig, context, namespace).call(_work.submit, command, options, namespace, dry_run)


def get(
    job: Job | str, *, namespace: str | None = None, context: str | None = None, kubeconfig: Kubeconfig = None
) -> Job:
    """Return how the job stands now."""
    from lahar import _blocking, _work

    return _blocking.Place(kubeconfig, context, _work.namespace_of(job, namespace)).call(_work.get, job)


def list(
    *,
    queue: str | None = None,
    user: str | None = None,
    selector: str | None = None,
    all_namespaces: bool = False,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: Kubeconfig = None,
) -> builtins.list[Job]:
    """Return the jobs, by namespace and name. `selector` is on labels, such as `team=vision`."""
    from lahar import _blocking, _work

    place = _blocking.Place(kubeconfig, context, namespace, all_namespaces)
    return place.call(_work.list_jobs, queue or "", user or "", selector or "")


def wait(
    job: Job | str,
    *,
    until: Literal["running", "completed"] = "completed",
    timeout: float | timedelta | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: Kubeconfig = None,
) -> Job:
    """Return the job once it has got that far. Raise JobFailed if it stops otherwise, or Timeout after some seconds."""
    from lahar import _blocking, _work

    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    place = _blocking.Place(kubeconfig, context, _work.namespace_of(job, namespace))
    return place.call(_work.wait, job, until, seconds)


def logs(
    job: Job | str,
    *,
    follow: bool = False,
    tail: int | None = None,
    task: str | None = None,
    container: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: Kubeconfig = None,
) -> Generator[str, None, None]:
    """Yield the lines of all the job's pods, as `[pod] text`. With `follow`, go on until the job ends."""
    from lahar import _blocking, _work

    place = _blocking.Place(kubeconfig, context, _work.namespace_of(job, namespace))
    return place.stream(_work.logs, job, task or "", container or "", tail, follow)


def explain(
    job: Job | str, *, namespace: str | None = None, context: str | None = None, kubeconfig: Kubeconfig = None
) -> str:
    """Say, in lines for people, why the job waits or has failed, and what would help."""
    from lahar import _blocking, _work

    return _blocking.Place(kubeconfig, context, _work.namespace_of(job, namespace)).call(_work.explain, job)


def delete(
    job: Job | str, *, namespace: str | None = None, context: str | None = None, kubeconfig: Kubeconfig = None
) -> None:
    """Delete the job, with its pods."""
    from lahar import _blocking, _work

    _blocking.Place(kubeconfig, context, _work.namespace_of(job, namespace)).call(_work.delete, job)
