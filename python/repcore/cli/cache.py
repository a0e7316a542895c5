"""The commands that show and clear the cache."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

Kind = Literal["audits", "counts", "revisions", "onnx"]
app = App(name="cache", help="Show or clear the cached audits, counts and ONNX graphs.")


@app.default
@app.command(name="list")
def show(
    *, in_full: Annotated[bool, Parameter(name="--all", help="List every item.")] = False
) -> None:
    """Show where the cache is, and what it holds."""
    from repcore.report import terminal
    from repcore.workflows import caching

    terminal.show(*caching.summary(caching.cache_entries(), in_full))


@app.command
def clear(
    kind: Kind | None = None, *, matching: str | None = None, older_than: float | None = None
) -> None:
    """Remove all that is cached, or some of it. Downloaded models are Hugging Face's, and stay.

    Args:
        kind: Only items of this kind.
        matching: Only items whose description holds this text.
        older_than: Only items that were last used this many days ago.
    """
    from repcore.workflows import caching

    removed = caching.clear_cache(kind, matching=matching, older_than=older_than)
    print(f"Removed {caching.amount(removed)}.")
