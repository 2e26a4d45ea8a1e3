import pytest

from lahar_api.yaml_text import yaml_document

READ = {
    "an empty file": ("# nothing\n", {}),
    "null fields are absent": ("a: {b: , c: 1}", {"a": {"c": 1}}),
    "separators around the document": ("---\na: 1\n---\n", {"a": 1}),
}


@pytest.mark.parametrize(("text", "document"), READ.values(), ids=READ)
def test_a_document_is_read(text, document):
    assert yaml_document(text) == document


REFUSED = {
    "line 1: not valid YAML: nested too deeply": "- " * 200_000,
    "contains itself": "&a {b: *a}",
    "holds 2 YAML documents": "a: 1\n---\nb: 2\n",
    "not valid YAML: month": "a: 2026-13-01",
}


@pytest.mark.parametrize(("words", "text"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_read_is_refused(words, text):
    with pytest.raises(ValueError, match=words):
        yaml_document(text)
