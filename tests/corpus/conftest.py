from xml.sax.saxutils import escape

import pytest

import repcore

NAMES = [
    "Chad",
    "Cuba",
    "Ghana",
    "Laos",
    "Mali",
    "Nauru",
    "Niger",
    "Nigeria",
    "Peru",
    "Spain",
    "Togo",
]


class Corpus:
    """Writes small corpora, and counts them with a fixed list of names."""

    names = NAMES

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    @staticmethod
    def count(source, names=NAMES, **settings):
        return repcore.count(source, names, **settings)

    @staticmethod
    def found(result):
        return {row["entity"]: row["count"] for row in result.counts.to_pylist() if row["count"]}

    @staticmethod
    def tables(result):
        """All that must not depend on how the corpus was stored or read."""
        tables = [result.counts, result.sentences, result.ordinary, result.words]
        totals = [result.description["documents"], result.description["bytes"]]
        return [None if table is None else table.to_pylist() for table in tables] + totals

    @staticmethod
    def documents(number):
        return [
            f"{NAMES[n % 11]} sold {n} goats to São Tomé. It rained on day {n % 50} there. "
            f"Few in {NAMES[n % 7]} heard of sale {n % 300} then."
            for n in range(number)
        ]

    @staticmethod
    def page(text, title="Page", ns=0, extra=""):
        namespace = "" if ns is None else f"<ns>{ns}</ns>"
        return (
            f"<page><title>{title}</title>{namespace}<id>{len(text)}</id>{extra}<revision><id>9</id>"
            f'<text xml:space="preserve">{escape(text)}</text></revision></page>\n'
        )

    @staticmethod
    def dump(*pages):
        names = {0: "", 1: "Diskussion", 6: "Datei", 14: "Kategorie"}
        listed = "".join(
            f'<namespace key="{key}">{name}</namespace>' if name else f'<namespace key="{key}" />'
            for key, name in names.items()
        )
        head = f"<mediawiki><siteinfo><namespaces>{listed}</namespaces></siteinfo>"
        return f"{head}\n{''.join(pages)}</mediawiki>\n"


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)
