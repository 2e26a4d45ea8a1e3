"""Where a command is to look, and the running of its work there."""

import gc
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from lahar_cli.printing import note

if TYPE_CHECKING:
    from lahar_client.connection import Connection

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Target:
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    server: str | None = None  # In place of the context's.

    def run(self, work: Callable[Concatenate["Connection", P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs) -> R:
        """Connect with the user's own credentials, and return what `work(connection, ...)` returns."""
        import asyncio

        from lahar_client.connection import connect
        from lahar_kube.credentials import Credentials

        async def connected() -> R:
            credentials = Credentials(self.kubeconfig, self.context)
            if self.server:
                credentials.server = (self.server if "://" in self.server else f"https://{self.server}").rstrip("/")
            namespace = "" if self.all_namespaces else self.namespace or credentials.namespace
            async with connect(credentials, namespace, lambda warning: note(f"warning: {warning}")) as connection:
                gc.freeze()  # The imports are done. Searching them for garbage at exit would take a tenth of a second.
                return await work(connection, *args, **kwargs)

        return asyncio.run(connected())
