"""The errors that repcore raises. Their messages are written for the user, in one line."""


class RepcoreError(Exception):
    """A job could not be done."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a screenful of repcore's own frames."""
        return [f"{type(self).__name__}: {self}"]


class InputError(RepcoreError, ValueError):
    """A file, name or setting is unusable. The message gives the source, place and cause."""


def first_line(error: BaseException) -> str:
    """Libraries explain at length; the first line has the cause."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
