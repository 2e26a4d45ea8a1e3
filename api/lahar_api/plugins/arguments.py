"""The arguments of each job plugin, and how `spec.plugins` is read."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Annotated, get_args

import msgspec
from msgspec import Meta, Struct, field

from lahar_api.findings import Finding
from lahar_api.meta import Json

Port = Annotated[int, Meta(ge=1, le=65535)]
Text = Annotated[str, Meta(min_length=1)]

DEFAULT_SSH_FOLDER = "/root/.ssh"

_IMPLIED = {"mpi": ("svc", "ssh"), "pytorch": ("svc",), "tensorflow": ("svc",), "ray": ("svc",)}
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


class Arguments(Struct, frozen=True, rename="kebab"):
    """Each field is a flag, under its encoded name."""


class Env(Arguments, frozen=True):
    pass


class Svc(Arguments, frozen=True):
    publish_not_ready_addresses: bool = False
    disable_network_policy: bool = False
    inject_hosts_env: bool = True


class Ssh(Arguments, frozen=True):
    ssh_key_file_path: Text = DEFAULT_SSH_FOLDER
    ssh_private_key: str = ""
    ssh_public_key: str = ""
    ssh_port: Port = 22


class Mpi(Arguments, frozen=True):
    master: Text = "master"
    worker: Text = "worker"
    port: Port = 22


class Pytorch(Arguments, frozen=True):
    master: Text = "master"
    worker: Text = "worker"
    port: Port = 23456
    torchrun: bool = False
    wait_master_enabled: bool = False
    wait_master_timeout: Annotated[int, Meta(ge=1)] = 300
    wait_master_image: Text = "busybox:1.36.1"


class Tensorflow(Arguments, frozen=True):
    ps: Text = "ps"
    worker: Text = "worker"
    chief: Text = "chief"
    evaluator: Text = "evaluator"
    port: Port = 2222

    @property
    def tasks_by_role(self) -> dict[str, str]:
        return {"ps": self.ps, "worker": self.worker, "chief": self.chief, "evaluator": self.evaluator}


class Ray(Arguments, frozen=True):
    head: Text = "head"
    worker: Text = "worker"
    head_container: Text = field(default="head", name="headContainer")
    worker_container: Text = field(default="worker", name="workerContainer")
    port: Port = 6379
    dashboard_port: Port = field(default=8265, name="dashboardPort")
    client_port: Port = field(default=10001, name="clientPort")


class Hcclrank(Arguments, frozen=True):
    master: Text = "master"
    worker: Text = "worker"


class Plugins(Struct, frozen=True):
    """The arguments of each plugin that is on."""

    env: Env | None = None
    svc: Svc | None = None
    ssh: Ssh | None = None
    mpi: Mpi | None = None
    pytorch: Pytorch | None = None
    tensorflow: Tensorflow | None = None
    ray: Ray | None = None
    hcclrank: Hcclrank | None = None


_ARGUMENTS: dict[str, type[Arguments]] = {each.name: get_args(each.type)[0] for each in msgspec.structs.fields(Plugins)}
_FLAGS = {
    plugin: {flag.encode_name: flag for flag in msgspec.structs.fields(arguments)}
    for plugin, arguments in _ARGUMENTS.items()
}


def with_implied(plugins: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Return `spec.plugins` with the plugins that the given ones need."""
    return {implied: [] for name in plugins for implied in _IMPLIED.get(name, ())} | dict(plugins)


def read_plugins(plugins: Mapping[str, Sequence[str]]) -> tuple[Plugins, list[Finding]]:
    """Read `spec.plugins`. A wrong argument is left out, with a warning; the others hold."""
    read: dict[str, Json] = {}
    findings: list[Finding] = []
    for name, items in with_implied(plugins).items():
        if name in _FLAGS:
            read[name] = _read_flags(name, items, findings)
        else:
            message = f"unable to find job plugin {name!r}; the plugins are {', '.join(_FLAGS)}"
            findings.append(Finding(f"spec.plugins.{name}", message))
    return msgspec.convert(read, Plugins), findings


def _read_flags(plugin: str, items: Sequence[str], findings: list[Finding]) -> Json:
    flags = _FLAGS[plugin]
    values: Json = {}
    waiting = deque(enumerate(items))
    while waiting:
        position, item = waiting.popleft()
        written, equals, text = item.partition("=")
        name = written.removeprefix("-").removeprefix("-")
        try:
            if name == written or name not in flags:
                # Only the start is repeated, because the rest may be a private key.
                known = ", ".join(f"--{flag}" for flag in flags) or "none"
                raise ValueError(f"{written[:30]!r} is not an argument of {plugin}, which takes {known}")
            if not equals and flags[name].type is bool:
                text = "true"
            elif not equals and waiting:
                text = waiting.popleft()[1]
            elif not equals:
                raise ValueError(f"--{name} has no value; write --{name}=VALUE")
            values[name] = _read_value(flags[name], text)
        except ValueError as error:
            findings.append(Finding(f"spec.plugins.{plugin}[{position}]", f"ignored: {error}", warning=True))
    return values


def _read_value(flag: msgspec.structs.FieldInfo, text: str) -> object:
    try:
        return _BOOLEANS[text] if flag.type is bool else msgspec.convert(text, flag.type, strict=False)
    except (KeyError, msgspec.ValidationError):
        wanted = {bool: "true or false", Port: "a port from 1 to 65535", Text: "a value"}
        raise ValueError(
            f"--{flag.encode_name} is {text!r}; give {wanted.get(flag.type, 'a whole number above 0')}"
        ) from None
