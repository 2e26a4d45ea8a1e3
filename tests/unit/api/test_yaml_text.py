import pytest

from lahar_api.yaml_text import yaml_document


def nested(level, count):
    """Anchors of which each holds aliases of the one before."""
    return "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {level.format(n)}\n" for n in range(count))


READ = {
    "aliases and merges": ("a: &a {x: 1}\nb: {<<: *a, y: *a}", {"a": {"x": 1}, "b": {"x": 1, "y": {"x": 1}}}),
    "an empty file": ("# nothing\n", {}),
    "null fields are absent": ("a: {b: , c: 1}", {"a": {"c": 1}}),
    "separators around the document": ("---\na: 1\n---\n", {"a": 1}),
}


@pytest.mark.parametrize(("text", "document"), READ.values(), ids=READ)
def test_a_document_is_read(text, document):
    assert yaml_document(text) == document


REFUSED = {
    "line 1: not valid YAML: nested too deeply": "- " * 200_000,
    "contains an alias of itself": "&a {b: *a}",
    "line 12: .* aliases stand for more than 500,000 values": nested("[*a{0}, *a{0}, *a{0}]", 30),
    "aliases stand for more": nested("{{<<: [*a{0}, *a{0}]}}", 40),
    "stand for more than 500,000": f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]",
    "more than 500,000 values": "---\n".join([nested("[*a{0}, *a{0}, *a{0}]", 9)] * 10),
    "nested too deeply, past 100": nested("[*a{0}]", 200),
    "line 2: .*not tabs": "a:\n\tb: 1",
    "undefined alias": "a: *b",
    "holds 2 YAML documents": "a: 1\n---\nb: 2\n",
    "not valid YAML: month": "a: 2026-13-01",
}


@pytest.mark.parametrize(("words", "text"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_read_is_refused(words, text):
    with pytest.raises(ValueError, match=words):
        yaml_document(text)
