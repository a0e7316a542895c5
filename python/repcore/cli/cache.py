"""The commands that show and clear the cache."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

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
    kind: Annotated[
        Literal["audits", "counts", "revisions", "onnx"] | None,
        Parameter(help="Only items of this kind."),
    ] = None,
    *,
    matching: Annotated[
        str | None, Parameter(help="Only items whose description holds this text.")
    ] = None,
    older_than: Annotated[
        float | None, Parameter(help="Only items that were last used this many days ago.")
    ] = None,
) -> None:
    """Remove all that is cached, or some of it. Downloaded models are Hugging Face's, and stay."""
    from repcore.workflows import caching

    removed = caching.clear_cache(kind, matching=matching, older_than=older_than)
    print(f"Removed {caching.amount(removed)}.")
