import pytest

from lahar_api.template_cache import once_per_template


@pytest.mark.parametrize(("script", "reads"), [("true", 2), ("x" * 20_000, 3)])
def test_equal_templates_are_read_once_unless_they_are_large(script, reads):
    seen = []

    @once_per_template
    def name_of(template):
        seen.append(template)
        return template["name"]

    assert [name_of({"name": name, "script": script}) for name in "aba"] == list("aba")
    assert len(seen) == reads
