"""What holds for the package's names and docstrings as a whole."""

import ast
import runpy
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest

import repcore
from repcore import options

ROOT = Path(__file__).parent.parent
SOURCES = sorted(Path(repcore.__file__).parent.rglob("*.py"))


@pytest.fixture(scope="module")
def reference():
    if not (script := ROOT / ".ci/api_reference.py").exists():
        pytest.skip("an sdist has no .ci folder")
    return runpy.run_path(script)


def test_the_reference_is_made_from_todays_docstrings(reference):
    page = reference["page"]()
    assert page == reference["PAGE"].read_text("utf-8"), "run python .ci/api_reference.py"
    assert "Any" not in " ".join(
        line.split(" | ")[1] for line in page.splitlines() if line[:3] == "| `"
    )


def test_the_reference_refuses_a_parameter_that_is_not_described(reference):
    def careless(top: int) -> None:
        """It says nothing of its parameter."""

    with pytest.raises(ValueError, match="does not describe top"):
        list(reference["described"]("careless", careless))


def test_type_checkers_see_the_names_that_are_exported():
    tree = ast.parse(Path(repcore.__file__).read_text("utf-8"))
    seen = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None}
    assert seen | {"InputError", "RepcoreError"} == set(repcore.__all__)


def test_no_two_classes_have_one_name():
    nodes = (node for file in SOURCES for node in ast.walk(ast.parse(file.read_bytes())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("kind", ["Run", "Corpus"])
def test_the_keywords_are_the_fields_of_the_options(kind):
    record, keywords = (getattr(options, kind + end) for end in ("Options", "Keywords"))
    assert {field.name: field.type for field in fields(record)} == keywords.__annotations__


def test_every_run_option_enters_the_cache_key_unless_it_is_marked():
    usual = options.RunOptions(device="cuda:0")._key()
    assert usual.keys() == {field.name for field in fields(options.RunOptions)}
    assert options.RunOptions(device="cuda:1", threads=3, allow_pickle=True)._key() == usual
    for other in ({"device": "cpu"}, {"backend": "onnx"}, {"precision": "fp32"}):
        assert options.RunOptions(**{"device": "cuda"} | other)._key() != usual
