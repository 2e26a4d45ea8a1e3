"""`ssh`: one key pair for the job, and a client configuration that lists its hosts."""

from base64 import b64encode

from lahar_api.job import Job
from lahar_api.kinds import SECRET
from lahar_api.meta import Json
from lahar_api.plugins import names
from lahar_api.plugins.arguments import DEFAULT_SSH_FOLDER, Ssh
from lahar_api.plugins.ssh_keys import generate_private_key, public_key_of
from lahar_operator.plugins.draft import PodChange
from lahar_operator.plugins.shared import SharedObject

_FILES = ("id_rsa", "id_rsa.pub", "authorized_keys", "config")


def pods(job: Job, arguments: Ssh) -> PodChange:
    name = names.keys_name(job)
    source = {
        "secretName": name,
        "items": [{"key": file, "path": f".ssh/{file}"} for file in _FILES],
        # The files belong to root, so a user with another home has to read them as anyone.
        "defaultMode": 0o600 if arguments.ssh_key_file_path == DEFAULT_SSH_FOLDER else 0o644,
    }
    volume = {"name": name, "secret": source}
    mount = {"name": name, "mountPath": arguments.ssh_key_file_path, "subPath": ".ssh"}
    return lambda draft: draft.mount(volume, mount)


def objects(job: Job, arguments: Ssh) -> list[SharedObject]:
    def content() -> Json:
        private = arguments.ssh_private_key or generate_private_key()
        public = (arguments.ssh_private_key and arguments.ssh_public_key) or _derived_public_key(private)
        files = zip(_FILES, (private, public, public, _config(job, arguments)), strict=True)
        return {"type": "Opaque", **_data(dict(files))}

    return [
        SharedObject(job, SECRET, names.keys_name(job), content, lambda: _data({"config": _config(job, arguments)}))
    ]


def _derived_public_key(private_key: str) -> str:
    """A key with a passphrase cannot be read, and may still serve the job to log in elsewhere."""
    try:
        return public_key_of(private_key)
    except ValueError:
        return ""


def _config(job: Job, arguments: Ssh) -> str:
    return "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n" + "".join(
        f"Host {names.hostname(job, task, index)}\n  HostName {address}\n  Port {arguments.ssh_port}\n"
        for task in job.spec.tasks
        for index, address in enumerate(names.addresses(job, task))
    )


def _data(files: dict[str, str]) -> Json:
    return {"data": {name: b64encode(text.encode()).decode() for name, text in files.items()}}
