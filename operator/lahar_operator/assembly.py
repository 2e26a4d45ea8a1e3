"""What the operator is made of."""

from dataclasses import dataclass
from pathlib import Path

from lahar_api.accounts import MONTHS_KEPT
from lahar_api.keys import SCHEDULER_NAME
from lahar_kube.client import Client
from lahar_kube.followed_file import FollowedFile
from lahar_operator import journal
from lahar_operator.accounts import finished
from lahar_operator.accounts.controller import install as install_accounts
from lahar_operator.commands import handlers as commands
from lahar_operator.cronjobs import handlers as cronjobs
from lahar_operator.hypernodes.controller import Discovery
from lahar_operator.hypernodes.settings import read_settings
from lahar_operator.jobflows import handlers as jobflows
from lahar_operator.jobs import handlers as jobs
from lahar_operator.jobs.unreachable import install_force_deletion
from lahar_operator.podgroups import controller as podgroups
from lahar_operator.queues import handlers as queues
from lahar_operator.runtime import Runtime
from lahar_operator.scheduling.host import SchedulerHost

# Each has an `install(host)`. Importing one registers its Kopf handlers, if it has any.
SUBJECTS = (journal, finished, jobs, podgroups, queues, commands, cronjobs, jobflows)


@dataclass(frozen=True)
class Settings:
    scheduler_names: frozenset[str] = frozenset({SCHEDULER_NAME})
    scheduler_conf: Path | None = None
    profile: str | None = None  # In place of the file.
    discovery_conf: Path | None = None
    queue_gates: bool = False
    direct_start: bool = False
    writes_per_second: float | None = None
    force_delete_after: float | None = None  # Seconds, for a job's pod on an unreachable node.
    lease_seconds: int | None = 15  # None: lead without a Lease.
    lease_namespace: str = ""  # By default, that of the credentials.
    accounts_namespace: str = ""  # Likewise.
    account_months: int = MONTHS_KEPT


def assemble(client: Client, settings: Settings) -> Runtime:
    """Raise UserError for a bad configuration file. Nothing is sent until the runtime is run."""
    runtime = Runtime(client, settings.scheduler_names, settings.writes_per_second)
    for subject in SUBJECTS:
        subject.install(runtime)
    install_accounts(
        runtime, client, settings.accounts_namespace or client.credentials.namespace, settings.account_months
    )
    if settings.force_delete_after is not None:
        install_force_deletion(runtime, settings.force_delete_after)
    if settings.discovery_conf:
        file = FollowedFile("discovery", settings.discovery_conf, read_settings)
        discovery = Discovery(runtime, file.value)
        runtime.keep_running(lambda: file.follow(discovery.configure))
    configuration = settings.scheduler_conf or settings.profile
    SchedulerHost(runtime, configuration, queue_gates=settings.queue_gates, direct_start=settings.direct_start)
    return runtime
