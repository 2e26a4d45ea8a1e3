import pytest

from lahar_api.meta import ObjectMeta
from lahar_simulator.capture import ConfigMap, configuration_among


def config_maps(**texts):
    return [ConfigMap(ObjectMeta("lahar", at), {"scheduler.yaml": text} if text else {}) for at, text in texts.items()]


@pytest.mark.parametrize(
    ("texts", "taken"), [({}, None), ({"a": "x"}, "x"), ({"a": "", "b": "x"}, "x"), ({"a": "x", "b": "x"}, "x")]
)
def test_the_configuration_is_taken_where_there_is_no_doubt(texts, taken):
    assert configuration_among(config_maps(**texts), pytest.fail) == taken


def test_configurations_that_differ_are_left_out_and_named():
    warnings = []
    assert configuration_among(config_maps(team="x", system="y"), warnings.append) is None
    [warning] = warnings
    assert warning.endswith("system, team")
