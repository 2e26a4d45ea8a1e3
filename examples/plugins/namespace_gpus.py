from lahar.plugins import Gang, Limit, Quota


class NamespaceGpus(Limit):
    """Limits the GPUs that the jobs of one namespace hold together, whatever their queues."""

    def __init__(self, gpus: int, exceptions: dict[str, int] | None = None) -> None:
        self.gpus = gpus
        self.exceptions = exceptions or {}

    def quota(self, gang: Gang) -> Quota:
        gpus = self.exceptions.get(gang.namespace, self.gpus)
        return Quota(f"namespace {gang.namespace}", {"nvidia.com/gpu": gpus})
