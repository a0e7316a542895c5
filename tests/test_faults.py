"""For every command, the usual mistakes give one line and status 2, before any long work."""

import errno
import os
import shutil
import socket
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from hub_address import use_hub

from repcore.cli import app

# An underscore stands for a space inside an argument.
COMMANDS = {
    "audit": "audit MODEL --corpus corpus.txt -o OUTPUT",
    "count": "count corpus.txt -o OUTPUT",
    "report": "report saved -o OUTPUT",
    "embed": "embed MODEL rows.csv -o OUTPUT.csv",
    "predict": "predict MODEL rows.csv -o OUTPUT.csv",
    "rank": "rank MODEL In_{}. --entities names.csv -o OUTPUT.csv",
    "repair": "repair MODEL --corpus corpus.txt --entities names.csv -o OUTPUT",
    "bias": "bias MODEL --groups pairs.csv -o OUTPUT",
    "debias": "debias MODEL --groups pairs.csv -o OUTPUT.txt",
    "compare": "compare MODEL --groups pairs.csv -o OUTPUT",
    "neighbors": "neighbors MODEL Peru -o OUTPUT.csv",
}
WITH_MODEL = [name for name, line in COMMANDS.items() if "MODEL" in line]
WITH_DEVICE = ["audit", "embed", "predict", "rank", "repair"]
LONG_WORK = [
    "repcore.corpus.reading.CorpusCounter.count",
    "repcore.engine.runner.Runner.__init__",
    "repcore.stereotypes.suite.ScoreSuite.__init__",
    "repcore._core.parse_vectors",
    "repcore.auditing.result.Audit.join",
]
FILES = {
    "corpus.txt": "We left Peru.\n",
    "texts/a.txt": "We left Chad.\n",
    "rows.csv": "text,start,end\nWe left Peru.,8,12\n",
    "names.csv": "name\nPeru\nChad\n",
    "pairs.csv": "he,she\n",
    "vectors.txt": "Peru 1 0\nChad 0 1\n",
    "saved/summary.json": '{"format": "repcore audit", "format_version": 1, "written": {}}',
}
NOBODY = 65534


@pytest.fixture
def refused(cli, tiny_model, monkeypatch, capsys):
    """Runs a command that must fail in good time and change no file, and returns its message."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(line, model="model", output="out"):
        words = line.replace("MODEL", model).replace("OUTPUT", output).split()
        before, outcome = contents(), cli(*(word.replace("_", " ") for word in words))
        assert (outcome.status, outcome.out) == (2, "")
        assert outcome.err.startswith("error: ")
        assert outcome.err.count("\n") == 1
        assert contents() == before
        return outcome.err

    # Unlike pytest's own folder, this one can be opened to another user.
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        Path(folder).chmod(0o755)
        patch.chdir(folder)
        for name, text in FILES.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        shutil.copytree(tiny_model("bert"), "model")
        capsys.readouterr()
        for step in LONG_WORK:
            patch.setattr(step, lambda *_, step=step, **__: pytest.fail(f"{step} was reached"))
        yield run


def test_no_command_is_left_out():
    assert {name for name in app if not name.startswith("-")} == {*COMMANDS, "cache"}


class EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("command", WITH_MODEL)
def test_an_unknown_model(refused, command, monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        use_hub(monkeypatch, server.server_port, tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            message = refused(COMMANDS[command], "org/absent")
        finally:
            server.shutdown()
    assert message == "error: org/absent: no such folder, and no such model on Hugging Face\n"


@pytest.mark.parametrize("command", WITH_MODEL)
def test_no_network(refused, command, monkeypatch, tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        use_hub(monkeypatch, not_listening.getsockname()[1], tmp_path)
        message = refused(COMMANDS[command], "org/model")
    assert "org/model: no such folder, and Hugging Face did not supply the model" in message
    assert "refused" in message


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("backend", ["torch", "onnx"])
@pytest.mark.parametrize("command", WITH_DEVICE)
def test_no_gpu(refused, command, backend):
    # Nor may weights be fetched or read first.
    Path("model/model.safetensors").write_bytes(b"")
    message = refused(f"{COMMANDS[command]} --device cuda --backend {backend}")
    without_onnx = "only torch" if command == "repair" else "cannot use cuda"
    assert ("there is no device cuda" if backend == "torch" else without_onnx) in message


@contextmanager
def without_privilege():
    is_root = os.geteuid() == 0
    if is_root:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)


@pytest.mark.skipif(os.name == "nt", reason="a folder's mode means nothing")
@pytest.mark.parametrize("command", COMMANDS)
def test_an_unwritable_folder(refused, command):
    # This also imports what the command needs, which another user may be unable to read.
    assert "corpus.txt is a file" in refused(COMMANDS[command], output="corpus.txt/out")
    Path("locked").mkdir(0o555)
    Path("model/model.safetensors").chmod(0o644)
    with without_privilege():
        message = refused(COMMANDS[command], output="locked/out")
    assert message.startswith("error: locked/out")
    assert f"cannot write there: {os.strerror(errno.EACCES)}" in message


@pytest.mark.parametrize(
    "line",
    [
        "audit model --corpus corpus.txt -o corpus.txt",
        "audit model --corpus texts -o texts",
        "audit model -o model",
        "count corpus.txt -o corpus.txt",
        "count texts -o texts/../texts",
        "report saved -o saved",
        "embed model rows.csv -o rows.csv",
        "predict model rows.csv -o ./rows.csv",
        "rank model In_{}. --entities names.csv -o names.csv",
        "repair model --corpus corpus.txt -o model",
        "repair model --corpus texts -o texts",
        "bias vectors.txt -o vectors.txt",
        "bias model -o model",
        "debias vectors.txt -o vectors.txt",
        "debias model -o model/tokenizer.json --format text",
        "debias vectors.txt -o new.txt --axis pairs.csv --save-transform pairs.csv",
        "compare vectors.txt -o vectors.txt",
        "neighbors vectors.txt Peru -o vectors.txt",
    ],
)
def test_an_output_that_is_an_input(refused, line):
    assert "the output would replace its own input" in refused(line)
