"""Progress and notices, kept out of standard output, which is for results."""

import logging
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from shutil import get_terminal_size
from typing import Any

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
    line = _line()
    started = shown = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, shown
        done += amount
        now = time.monotonic()
        is_due = now - shown >= line.pause and done != total
        if is_due and _logger.isEnabledFor(logging.WARNING):
            shown = now
            line.show(f"{printable(description)}: {_status(done, total, unit, now - started)}")

    try:
        yield advance
    finally:
        if shown > started:
            line.erase()


class _LogLine:
    #: The seconds between two lines. Work that ends sooner shows nothing.
    pause = 20.0

    def show(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def erase(self) -> None:
        pass


class _TerminalLine(_LogLine):
    pause = 0.5

    def show(self, text: str) -> None:
        fitted = text[1 - get_terminal_size().columns :]
        print(f"\r\x1b[K{fitted}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        self.show("")


class _NotebookLine(_LogLine):
    """A notebook paints standard error red, and cannot take a line of it back."""

    pause = 1.0
    _output: Any = None

    def show(self, text: str) -> None:
        self._put({"text/plain": text})

    def erase(self) -> None:
        self._put({"text/plain": "", "text/html": ""})

    def _put(self, content: dict[str, str]) -> None:
        if self._output is None:
            display = sys.modules["IPython.display"].display
            self._output = display(content, raw=True, display_id=True)
        else:
            self._output.update(content, raw=True)


def _line() -> _LogLine:
    if type(sys.stderr).__module__ == "ipykernel.iostream" and "IPython.display" in sys.modules:
        return _NotebookLine()
    return _TerminalLine() if sys.stderr is not None and sys.stderr.isatty() else _LogLine()


def _status(done: float, total: float | None, unit: str, seconds: float) -> str:
    scale, unit = (1e6, "MB") if unit == "bytes" else (1, unit)
    speed = done / scale / seconds
    rate = f"{speed:,.1f} {unit}/s" if speed >= 1 else f"{60 * speed:.1f} {unit}/min"
    if not total or not done:
        return f"{done / scale:,.0f} {unit}, {rate}"
    left = timedelta(seconds=round(max(total - done, 0) * seconds / done))
    return f"{done / scale:,.0f} of {total / scale:,.0f} {unit}, {rate}, {left} left"
