import json

import pytest

from lahar_client.manifests import ManifestError, parse_manifests, read_manifests

CLEAN = "kind: A\nspec:\n  note: caf\u00e9 \U0001f680\n  size: 2\n---\nkind: B\nspec:\n  size: 2\n"
BODIES = [{"kind": "A", "spec": {"note": "caf\u00e9 \U0001f680", "size": 2}}, {"kind": "B", "spec": {"size": 2}}]

AS_SAVED = {
    "clean": CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16, as PowerShell writes": CLEAN.encode("utf-16"),
    "comments and empty documents": f"# top\n---\n---\n{CLEAN}---\n# end\n".encode(),
    "a JSON List with tabs": json.dumps({"kind": "List", "items": BODIES}, indent="\t").encode(),
    "joined files, each with a BOM": CLEAN.replace("---\n", "\ufeff---\n").encode("utf-8-sig"),
    "JSON objects one after another": "\r\n".join(json.dumps(body, indent=2) for body in BODIES).encode(),
    "anchors and a merge": (
        "kind: List\nitems:\n- kind: A\n  spec:\n    <<: &size {size: 2}\n    note: caf\u00e9 \U0001f680\n"
        "- {kind: B, spec: *size}\n"
    ).encode(),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert [document.body for document in parse_manifests(content, "f")] == BODIES


def test_values_are_those_that_kubernetes_reads():
    [document] = parse_manifests(b"{day: 2026-01-02, at: 1:30, mode: 0644, n: 2.0, sign: =, 8: 'a --- b'}", "f")
    assert json.dumps(document.body) == json.dumps(
        {"day": "2026-01-02", "at": "1:30", "mode": 420, "n": 2, "sign": "=", "8": "a --- b"}
    )


LINES = {"spec.tasks[1].name": 6, "spec.tasks[1].absent": 6, "spec.labels[a.b/c]": 8, "spec.tasks[7]": 4, "": 3}


@pytest.mark.parametrize(("path", "line"), LINES.items())
def test_a_field_has_its_line_or_that_of_the_nearest_above(path, line):
    content = b"# top\r\n---\r\nspec:\r\n  tasks:\r\n  - name: a\r\n  - name: b\r\n  labels:\r\n    a.b/c: d\r\n"
    assert parse_manifests(content, "f")[0].line_of(path) == line


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
FLAWS = {
    "a tab": (b"a:\n\tb: 1\n", "f:2: .*not tabs"),
    "a no-break space": ("a:\u00a01\nb: 2\n".encode(), "f:2: .*no-break space"),
    "a fence": (b"```yaml\na: 1\n```\n", "f:1: .*Markdown"),
    "a missing ---": (b"kind: A\nkind: B\n", "f:2: kind is given twice, first on line 1"),
    "a template": (b"a: 1\nname: {{ .Name }}\n", "f:2: .*render it first"),
    "an open quote": (b"a: 'x\nb: 1\n", "f:3: .*from line 1"),
    "another encoding": ("a: 1\nb: caf\u00e9\n".encode("cp1252"), "f:2: not UTF-8"),
    "a bare list": (b"- kind: A\n", "f:1: .*List"),
    "a tag": (b"a: !Ref b\n", "f:1: the tag !Ref"),
    "no number": (b"a: .nan\n", "f:1: .nan is not a number"),
    "a loop": (b"a: &a [*a]\n", "f:1: .*an anchor contains an alias of itself"),
    "too deep": (b"- " * 100_000, "f:1: not valid YAML: nested too deeply, past 100"),
    "too many aliases": (ALIASES.encode(), "more than 500,000 values"),
}


@pytest.mark.parametrize(("content", "message"), FLAWS.values(), ids=FLAWS)
def test_a_flaw_is_named_with_its_line(content, message):
    with pytest.raises(ManifestError, match=message):
        parse_manifests(content, "f")


def test_a_folder_stands_for_its_manifests_in_order(tmp_path):
    for name in ("b.yml", "a.yaml", "notes.txt"):
        (tmp_path / name).write_text(f"metadata: {{name: {name}}}")
    assert [document.name for document in read_manifests([str(tmp_path)])] == ["a.yaml", "b.yml"]
