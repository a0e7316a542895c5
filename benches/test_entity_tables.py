"""Loading a million entities, beside pandas, which reads the same file and checks nothing."""

import pandas as pd
import pytest

from repcore.lexicon.entities import load_entities

ENTITIES = 1_000_000


@pytest.fixture(scope="module")
def names():
    return [f"{('Ana', 'José', 'Li', 'Kwame')[n % 4]} Name{n}" for n in range(ENTITIES)]


@pytest.fixture(scope="module", params=["txt", "csv"])
def path(request, names, scratch):
    lines = names
    if request.param == "csv":
        rows = (f"{name},region {n % 7},{n * 1.25},{n % 1000}" for n, name in enumerate(names))
        lines = ["name,region,size,frequency", *rows]
    path = scratch / f"million-entities.{request.param}"
    path.write_text("\n".join(lines), "utf-8")
    return path


def test_repcore(measure, path, names):
    assert measure(path.name, lambda: load_entities(path).names) == names


def test_pandas(measure, path, names):
    columns = ["name"] if path.suffix == ".txt" else None
    assert measure(path.name, lambda: pd.read_csv(path, names=columns)["name"].tolist()) == names
