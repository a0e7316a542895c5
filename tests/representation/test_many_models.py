"""Naming many models, caching their results, and joining audits."""

import gc
import hashlib
import json
import os
import shutil
import threading
import weakref
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from hub_address import use_hub
from safetensors.numpy import load_file, save_file
from small_audit import NAMES, save_variant, write_run

import repcore
from repcore import Audit, InputError
from repcore.auditing import tasks as audit_tasks
from repcore.auditing.candidates import candidates, pinned
from repcore.engine import tokens, torch_backend
from repcore.measures import Distinctiveness
from repcore.models import stored
from repcore.options import RunOptions

TEMPLATES = ["I left {}.", "She was born in {} today."]


def audit(models, entities=NAMES, **settings):
    settings = {"templates": TEMPLATES, "precision": "fp32", "threads": 1} | settings
    return repcore.audit(models, None, entities, stereotypes=False, **settings)


def pinned_name(audited):
    return pinned(audited.about["name"], audited.about["revision"])


def labels(models):
    return list(candidates(models, None, RunOptions()))


@pytest.fixture(scope="module")
def bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture(autouse=True)
def measured(monkeypatch, tmp_path):
    """The names of the models that were really run, in a test with a cache of its own."""
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    names, measure = [], audit_tasks.measure_model
    monkeypatch.setattr(
        audit_tasks,
        "measure_model",
        lambda c, *rest: names.append(c.name) or measure(c, *rest),
    )
    return names


def test_a_trainers_folder_is_its_checkpoints_in_order_then_its_final_model(bert):
    run = write_run(bert, Path("run"), (1000, 500))
    assert labels("run") == ["run/checkpoint-500", "run/checkpoint-1000"]
    save_variant(bert, run, 0)
    assert labels(run)[2:] == ["run"]
    assert labels("run/.") == ["run/."]


def test_a_list_as_people_type_it(bert):
    write_run(bert, Path("lists/run"), (1, 2))
    text = '\ufeff# ours\r\nrun\r\n\r\n  org/model@v1  # theirs\r\n"org/model@v1"\r\n'
    Path("lists/models.txt").write_bytes(text.encode())
    assert labels("lists/models.txt") == [
        *("lists/run/checkpoint-1", "lists/run/checkpoint-2", "org/model@v1", "org/model@v1 (2)")
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("models.txt", "# none\n", "names no model"),
        ("models.txt", "a/b\n" * 10_001, "limit of 10,000"),
        ("model.safetensors", "x", "not a file"),
    ],
    ids=["empty", "long", "weights"],
)
def test_a_file_that_is_no_usable_list(name, content, cause):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=cause):
        labels(name)


def test_checkpoints_share_a_tokenizer_and_its_work_and_free_their_weights(bert, monkeypatch):
    run, encoded, alive = write_run(bert, Path("run")), [], weakref.WeakSet()
    encode, load = tokens.SpanTokenizer._encode, torch_backend.load_weights
    monkeypatch.setattr(tokens.SpanTokenizer, "_encode", lambda *a: encoded.append(1) or encode(*a))

    def load_alone(*arguments):
        assert not alive
        alive.add((weights := load(*arguments)).model)
        return weights

    def encodings(models):
        stored._last_tokenizer.clear()
        encoded.clear()
        return audit(models, cache=False), len(encoded)

    monkeypatch.setattr(torch_backend, "load_weights", load_alone)
    gc.disable()
    try:
        (whole, for_three), (last, for_one) = encodings(run), encodings(run / "checkpoint-1500")
    finally:
        gc.enable()
    assert not whole.failures
    assert for_three == for_one > 0
    assert whole.by_model[-1].entities == last.by_model[0].entities
    assert whole.comparison["paths"]["step"].to_pylist() == [500, 1000, 1500]


def test_a_tokenizer_from_elsewhere(bert):
    shutil.copytree(bert, "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(InputError, match="no tokenizer files"):
        audit("bare")
    assert audit("bare", tokenizer=bert).by_model[0].entities == audit(bert).by_model[0].entities


def test_results_are_kept_by_content_not_by_name(bert, measured):
    first = audit([shutil.copytree(bert, "a"), shutil.copytree(bert, "b")])
    again = audit(shutil.copytree(bert, "c"))
    assert measured == ["a"]
    assert [audited.about["name"] for audited in (*first.by_model, *again.by_model)] == [*"abc"]
    assert again.by_model[0].entities == first.by_model[0].entities
    assert again.statistics == audit("c", cache=False).statistics


def test_a_folder_overwritten_in_place_gives_no_stale_result(bert):
    weights = save_variant(bert, Path("model"), 1) / "model.safetensors"
    before, times = audit("model").entities, weights.stat()
    save_variant(bert, Path("model"), 2)
    os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert before != audit("model").entities == audit("model", cache=False).entities


@pytest.mark.slow
def test_all_that_determines_a_result_is_in_its_key(bert, measured, monkeypatch):
    def runs(**settings):
        measured.clear()
        audit("model", **settings)
        return bool(measured)

    def replace(file, old, new):
        path = Path("model", file)
        path.write_text(path.read_text().replace(old, new))

    shutil.copytree(bert, "model")
    assert runs()
    assert not runs(threads=2)
    assert runs(entities=NAMES[:3])
    assert runs(templates=TEMPLATES[:1])
    assert runs(questions="I left {}.")
    assert runs(seed=1)
    assert runs(precision="auto")
    replace("config.json", '"gelu"', '"relu"')
    assert runs()
    replace("tokenizer.json", '"Peru"', '"Purr"')
    assert runs()
    monkeypatch.setattr(Distinctiveness, "version", Distinctiveness.version + 1)
    assert runs()


def test_a_new_covariate_needs_new_statistics_but_no_model(bert, measured):
    audit(bert)
    result = audit(bert, {"name": NAMES, "area": [5, 1, 4, 2, 3]})
    assert len(measured) == 1
    assert "area" in result.statistics["correlations"]["against"].to_pylist()


def test_files_that_change_under_a_running_audit_are_not_cached(bert, monkeypatch):
    measure = audit_tasks.measure_model

    def overwritten(*arguments):
        return list(measure(*arguments)), save_variant(bert, Path("model"), 2)

    save_variant(bert, Path("model"), 1)
    monkeypatch.setattr(audit_tasks, "measure_model", lambda *a: overwritten(*a)[0])
    with pytest.raises(repcore.RepcoreError, match="changed while it was measured"):
        audit("model")
    assert not len(repcore.cache_entries())


@pytest.mark.slow
def test_a_model_that_fails_is_reported_and_the_others_go_on(cli, bert):
    Path(shutil.copytree(bert, "cut"), "model.safetensors").write_bytes(b"\0" * 9)
    Path("empty").mkdir()
    Path("names.txt").write_text("\n".join(NAMES))
    outcome = cli("audit", "cut", bert, "empty", "--entities", "names.txt", "-o", "out")
    assert outcome.status == 2
    assert outcome.err.endswith("error: no results for cut and empty\n")
    result = Audit.load("out")
    assert result.models == [str(bert)]
    assert result.failures["cut"].startswith("cannot read its weights")
    assert "there is no config.json" in Path("out/report.html").read_text()
    with pytest.raises(InputError, match="all 2 models failed; cut: cannot read"):
        audit(["cut", "empty"])
    with pytest.raises(InputError, match=r"^the device is auto"):
        audit(["cut", bert], device="gpu")


def test_a_diverged_checkpoint_is_a_failure_and_keeps_no_guarantee(bert):
    weights = Path(shutil.copytree(bert, "diverged"), "model.safetensors")
    save_file({k: v * np.nan for k, v in load_file(weights).items()}, weights, {"format": "pt"})
    result = audit([bert, "diverged"], require={"max_template_similarity": 0.999})
    assert result.failures["diverged"].startswith("its vectors are NaN or infinite for Ghana")
    assert [verdict.passed for verdict in result.verdicts] == [True, False]
    assert len({label.split()[0] for label in repcore.cache_entries()["label"].to_pylist()}) == 1


def test_shards_join_into_the_audit_of_one_run(cli, bert, measured):
    save_variant(bert, write_run(bert, Path("run"), (1, 2)), 0)
    whole = audit("run")
    for index in (1, 2, 3):
        audit("run", shard=f"{index}/3").save(f"part{index}")
    assert pinned_name(whole.by_model[-1]) == "run/."
    shutil.rmtree("run")
    assert cli("report", "part1", "part2", "part3", "part1", "-o", "all").status == 0
    joined = Audit.load("all")
    assert (joined.entities, joined.comparison) == (whole.entities, whole.comparison)

    outcome = cli("report", "part1", "part3", "-o", "some")
    assert (outcome.status, outcome.err.count("no results for shard 2/3")) == (2, 1)
    assert not Audit.join(["some", "part2"]).failures
    alone = Audit.join(["part1"]).require({"max_pieces": 9})
    assert (alone.passed, list(alone.failures)) == (False, ["shard 2/3", "shard 3/3"])
    assert not Audit.join(["all"]).failures
    assert "would replace its own input" in cli("report", "part1", "part2", "-o", "part1").err


@pytest.mark.slow
def test_audits_of_other_inputs_are_not_joined(bert):
    first = audit(bert)
    with pytest.raises(InputError, match=r"audit 2: .* other templates"):
        Audit.join([first, audit(bert, templates=TEMPLATES[:1])])
    with pytest.raises(InputError, match="other entities"):
        Audit.join([first, audit(bert, NAMES[:4])])


def test_tables_of_one_audit_beside_the_summary_of_another_are_refused(bert):
    for seed in (1, 2):
        audit(save_variant(bert, Path("model"), seed)).save(f"audit{seed}")
    shutil.copy("audit2/entities.parquet", "audit1")
    with pytest.raises(InputError, match="belongs with another summary"):
        Audit.load("audit1")


class Hub(BaseHTTPRequestHandler):
    """Serves the folders in `server.branches` as the branches of org/model."""

    def do_GET(self):
        path, branches = unquote(urlsplit(self.path).path), self.server.branches
        commits = {name: hashlib.sha1(name.encode()).hexdigest() for name in branches}
        if path == "/api/models/org/model/refs":
            refs = [
                {"name": n, "ref": f"refs/heads/{n}", "targetCommit": c} for n, c in commits.items()
            ]
            return self.answer(json.dumps({"branches": refs, "tags": [], "converts": []}).encode())
        verb, revision, *file = path.partition("org/model/")[2].split("/") + [""] * (
            "org/model/" not in path
        )
        name = next((name for name, commit in commits.items() if revision in (name, commit)), None)
        if name is None:
            return self.answer(b"", 404, {"X-Error-Code": "RepoNotFound"})
        files = {each.name: each.read_bytes() for each in branches[name].iterdir()}
        digests = {each: hashlib.sha1(content).hexdigest() for each, content in files.items()}
        if verb == "revision":
            about = {
                "id": "org/model",
                "sha": commits[name],
                "siblings": [{"rfilename": f} for f in files],
            }
            return self.answer(json.dumps(about).encode())
        if verb == "tree":
            tree = [
                {"type": "file", "path": f, "size": len(files[f]), "oid": digests[f]} for f in files
            ]
            return self.answer(json.dumps(tree).encode())
        headers = {"X-Repo-Commit": commits[name]}
        if file[-1] not in files:
            return self.answer(b"", 404, headers | {"X-Error-Code": "EntryNotFound"})
        self.server.served.append(file[-1])
        return self.answer(files[file[-1]], 200, headers | {"ETag": f'"{digests[file[-1]]}"'})

    do_HEAD = do_GET  # noqa: N815

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(bert, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        names = ["main", "step1000", "step2", "step16"]
        server.branches = {n: save_variant(bert, tmp_path / n, at) for at, n in enumerate(names)}
        server.served = []
        use_hub(monkeypatch, server.server_port, tmp_path / "hub")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_a_pattern_over_revisions(hub, measured, tmp_path):
    result = audit("org/model@step*")
    assert result.models == measured == [f"org/model@step{step}" for step in (2, 16, 1000)]
    assert result.comparison["paths"]["step"].to_pylist() == [2, 16, 1000]
    assert pinned_name(result.by_model[1]) == f"org/model@{hashlib.sha1(b'step16').hexdigest()}"
    assert result.by_model[1].entities == audit("step16", cache=False).by_model[0].entities

    shutil.rmtree(tmp_path / "hub")
    hub.served.clear()
    assert audit("org/model@step*").entities == result.entities
    assert "config.json" in hub.served
    assert "model.safetensors" not in hub.served

    with pytest.raises(InputError, match="no revision matches; the repository has 4, such as main"):
        audit("org/model@epoch*")
    with pytest.raises(InputError, match="no such model"):
        audit("org/other@step*")
