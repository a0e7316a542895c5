import openpyxl
import polars as pl
import pytest

from repcore import InputError
from repcore.lexicon.entities import load_entities

CLEAN = """name,code,region,gdp,frequency,aliases,exclude
Namibia,NA,Africa,12541.9,0,,
Guinea,GN,Africa,,1200,Guinée|Guinea-Conakry,New Guinea
Peru,PE,Americas,228346,,,
"""
AS_SAVED = (
    "\ufeffCountries, 2019;;;;;;\r\n;;;;;;\r\nName;Code;Region;GDP;Frequency;Aliases;Exclude\r\n"
    "Namibia ;NA;Africa;12.541,9;0;;\r\n;;;;;;\r\n"
    "Guinea;GN;africa;;1.200;Guine\u0301e | Guinea-Conakry|;New\u00a0Guinea\r\n"
    "Peru;PE;Americas;228.346;;;\r\n"
)
SHEET = [
    ["Countries, 2019"],
    [],
    ["NAME", "Code", "Region", "GDP", "Frequency", "Aliases", "Exclude"],
    ["Namibia", "NA", "Africa", 12541.9, 0],
    [],
    ["Guinea", "GN", "Africa", "n/a", 1200, "Guinée|Guinea-Conakry", "New Guinea"],
    ["Peru", "PE", "Americas", 228346],
]


@pytest.fixture
def load(tmp_path):
    def from_text(text, name="set.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return load_entities(tmp_path / name)

    return from_text


def assert_is_the_clean_set(entities):
    assert entities.table.to_pydict() == {
        "name": ["Namibia", "Guinea", "Peru"],
        "code": ["NA", "GN", "PE"],
        "region": ["Africa", "Africa", "Americas"],
        "gdp": [12541.9, None, 228346],
    }
    assert entities.aliases == [[], ["Guinée", "Guinea-Conakry"], []]
    assert entities.exclude == [[], ["New Guinea"], []]
    assert (entities.covariates, entities.groups) == (["gdp"], ["region"])
    assert entities.frequency.to_pylist() == [0, 1200, None]
    assert not entities.frequency_is_reference


@pytest.mark.parametrize("text", [CLEAN, AS_SAVED], ids=["clean", "as saved"])
def test_a_table(load, text):
    entities = load(text)
    assert_is_the_clean_set(entities)
    assert entities.frequency_source == "the frequency column of set.csv"
    assert load_entities(entities) is entities


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in SHEET:
        book.active.append(row)
    book.save(tmp_path / "set.xlsx")
    entities = load_entities(tmp_path / "set.xlsx")
    assert_is_the_clean_set(entities)
    assert entities.display("gdp") == "GDP"


def test_a_data_frame_with_lists_and_a_repeated_row():
    frame = pl.read_csv(CLEAN.encode()).with_columns(pl.col("aliases").str.split("|"))
    assert_is_the_clean_set(load_entities(pl.concat([frame, frame.head(1)])))


def test_a_list(load, caplog):
    names = ["Korea, South", "NA", "<script>", "=1+1", "[red]", "1984"]
    entities = load("\n".join([*names, "", "NA"]), "names.txt")
    assert entities.names == load_entities(names).names == names
    assert (entities.frequency, entities.covariates, entities.builtin) == (None, [], None)
    assert "repeated names count once: 1, such as 'NA' (line 8)" in caplog.text


def test_the_index_that_pandas_saves_is_no_covariate(load):
    assert load(",name,gdp\n0,Peru,1\n1,Chad,2\n").covariates == ["gdp"]


def test_row_labels_are_kept_but_are_no_covariates(load):
    entities = load("ID,name,M49 code,paid,index\n1,Chad,148,3,0.4\n2,Peru,604,5,0.8\n")
    assert entities.covariates == ["paid", "index"]
    assert entities.table["m49 code"].to_pylist() == [148, 604]


def test_ambiguous_names(load):
    entities = load("name,ambiguous\nJava,also an island\nGo,TRUE\nOCaml,FALSE\nPerl,\n")
    assert entities.ambiguous == {"Java": "also an island", "Go": "marked as ambiguous"}


def test_spellings_that_add_nothing_are_dropped(load):
    entities = load("name,aliases,exclude\nSudan,Sudan|SD|SD,South Sudan\nSouth Sudan,,\n")
    assert (entities.aliases, entities.exclude) == ([["SD"], []], [[], []])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,gdp\nA,1\nB,2\nC,3 bn\n", "line 4: '3 bn' in 'gdp' is not a number"),
        ("name,gdp\nA,1\n,2\n", "line 3: 'name' is empty"),
        ("name,gdp\nA,1\nB,2\nA,3\n", "line 4: 'A' is in line 2 too"),
        ("name,gdp\nA,1\nTotal,1\n", "line 3: 'Total' looks like a footer"),
        ("name,gdp,GDP\nA,1,2\n", "two columns are called 'gdp'"),
        ("name,frequency\nA,-1\n", "line 2: 'frequency' is negative"),
        ("name,aliases\nA,X\nB,X\n", "line 3: the alias 'X' is also a spelling of 'A'"),
        ("name,exclude\nA,A\n", "line 2: the excluded phrase 'A' is also a spelling"),
        ("name\nA\x1b[0m\n", "line 2: .* control character"),
        ("name\n" + "x" * 501, "line 2: .* over 500 characters"),
    ],
    ids=lambda value: value[:24],
)
def test_faults(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_mistyped_set():
    with pytest.raises(InputError, match="the built-in sets are countries and cities"):
        load_entities("contries")
