import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from repcore import InputError
from repcore.storage.rows import Rows


def rows(cells, semicolons=False, **others):
    table = pa.table({"x": cells, **others})
    return Rows(table, "t.csv", range(2, len(cells) + 2), "line", semicolons)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2.5 ", "-3e2", "+.5", "−4"], [1, 2.5, -300, 0.5, -4]),
        (["1,5", "1.234", "1.234.567,25"], [1.5, 1234, 1234567.25]),
        (["1.5", "1,234", "12,34,567"], [1.5, 1234, 1234567]),
        (["1 234,5", "2\u202f000", "3'000"], [1234.5, 2000, 3000]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "5"], [1.234, 5]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12,5 %", "3%"], [12.5, 3]),
        (["1", None, "NA", "n/a", "#N/A", "..", "–", " "], [1] + [None] * 7),
        ([1.0, float("nan")], [1, None]),
    ],
)
def test_numbers_as_people_type_them(cells, expected):
    assert rows(cells).typed("x").to_pylist() == expected


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_convention_with_two_decimals(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert rows(cells, semicolons=True).numbers("x").to_pylist() == [c / 100 for c in cents]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (rows(["5", "1,234"]), "line 3: '1,234' in 'x' may have decimals or thousands"),
        (rows(["5", "1.234"], semicolons=True), "line 3: '1.234' in 'x' may have decimals"),
        (rows(["1.234"], y=["0,5"]), "line 2: '1.234' in 'x' may have decimals"),
        (rows(["1.5", "2.5", "3,5"]), "line 4: '3,5' in 'x' has another decimal mark"),
        (rows(["1", "2", "about 3"]), "line 4: 'about 3' in 'x' is not a number"),
        (rows(["1", "#DIV/0!"]), "line 3: '#DIV/0!' in 'x' is not a number"),
        (rows(["$1", "€2"]), "line 3: '€2' in 'x' is not in"),
        (rows(["10%", "0.2"]), "line 3: '0.2' in 'x' is not in %"),
        (rows(["1", "1e999"]), "line 3: '1e999' in 'x' is not a finite number"),
    ],
)
def test_doubtful_numbers_get_a_message(table, message):
    with pytest.raises(InputError, match=message):
        table.typed("x")


@pytest.mark.parametrize(("other", "expected"), [("0,5", 1234), ("0.5", 1.234)])
def test_another_column_settles_the_decimal_mark(other, expected):
    assert rows(["1.234"], semicolons=True, y=[other]).numbers("x").to_pylist() == [expected]


@pytest.mark.parametrize("cells", [["NA", "PE"], ["NA", "NA"], ["007", "120"], ["a", "b", "3"]])
def test_text_stays_text(cells):
    assert rows(cells).typed("x").to_pylist() == cells


def test_amounts_in_words_are_pointed_out(caplog):
    assert rows(["1.2 bn", "300 m"]).typed("x").type == pa.string()
    assert "'x' is read as text, as in '1.2 bn'" in caplog.text


def test_integers_and_empty_cells():
    assert rows(["3", "4.0", None]).integers("x").to_pylist() == [3, 4, None]
    with pytest.raises(InputError, match=r"line 2: '1\.5' in 'x' is not a whole number"):
        rows([1.5]).integers("x")
    with pytest.raises(InputError, match="line 3: 'x' is empty"):
        rows(["1", None]).integers("x", allow_empty=False)
    with pytest.raises(InputError, match="line 3: 'x' is empty"):
        rows(["a", " "]).texts("x")
