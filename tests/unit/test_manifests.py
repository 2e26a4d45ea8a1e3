"""The chart, and what is rendered from it. Helm and actionlint are installed into the user's cache."""

import subprocess
import tomllib

import pytest
import typer
import yaml

from lahar_cli.main import app
from lahar_sandbox.programs import install_programs
from lahar_scheduler.configuration import RECOMMENDED, parse_configuration
from lahar_scheduler.profiles import PROFILES
from manifests.render import CHART, INSTALL, helm, render

ROOT = CHART.parents[1]
EVERYTHING = {
    "image": {"tag": "1.10", "pullSecrets": ["pull"]},
    "schedulerNames": ["volcano", "lahar"],
    "schedulerConfiguration": "\r\n  actions: 'allocate'  \r\n\r\n",
    "admissionConfiguration": "# {{ not a template }}\nresourceGroups: []\n\n",
    "queueGate": True,
    "directStart": True,
    "forceDeleteAfter": "1h30m",
    "logFormat": "json",
    "operator": {"extraArgs": ["--max-write-rate=200"], "nodeSelector": {"pool": "system"}},
    "webhooks": {"certificateSecret": "given", "tolerations": [{"operator": "Exists"}]},
    "monitoring": {"prometheusOperator": True, "grafanaDashboard": True, "labels": {"release": "watch"}},
}


def by_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader)}


def test_install_yaml_is_what_the_chart_renders():
    assert INSTALL.read_text() == render(), "run `python manifests/render.py`"


def test_the_chart_is_sound_and_agrees_with_the_code():
    helm("lint", "--strict", str(CHART))
    chart, schema = (yaml.safe_load((CHART / name).read_text()) for name in ("Chart.yaml", "values.schema.json"))
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (CHART / "scheduler.yaml").read_text() == RECOMMENDED
    assert schema["properties"]["profile"]["enum"] == ["", *PROFILES]


def test_only_a_release_that_asks_for_the_profile_evicts():
    def policy(text):
        return parse_configuration(by_name(text)["ConfigMap", "lahar"]["data"]["scheduler.yaml"])

    assert not policy(INSTALL.read_text()).evictions
    assert policy(render("--set=profile=gpu-cluster")).evictions
    with pytest.raises(RuntimeError, match="both set"):
        render("--set=profile=gpu-cluster", "--set=schedulerConfiguration=actions: allocate")


def test_values_that_an_older_release_lacks_count_as_their_defaults():
    """`helm upgrade --reuse-values` leaves them out."""
    assert render("--set=profile=null,directStart=null,forceDeleteAfter=null") == INSTALL.read_text()


def test_every_value_at_once(tmp_path):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(EVERYTHING))
    objects = by_name(render(f"--values={tmp_path / 'values.yaml'}"))
    parsed = {}
    for part in ("operator", "webhooks"):
        [container] = objects["Deployment", f"lahar-{part}"]["spec"]["template"]["spec"]["containers"]
        name, *arguments = container["args"]
        parsed[part] = typer.main.get_command(app).commands[name].make_context(name, arguments).params
        assert container["image"] == "lahar:1.10"
        assert (tuple(parsed[part]["scheduler_name"]), parsed[part]["queue_gate"]) == (("volcano", "lahar"), True)
    assert (parsed["operator"]["max_write_rate"], parsed["webhooks"]["certificate_secret"]) == (200, "given")
    assert (parsed["operator"]["force_delete_after"], parsed["webhooks"]["force_delete_after"]) == ("1h30m", "")
    assert (parsed["operator"]["direct_start"], parsed["webhooks"]["direct_start"]) == (True, False)
    assert ("Secret", "lahar-webhooks-tls") not in objects
    assert [(rule["resourceNames"], rule["verbs"]) for rule in objects["Role", "lahar-webhooks"]["rules"]] == [
        (["given"], ["get"])
    ]
    files = {name: yaml.safe_load(text) for name, text in objects["ConfigMap", "lahar"]["data"].items()}
    assert files == {
        "scheduler.yaml": {"actions": "allocate"},
        "discovery.yaml": None,
        "admission.yaml": {"resourceGroups": []},
    }
    assert objects["PrometheusRule", "lahar"]["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert objects["ConfigMap", "lahar-dashboard"]["metadata"]["labels"]["release"] == "watch"


def test_the_image_is_built_from_every_package():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {f"!{package.partition('/')[0]}" for package in wheel["packages"]}
    assert needed - set((ROOT / ".dockerignore").read_text().split()) == set()


def test_lahars_own_pods_preempt_no_job():
    objects = by_name(INSTALL.read_text())
    for part in ("operator", "webhooks"):
        pod = objects["Deployment", f"lahar-{part}"]["spec"]["template"]["spec"]
        assert objects["PriorityClass", pod["priorityClassName"]]["preemptionPolicy"] == "Never"


def test_a_quota_names_a_system_priority_of_the_pods():
    objects = by_name(render("--set=priorityClassName=system-cluster-critical"))
    [scope] = objects["ResourceQuota", "lahar"]["spec"]["scopeSelector"]["matchExpressions"]
    for part in ("operator", "webhooks"):
        pod = objects["Deployment", f"lahar-{part}"]["spec"]["template"]["spec"]
        assert scope["values"] == [pod["priorityClassName"]]


def test_a_misspelt_value_is_refused():
    with pytest.raises(RuntimeError, match="certSecret"):
        render("--set=webhooks.certSecret=given")


def test_uninstalling_by_label_takes_everything_but_the_crds():
    objects = by_name(INSTALL.read_text())
    kept = {
        kind
        for (kind, _), each in objects.items()
        if "app.kubernetes.io/name" not in each["metadata"].get("labels", {})
    }
    assert kept == {"CustomResourceDefinition"}


def test_the_workflow_passes_actionlint():
    program = install_programs("actionlint", ("actionlint",), ("actionlint",))["actionlint"]
    result = subprocess.run([program, *(ROOT / ".github/workflows").iterdir()], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
