"""Write install.yaml from the chart: `python manifests/render.py`. Helm is installed into the user's cache."""

import re
import subprocess
from pathlib import Path

from lahar_sandbox.programs import install_programs

CHART = Path(__file__).with_name("chart")
INSTALL = Path(__file__).with_name("install.yaml")
NAMESPACE = "lahar-system"
HEADER = f"""\
# Generated from manifests/chart by manifests/render.py. Change the chart, not this file.
# Deleting all of it deletes the CRDs, and every job with them. To keep those:
#   kubectl delete -f install.yaml -l app.kubernetes.io/name=lahar
apiVersion: v1
kind: Namespace
metadata:
  name: {NAMESPACE}
  labels:
    app.kubernetes.io/name: lahar
    pod-security.kubernetes.io/enforce: restricted
"""


def helm_program() -> str:
    # Always the same release, since another might lay the documents out differently.
    return install_programs("helm-4.2", ("kubernetes-helm 4.2.*",), ("helm",))["helm"]


def helm(*arguments: str) -> str:
    result = subprocess.run([helm_program(), *arguments], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr + result.stdout)
    return result.stdout


def render(*flags: str) -> str:
    text = helm("template", "lahar", str(CHART), f"--namespace={NAMESPACE}", "--include-crds", *flags)
    return HEADER + re.sub(r"^(# Source: .*|# Generated from .*|)\n(?=---|apiVersion|#)", "", text, flags=re.MULTILINE)


if __name__ == "__main__":
    INSTALL.write_text(render())
