import gzip
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

COMMAND = [sys.executable, "-m", "repcore", "count"]


def test_counting_and_merging(cli, corpus):
    for name, text in {"a": "We left Chad.", "b": "We left CHAD for Mali."}.items():
        path = corpus.write(f"{name}.txt", text)
        assert cli("count", path, "--words", "--ignore-case", "-o", name).status == 0
    merged = cli("count", "a", "b", "--words", "--ignore-case")
    assert "3 mentions of 2 of 193 names, in 2 documents" in merged.out
    assert pq.read_table("counts/counts.parquet").num_rows == 193
    assert pq.read_table("counts/sentences.parquet").num_rows == 3
    assert pq.read_table("counts/words.parquet").to_pylist()[0] == {"word": "chad", "count": 2}


def test_a_failure_leaves_no_partial_count(cli, corpus):
    whole = gzip.compress(b"We left Chad.\n" * 100_000)
    outcome = cli("count", corpus.write("cut.gz", whole[:-100]))
    assert (outcome.status, outcome.out) == (2, "")
    assert "cut.gz" in outcome.err
    assert outcome.err.count("\n") == 1
    assert not (corpus.folder / "counts").exists()


def test_counts_saved_in_the_corpus_do_not_hide_it(cli, corpus):
    corpus.write("texts/a.txt", "Chad")
    corpus.count("texts", "countries").save("texts")
    corpus.write("texts/b.txt", "Chad")
    assert "2 mentions" in cli("count", "texts").out


def test_standard_input_and_light_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "-", "-o", tmp_path]
    text = gzip.compress(b'{"text": "We left Chad."}')
    done = subprocess.run(command, input=text, capture_output=True, check=True)
    assert b"1 mention of 1 of" in done.stdout
    for heavy in [
        b"torch",
        b"pandas.core",
        b"transformers",
        b"jinja2",
        b"statsmodels",
        b"scipy",
        b"msgspec",
    ]:
        assert heavy not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_while_a_pipe_is_silent(tmp_path):
    def hear_signals():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    command = [*COMMAND, "-", "-o", tmp_path / "out"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, preexec_fn=hear_signals) as process:
        # This returns only once the command is counting.
        process.stdin.write(b"We left Chad.\n" * 1_000_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()
    assert not (tmp_path / "out").exists()
