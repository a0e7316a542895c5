"""Progress and notices. Both go to standard error, which leaves standard output to results."""

import logging
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

# Work that ends sooner shows nothing. A log gets a line at the slower pace; a terminal redraws one.
_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 20.0
_ERASE_LINE = "\r\x1b[K"

_logger = logging.getLogger("repcore")


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that a terminal cannot obey them."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


def notice(message: str) -> None:
    """Tell the user about something that was skipped or assumed, through the `repcore` logger."""
    _logger.warning("%s", printable(message))


@contextmanager
def progress(
    description: str, total: float | None = None, unit: str = "rows"
) -> Iterator[Callable[[float], None]]:
    """Show the amount done, the rate and the time left. Yields a function that adds to the amount.

    Setting the `repcore` logger's level above WARNING hides it.
    """
    terminal = sys.stderr is not None and sys.stderr.isatty()
    pause = _TERMINAL_SECONDS if terminal else _LOG_SECONDS
    started = shown = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, shown
        done += amount
        now = time.monotonic()
        if now - shown >= pause and _logger.isEnabledFor(logging.WARNING):
            shown = now
            line = f"{printable(description)}: {_status(done, total, unit, now - started)}"
            _show(_ERASE_LINE + _fit_terminal(line) if terminal else line + "\n")

    try:
        yield advance
    finally:
        if terminal and shown > started:
            _show(_ERASE_LINE)


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def _fit_terminal(line: str) -> str:
    from shutil import get_terminal_size

    return line[1 - get_terminal_size().columns :]


def _status(done: float, total: float | None, unit: str, seconds: float) -> str:
    scale, unit = (1e6, "MB") if unit == "bytes" else (1, unit)
    speed = done / scale / seconds
    rate = f"{speed:,.1f} {unit}/s" if speed >= 1 else f"{60 * speed:.1f} {unit}/min"
    if not total or not done:
        return f"{done / scale:,.0f} {unit}, {rate}"
    left = timedelta(seconds=round(max(total - done, 0) * seconds / done))
    return f"{done / scale:,.0f} of {total / scale:,.0f} {unit}, {rate}, {left} left"
