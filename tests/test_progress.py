import logging
import sys
from types import SimpleNamespace

import pytest

from repcore import progress as module
from repcore.progress import notice, printable, progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


def test_control_characters_are_spelled_out(caplog):
    assert printable("Côte\u00a0d’Ivoire") == "Côte\u00a0d’Ivoire"
    notice("100%s \x1b[2J\n")
    assert caplog.messages == ["100%s \\x1b[2J\\n"]


def test_a_log_gets_the_amount_the_rate_and_the_time_left(clock, capsys):
    with progress("counting", total=400e6, unit="bytes") as advance:
        advance(50e6)
        assert capsys.readouterr() == ("", "")
        clock.now = 25
        advance(50e6)
    assert capsys.readouterr() == ("", "counting: 100 of 400 MB, 4.0 MB/s, 0:01:15 left\n")


def test_a_terminal_is_left_clean(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("embedding") as advance:
        clock.now = 2
        advance(10)
    assert capsys.readouterr().err == "\r\x1b[Kembedding: 10 rows, 5.0 rows/s\r\x1b[K"


def test_the_logger_silences_progress(clock, capsys, caplog):
    with caplog.at_level(logging.ERROR, "repcore"), progress("counting") as advance:
        clock.now = 100
        advance(1)
    assert capsys.readouterr().err == ""


def test_a_notebook_gets_one_line_that_is_then_emptied(clock, monkeypatch):
    seen = []

    def display(content, **_):
        seen.append(("new", content["text/plain"]))
        return SimpleNamespace(update=lambda content, raw: seen.append(content["text/plain"]))

    monkeypatch.setattr(
        sys, "stderr", type("OutStream", (), {"__module__": "ipykernel.iostream"})()
    )
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    with progress("embedding") as advance:
        for clock.now in (2, 4):
            advance(10)
    assert seen == [("new", "embedding: 10 rows, 5.0 rows/s"), "embedding: 20 rows, 5.0 rows/s", ""]
