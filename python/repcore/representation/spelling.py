"""A name's tokens as a reader would write them, without the marks of any vocabulary."""

import codecs
import re
from collections.abc import Sequence

_BETWEEN = " · "
_MARKS = re.compile(r"^##(?=.)|</w>$|▁")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
# A byte-level vocabulary writes these bytes as themselves, and the others as U+0100 and on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(0x100) if byte not in _VISIBLE]
_BYTES = {chr(b): b for b in _VISIBLE} | {chr(0x100 + at): b for at, b in enumerate(_HIDDEN)}


def spelled_out(name: str, pieces: Sequence[str]) -> str:
    """A piece that ends inside a character is shown as `…`, and the last has the character."""
    runs = [bytes(_BYTES.get(letter, 0) for letter in piece) for piece in pieces]
    if b"".join(runs).decode(errors="replace").strip().casefold() != name.casefold():
        runs = [
            bytes.fromhex(byte[1]) if (byte := _BYTE.fullmatch(p)) else _MARKS.sub("", p).encode()
            for p in pieces
        ]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return _BETWEEN.join(
        decoder.decode(run).strip() or ("…" if run.strip() else "␣") for run in runs
    )
