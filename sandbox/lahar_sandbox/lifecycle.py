"""The user's one sandbox, which outlives the command that starts it."""

import contextlib
import fcntl
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml
from rich.console import Console

from lahar_api.errors import UserError
from lahar_api.meta import Json
from lahar_api.yaml_text import yaml_document
from lahar_sandbox.cluster import API_SERVER, CONTROLLER_MANAGER, ETCD, KUBELETS, LAHAR, Sandbox
from lahar_sandbox.nodes import data_centre
from lahar_sandbox.pod_life import EXIT_CODE, RUN_TIME
from lahar_sandbox.processes import Processes
from lahar_sandbox.programs import find_programs
from lahar_scheduler.configuration import RECOMMENDED

_PARTS = (ETCD, API_SERVER, LAHAR, CONTROLLER_MANAGER, KUBELETS)
_DEFAULT_RUN_TIME = "30s"
_OPTIONS_FILE = "options.json"  # Written last: without it, the start did not finish.


class Options(msgspec.Struct, frozen=True):
    cpu_nodes: int
    gpu_nodes: int
    rack_size: int
    scheduler_conf: str | None


def sandbox_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "lahar" / "sandbox"


def up(options: Options) -> None:
    with _exclusively() as folder:
        programs = find_programs()
        if _is_up(folder):
            if (folder / _OPTIONS_FILE).read_bytes() != msgspec.json.encode(options):
                raise UserError("the sandbox is already up, with other options; run `lahar down` first")
            print("The sandbox is already up.")
        else:
            if folder.exists():
                print("The last sandbox has stopped, in whole or in part. Replacing it.", file=sys.stderr)
                _remove(folder)
            try:
                _start(Sandbox(folder, programs), options)
            except BaseException:
                _remove(folder)
                raise
            print("The sandbox is up.")
        print(_instructions(folder, options, Path(programs["kubectl"])))


def down() -> None:
    with _exclusively() as folder:
        if folder.exists():
            _remove(folder)
            print("The sandbox is down.")
        else:
            print("No sandbox is up.")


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


def _recommended_conf(folder: Path) -> Path:
    file = folder / "scheduler.conf"
    file.write_text(RECOMMENDED)
    return file


def _config_map(scheduler_conf: Path) -> Json:
    """Like the chart's, which is where `lahar plan` and `lahar snapshot` look."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "lahar", "namespace": "kube-system", "labels": {"app.kubernetes.io/name": "lahar"}},
        "data": {"scheduler.yaml": yaml.safe_dump(yaml_document(scheduler_conf.read_bytes()), sort_keys=False)},
    }


def _start(sandbox: Sandbox, options: Options) -> None:
    with Console(stderr=True).status("Starting etcd and the API server") as status:
        sandbox.start_control_plane()
        status.update("Starting Lahar")
        sandbox.start_kubelets(f"--run-time={_DEFAULT_RUN_TIME}")
        sandbox.start_lahar(f"--scheduler-conf={options.scheduler_conf or _recommended_conf(sandbox.folder)}")
        sandbox.start_controller_manager()
        if options.scheduler_conf:
            sandbox.api.create(_config_map(Path(options.scheduler_conf)))
        status.update("Adding the nodes")
        sandbox.api.create(*data_centre(options.cpu_nodes, options.gpu_nodes, options.rack_size))
    sandbox.expect_running(*_PARTS)
    (sandbox.folder / _OPTIONS_FILE).write_bytes(msgspec.json.encode(options))


def _remove(folder: Path) -> None:
    Processes(folder).stop_all()
    shutil.rmtree(folder)


def _instructions(folder: Path, options: Options, kubectl: Path) -> str:
    exports = [f"export KUBECONFIG={shlex.quote(str(folder / 'kubeconfig'))}"]
    if not shutil.which("kubectl"):
        exports.append(f'export PATH="$PATH":{shlex.quote(str(kubectl.parent))}')
    commands = "\n".join(f"  {line}" for line in (*exports, "kubectl get nodes"))
    return f"""
Its {options.cpu_nodes} CPU nodes and {options.gpu_nodes} GPU nodes are simulated: pods on them execute nothing.
A job's pod runs for {_DEFAULT_RUN_TIME} and succeeds, unless its annotations
{RUN_TIME} and {EXIT_CODE} say otherwise.

To use it:

{commands}

Logs are in {folder}. `lahar down` stops it and deletes all that it holds."""
