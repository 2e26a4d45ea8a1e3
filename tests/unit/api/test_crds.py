from pathlib import Path

import pytest
import yaml

from lahar_api.crds import RESOURCES, definitions, schema_of
from lahar_api.kinds import COMMAND, HYPER_NODE, JOB, POD_GROUP, QUEUE

FOLDER = Path(__file__).parents[3] / "crds"


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}{name}", field
        yield from fields(field.get("items") or field.get("additionalProperties") or field, f"{path}{name}.")


def test_the_files_match_the_models():
    written = {path.stem: yaml.load(path.read_text(), yaml.CSafeLoader) for path in FOLDER.glob("*.yaml")}
    assert written == {each["metadata"]["name"]: each for each in definitions()}, "run python crds/generate.py"


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource.kind.name)
def test_every_field_is_described_and_every_column_is_a_field(resource):
    declared = dict(fields(schema_of(resource.kind)))
    assert [path for path, field in declared.items() if not field.get("description")] == ["metadata"]
    shown = {column.path[1:] for column in resource.columns} - {"metadata.creationTimestamp"}
    assert shown <= declared.keys()


LIMITS = [
    (JOB, "spec.minAvailable", {"minimum": 0, "format": "int32"}),
    (JOB, "spec.minSuccess", {"minimum": 1}),
    (JOB, "spec.maxRetry", {"minimum": 0, "default": 3}),
    (JOB, "spec.queue", {"default": "default", "maxLength": 253}),
    (JOB, "spec.ttlSecondsAfterFinished", {"minimum": 0, "format": "int32"}),
    (JOB, "spec.tasks.name", {"maxLength": 63}),
    (JOB, "spec.tasks.replicas", {"minimum": 0}),
    (JOB, "spec.tasks.minAvailable", {"minimum": 0}),
    (JOB, "spec.tasks.template", {"x-kubernetes-preserve-unknown-fields": True}),
    (JOB, "spec.tasks.partitionPolicy", {"required": ["totalPartitions", "partitionSize"]}),
    (JOB, "spec.volumes.mountPath", {"minLength": 1}),
    (JOB, "spec.volumes.volumeClaim", {"x-kubernetes-preserve-unknown-fields": True}),
    (JOB, "spec.networkTopology.mode", {"default": "hard", "enum": ["hard", "soft"]}),
    (QUEUE, "spec.weight", {"minimum": 1, "maximum": 65535, "default": 1}),
    (POD_GROUP, "spec.subGroupPolicy.subGroupSize", {"minimum": 1, "default": 1}),
    (HYPER_NODE, "spec", {"required": ["tier"]}),
    (COMMAND, "target", {"required": ["apiVersion", "kind", "name", "uid"]}),
]


@pytest.mark.parametrize(("kind", "path", "limits"), LIMITS, ids=[f"{kind.name}.{path}" for kind, path, _ in LIMITS])
def test_limits_that_clients_rely_on(kind, path, limits):
    assert limits.items() <= dict(fields(schema_of(kind)))[path].items()
