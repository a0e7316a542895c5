"""Writes docs/api.md from the docstrings of all that `repcore` exports.

A public function, class or method must have a docstring, and that must describe each parameter.
"""

import ast
import dataclasses
import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from docstring_parser import google

import repcore

PAGE = Path(__file__).parent.parent / "docs/api.md"
INTRODUCTION = """# Python reference

This page lists all that `repcore` exports. `python .ci/api_reference.py` makes it from the
docstrings. The other pages show how the parts are used."""
# Other modules of the package use these, and users need not.
INTERNAL = {"Checkpoint": ("home", "spans", "check")}


def page() -> str:
    # Functions first, since a job starts with one.
    names = sorted(repcore.__all__, key=lambda name: (not name.islower(), name))
    # `audit` and `Audit` would share an anchor.
    titles = {name: name if name.islower() else f"class {name}" for name in names}
    links = (f"[{name}](#{title.lower().replace(' ', '-')})" for name, title in titles.items())
    parts = [INTRODUCTION, ", ".join(links)]
    for name in names:
        exported = getattr(repcore, name)
        parts += [f"## {titles[name]}", *described(name, exported)]
        if inspect.isclass(exported):
            parts += members(exported)
    return "\n\n".join(parts) + "\n"


def described(name: str, thing: object) -> Iterator[str]:
    is_class, is_record = inspect.isclass(thing), dataclasses.is_dataclass(thing)
    documented = google.parse(docstring(name, thing))
    # A record's base class describes the fields that it declares.
    bases = (
        [base for base in thing.__mro__[1:] if dataclasses.is_dataclass(base)] if is_record else []
    )
    inherited = [each for base in bases for each in google.parse(inspect.getdoc(base)).params]
    meanings = {
        each.arg_name.lstrip("*"): each.description for each in inherited + documented.params
    }
    parameters = list(fields_of(thing) if is_record else arguments_of(thing))
    if not is_class:
        names = [parameter for parameter, _, _ in parameters if parameter != "self"]
        yield f"`{name}({', '.join(names)})` → `{ast.unparse(definition(thing).returns)}`"
    yield from filter(None, (documented.short_description, documented.long_description))
    rows = []
    for parameter, kind, default in parameters:
        if parameter != "*" and parameter[0] != "_":
            if not (meaning := meanings.get(parameter.lstrip("*"))):
                raise ValueError(f"the docstring of {name} does not describe {parameter}")
            cells = [f"`{parameter}`", f"`{kind}`", default and f"`{default}`", meaning]
            rows.append(" | ".join(" ".join(c.replace("|", "\\|").split()) for c in cells))
    if rows:
        header = [f"{'field' if is_record else 'parameter'} | type | default | meaning"]
        yield "\n".join(f"| {row} |" for row in [*header, " | ".join(["---"] * 4), *rows])


def members(owner: type) -> Iterator[str]:
    own = [base for base in owner.__mro__[::-1] if base.__module__.startswith("repcore")]
    found = {name: each for base in own for name, each in vars(base).items() if name[0] != "_"}
    for name in INTERNAL.get(owner.__name__, ()):
        found.pop(name, None)
    properties = [
        f"- `{name}`: {' '.join(docstring(f'{owner.__name__}.{name}', each).split())}"
        for name, each in found.items()
        if isinstance(each, property | cached_property)
    ]
    yield from ["\n".join(properties)] if properties else ()
    for name in found:
        if inspect.isfunction(method := getattr(owner, name)) or inspect.ismethod(method):
            yield f"### {owner.__name__}.{name}"
            yield from described(f"{owner.__name__}.{name}", method)


def docstring(name: str, thing: object) -> str:
    # A dataclass without one is given its signature.
    if not (text := inspect.getdoc(thing)) or text.startswith(f"{name}("):
        raise ValueError(f"{name} has no docstring")
    return text


def definition(thing: object) -> ast.FunctionDef | ast.ClassDef:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def written(node: ast.expr | None) -> str:
    """As in the source, where an alias keeps its name."""
    return "" if node is None else ast.unparse(node)


def arguments_of(thing: object) -> Iterator[tuple[str, str, str]]:
    """Each name, type and default. A lone `*` comes before those that must be named."""
    function = thing.__init__ if inspect.isclass(thing) else thing
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return
    given = definition(function).args
    placed = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(placed) - len(given.defaults)) + given.defaults
    every = [*zip(placed, defaults, strict=True)]
    every += [(ast.arg("*"), None)] * bool(given.kwonlyargs)
    every += zip(given.kwonlyargs, given.kw_defaults, strict=True)
    if given.kwarg:
        every.append((ast.arg(f"**{given.kwarg.arg}", given.kwarg.annotation), None))
    for argument, default in every:
        if argument.arg not in ("self", "cls"):
            yield argument.arg, written(argument.annotation).strip("'"), written(default)


def fields_of(record: type) -> Iterator[tuple[str, str, str]]:
    for field in dataclasses.fields(record):
        owner = next(c for c in record.__mro__ if field.name in inspect.get_annotations(c))
        declared = (each for each in definition(owner).body if isinstance(each, ast.AnnAssign))
        kind = next(each.annotation for each in declared if each.target.id == field.name)
        default = "" if field.default is dataclasses.MISSING else repr(field.default)
        yield field.name, written(kind).strip("'"), default


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
