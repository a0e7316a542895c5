"""Argument parsing only. A command imports its workflow when it runs, so that help is instant."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

import repcore
from repcore.cli import audit, cache, count, inference, process, repair, vectors
from repcore.errors import RepcoreError
from repcore.progress import printable

FAILED = 2
INTERRUPTED = 130

app = App(
    name="repcore",
    help=repcore.__doc__,
    version=lambda: str(repcore.__version__),
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(audit.audit)
app.command(audit.report)
app.command(cache.app)
app.command(count.count)
app.command(inference.embed)
app.command(inference.predict)
app.command(inference.rank)
app.command(repair.repair)
app.command(vectors.bias)
app.command(vectors.debias)
app.command(vectors.compare)
app.command(vectors.neighbors)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        return app(arguments, print_error=False, exit_on_error=False) or 0
    except BrokenPipeError:
        # The reader has all it wants. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (RepcoreError, CycloptsError, OSError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory")
    except process.Terminated as signalled:
        return 128 + signalled.args[0]
    except KeyboardInterrupt:
        return INTERRUPTED


def main() -> None:
    if sys.stderr is None:
        # Messages would otherwise be printed among the results.
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    if sys.stdout is None:
        sys.exit(_fail("standard output is closed; to discard the output, use >/dev/null"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, a pipe or a file gets a legacy encoding that lacks most names' letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    is_light = sys.argv[1:2] in (["count"], ["cache"]) or vectors.reads_a_file(sys.argv[1:])
    process.start(is_light=is_light)
    logging.getLogger("repcore").addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    process.run_and_exit(lambda: run(sys.argv[1:]))


def _fail(message: str) -> int:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return FAILED
