"""The user's one sandbox, which outlives the command that starts it."""

import contextlib
import fcntl
import os
import shutil
import signal
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
import yaml

from lahar_api.errors import UserError
from lahar_api.meta import Json
from lahar_api.profiles import ProfileName
from lahar_api.yaml_text import yaml_document
from lahar_sandbox.api import Api
from lahar_sandbox.cluster import (
    API_SERVER,
    CONTROLLER_MANAGER,
    CONTROLLERS,
    ETCD,
    KUBELETS,
    LAHAR,
    NODE_CONTROLLERS,
    Sandbox,
    api_of,
)
from lahar_sandbox.nodes import data_centre
from lahar_sandbox.processes import Processes
from lahar_sandbox.slices import FEATURE_GATES, SERVES_TAINT_RULES, TAINT_CONTROLLER, published

_PARTS = (ETCD, API_SERVER, LAHAR, CONTROLLER_MANAGER, KUBELETS)
DEFAULT_RUN_TIME = "30s"
_OPTIONS_FILE = "options.json"  # Written last: without it, the start did not finish.

Progress = Callable[[str], None]


class Options(msgspec.Struct, frozen=True):
    cpu_nodes: int
    gpu_nodes: int
    rack_size: int
    scheduler_conf: str | None
    profile: ProfileName = ProfileName.GPU_CLUSTER  # Used if there is no file.
    shared_gpu_nodes: int = 0
    dra_nodes: int = 0
    direct_start: bool = False


def sandbox_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "lahar" / "sandbox"


def up(options: Options, programs: Mapping[str, str], note: Progress, progress: Progress) -> bool:
    """Return False if the sandbox was up already."""
    with _exclusively() as folder:
        if _is_up(folder):
            if _options_in(folder) != options:
                raise UserError("the sandbox is already up, with other options; run `lahar down` first")
            return False
        if folder.exists():
            note("The last sandbox has stopped, in whole or in part. Replacing it.")
            _remove(folder)
        try:
            _start(Sandbox(folder, programs), options, progress)
        except BaseException:
            _remove(folder)
            raise
        return True


def down() -> bool:
    """Return False if there was no sandbox."""
    with _exclusively() as folder:
        if not folder.exists():
            return False
        _remove(folder)
        return True


def running_api() -> Api:
    """Return a client of the sandbox. The user's kubeconfig is not read, so no other cluster can be reached."""
    if not _is_up(folder := sandbox_folder()):
        raise UserError("no sandbox is up; start one with `lahar up`")
    return api_of(folder)


def original_nodes() -> Iterator[Json]:
    """Yield the nodes and HyperNodes that the running sandbox began with."""
    return _nodes_of(_options_in(sandbox_folder()))


def _nodes_of(options: Options) -> Iterator[Json]:
    return data_centre(
        options.cpu_nodes, options.gpu_nodes, options.rack_size, options.shared_gpu_nodes, options.dra_nodes
    )


def _options_in(folder: Path) -> Options:
    return msgspec.json.decode((folder / _OPTIONS_FILE).read_bytes(), type=Options)


@contextlib.contextmanager
def _exclusively() -> Iterator[Path]:
    """Wait for any other `up` or `down`. New files are private, and every request to stop unwinds as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    os.umask(0o077)
    folder = sandbox_folder()
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _is_up(folder: Path) -> bool:
    return (folder / _OPTIONS_FILE).exists() and all(map(Processes(folder).pid, _PARTS))


def _conf_of(options: Options, folder: Path) -> Path:
    if options.scheduler_conf:
        return Path(options.scheduler_conf)
    file = folder / "scheduler.conf"
    file.write_text(f"profile: {options.profile}\n")
    return file


def _config_map(scheduler_conf: Path) -> Json:
    """Like the chart's, which is where `lahar plan` and `lahar snapshot` look."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "lahar", "namespace": "kube-system", "labels": {"app.kubernetes.io/name": "lahar"}},
        "data": {"scheduler.yaml": yaml.safe_dump(yaml_document(scheduler_conf.read_bytes()), sort_keys=False)},
    }


def _start(sandbox: Sandbox, options: Options, progress: Progress) -> None:
    progress("Starting etcd and the API server")
    sandbox.start_control_plane(*([FEATURE_GATES, SERVES_TAINT_RULES] if options.dra_nodes else []))
    progress("Starting Lahar")
    sandbox.start_kubelets(f"--run-time={DEFAULT_RUN_TIME}")
    conf = _conf_of(options, sandbox.folder)
    sandbox.start_lahar(f"--scheduler-conf={conf}", *["--direct-start"] * options.direct_start)
    if options.dra_nodes:
        sandbox.start_controller_manager(f"{CONTROLLERS},{NODE_CONTROLLERS},{TAINT_CONTROLLER}", FEATURE_GATES)
    else:
        sandbox.start_controller_manager(f"{CONTROLLERS},{NODE_CONTROLLERS}")
    sandbox.api.create(_config_map(conf))
    progress("Adding the nodes")
    sandbox.api.create(*_nodes_of(options), *published(options.dra_nodes))
    sandbox.expect_running(*_PARTS)
    (sandbox.folder / _OPTIONS_FILE).write_bytes(msgspec.json.encode(options))


def _remove(folder: Path) -> None:
    Processes(folder).stop_all()
    shutil.rmtree(folder)
