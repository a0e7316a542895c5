"""Corpora of any size for the benchmarks, made by repeating Wikipedia text."""

import bz2
import json
import string
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ENGLISH_DUMPS = ["enwiki-latest-pages-articles1.*", "enwiki-dbpedia-*", "enwiki-table-markup*"]


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


def built(path, write):
    if not path.exists():
        write(unfinished := path.with_name(f"unfinished-{path.name}"))
        unfinished.rename(path)
    # Whichever tool ran first would otherwise pay for the disk.
    for file in filter(Path.is_file, files_of(path)):
        with file.open("rb") as content:
            while content.read(1 << 20):
                pass
    return path


class Corpora:
    """Built from the shared data when first asked for."""

    def __init__(self, data, scratch):
        self.source = data / "wikipedia"
        self.folder = scratch / "corpora"
        self.folder.mkdir(exist_ok=True)
        self.names30k = self.source / "names30k.txt"
        names = self.names30k.read_text("utf-8").splitlines()[:193]
        self.names193 = built(self.folder / "193.txt", lambda p: p.write_text("\n".join(names)))

    def json_lines(self):
        files = sorted((self.source / "prose").iterdir())
        return b"".join(pa.input_stream(file).read() for file in files)

    def prose(self):
        records = map(json.loads, self.json_lines().splitlines())
        return "".join(record["text"] + "\n" for record in records).encode()

    @staticmethod
    def copies(content, number):
        """Each with its own commonest words, since repeated sentences are cheaper to sample."""
        yield content
        for letter in string.ascii_letters[: number - 1]:
            yield content.replace(b" the ", f" t{letter}x ".encode()).replace(
                b" in ", f" {letter.lower()}q ".encode()
            )

    def text(self, copies):
        def write(path):
            with path.open("wb") as file:
                file.writelines(self.copies(self.prose(), copies))

        return built(self.folder / f"prose-{copies}.txt", write)

    def text_files(self, copies):
        def write(folder):
            folder.mkdir(exist_ok=True)
            for number, copy in enumerate(self.copies(self.prose(), copies)):
                (folder / f"{number:02}.txt").write_bytes(copy)

        return built(self.folder / f"prose-{copies}", write)

    def records(self, ending, copies=16):
        def write(path):
            if ending == "parquet":
                from pyarrow.json import ReadOptions, read_json

                table = read_json(self.records("jsonl"), ReadOptions(block_size=16 << 20))
                pq.write_table(table, path, row_group_size=10_000)
                return
            with pa.output_stream(path) as file:
                file.writelines(self.copies(self.json_lines(), copies))

        return built(self.folder / f"records.{ending}", write)

    def dump(self, megabytes):
        """A multistream dump of real pages, repeated, and its size when decompressed."""
        dumps = [next((self.source / "dumps").glob(pattern)) for pattern in ENGLISH_DUMPS]
        texts = [bz2.decompress(dump.read_bytes()) for dump in dumps]
        head = texts[0][: texts[0].index(b"<page>")]
        pages = b"".join(
            text[text.index(b"<page>") : text.rindex(b"</mediawiki>")] for text in texts
        )
        copies = -(-megabytes * 10**6 // len(pages))

        def write(path):
            with path.open("wb") as file:
                file.write(bz2.compress(head + b"\n"))
                file.writelines([bz2.compress(pages)] * copies)
                file.write(bz2.compress(b"</mediawiki>\n"))

        return built(self.folder / f"dump-{megabytes}.xml.bz2", write), copies * len(pages)
