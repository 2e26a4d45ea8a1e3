"""Where the Kubernetes programs are: on PATH, or else installed once into the user's cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from lahar_api.errors import UserError

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
KUBERNETES = "1.34"
_CHANNEL = "conda-forge"
_PACKAGES = (f"kubernetes-server {KUBERNETES}.*", f"kubernetes-client {KUBERNETES}.*", "etcd")


def find_programs(names: tuple[str, ...] = PROGRAMS) -> dict[str, str]:
    """Return each program's path. All come from one place, so that their versions go together."""
    on_path = {name: str(Path(path).absolute()) for name in names if (path := shutil.which(name))}
    if len(on_path) == len(names):
        return on_path
    return install_programs(f"kubernetes-{KUBERNETES}", _PACKAGES, names)


def install_programs(folder: str, packages: tuple[str, ...], names: tuple[str, ...]) -> dict[str, str]:
    """Return each program's path in that folder of the cache, after installing the packages there if need be."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "lahar"
    prefix = cache / folder
    finished = prefix / ".installed"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and all((prefix / "bin" / name).exists() for name in names)):
            print(f"Installing {', '.join(packages)} from {_CHANNEL} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(packages, prefix, downloads=cache / "downloads"))
            except Exception as error:  # Rattler's errors have no common base.
                raise UserError(
                    f"cannot install from {_CHANNEL}: {error}; try again, or put {', '.join(names)} on PATH"
                ) from error
            finished.touch()
            shutil.rmtree(cache / "downloads")
    return {name: str(prefix / "bin" / name) for name in names}


async def _install(packages: tuple[str, ...], prefix: Path, downloads: Path) -> None:
    import rattler

    records = await rattler.solve(
        [_CHANNEL],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads, show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
