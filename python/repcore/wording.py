"""Numbers and lists as they are written in a sentence."""

from collections.abc import Mapping, Sequence

MISSING = "–"
_SMALLEST_P = 0.001


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def percent(share: float) -> str:
    """Whole percents, with a decimal where rounding would suggest none or all."""
    return f"{share:.1%}" if 0 < share < 0.03 or 0.99 < share < 1 else f"{share:.0%}"


def p_value(p: float) -> str:
    return f"p < {_SMALLEST_P}" if p < _SMALLEST_P else f"p = {p:.{3 if p < 0.1 else 2}f}"


def signed(value: float, form: str) -> str:
    """With a true minus. A `form` that starts with + shows the plus too."""
    sign = "+" * form.startswith("+")
    return format(value, f"{sign}z{form.removeprefix(sign)}").replace("-", "−")


def listed(items: Sequence[str], most: int = 5) -> str:
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def span(row: Mapping[str, float | None], spec: str) -> str:
    """A row's confidence interval, from its `low` and `high`."""
    if row["low"] is None or row["high"] is None:
        return MISSING
    return f"{signed(row['low'], spec)}\xa0to\xa0{signed(row['high'], spec)}"


def with_span(row: Mapping[str, float | None], key: str, spec: str) -> str:
    value = MISSING if (number := row[key]) is None else signed(number, spec)
    return value if row["low"] is None else f"{value} ({span(row, spec)})"


def in_points(change: str) -> str:
    """A difference of shares, with its interval. As “%” it would read as a share of one side."""
    return change.replace("%", "\xa0points", 1).replace("%", "")


def amount(value: float) -> str:
    """A quantity of any size, in a few characters."""
    for size, unit in ((1e9, "bn"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:,.1f} {unit}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
