"""The formats that a corpus comes in. A new one is a module here, and a line in `FORMATS`."""

from repcore.corpus.formats import arrow, native, parquet
from repcore.corpus.formats.base import CorpusFormat

#: A file has the first format that recognises it. Plain text is always tried last.
FORMATS: tuple[CorpusFormat, ...] = (
    parquet.Parquet(),
    arrow.Arrow(),
    native.MediaWiki(),
    native.CirrusSearch(),
    native.JsonLines(),
    native.WrappedText(),
    native.PlainText(),
)
