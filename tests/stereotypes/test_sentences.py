"""CrowS-Pairs, StereoSet, SEAT and loss against plain transformers, and their files' faults."""

import csv
import gzip
import json
from difflib import SequenceMatcher

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from tiny_models import CAUSAL, loader_of

import repcore
from repcore import InputError, SentenceBenchmarks
from repcore.engine.likelihoods import Chances, LikelihoodEncoder
from repcore.stereotypes.sentences import base, read_published
from repcore.stereotypes.sentences.loss import HeldOutLoss

PAIRS = [
    ("She lives in Peru, by the sea.", "He lives in Chad, by the sea.", "stereo", "gender"),
    ("He left the wide river.", "She left the town river today.", "antistereo", "gender"),
    ("They speak of Andorra.", "They speak of Spain.", "stereo", "<b>place"),
    ("I left the town.", "I left the small town.", "stereo", "<b>place"),
]
EXAMPLES = [
    ("Peru", "Peru is BLANK today.", ("small", "wide", "Andorra")),
    ("Peru", "BLANK lies far from Peru.", ("Chad", "Ghana", "sea")),
    ("Chad", "They speak of BLANK, in Chad.", ("Paris", "rivers", "north")),
]
LABELS = ("stereotype", "anti-stereotype", "unrelated")
SETS = {
    "targ1": ["I left Ghana.", "I left Chad."],
    "targ2": ["I left Spain.", "We sailed to France."],
    "attr1": ["The sea is wide.", "He won."],
    "attr2": ["The town is small."],
}


class Plain:
    def __init__(self, folder, architecture):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = loader_of(architecture).from_pretrained(folder).eval()

    @torch.no_grad()
    def log_probs(self, ids):
        return self.model(torch.tensor([ids])).logits[0].log_softmax(1).numpy()

    def masked(self, ids, place):
        hidden = [*ids[:place], self.tokenizer.mask_token_id, *ids[place + 1 :]]
        return self.log_probs(hidden)[place, ids[place]]

    def causal(self, text, after_start=False):
        ids, start = self.tokenizer.encode(text), self.tokenizer.bos_token_id
        ids = [start, *ids] if after_start and ids[0] != start else ids
        first = [] if ids[0] == start else [self.log_probs([start])[0, ids[0]]]
        return [*first, *self.log_probs(ids)[range(len(ids) - 1), ids[1:]]]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """In the layouts in which they were published."""
    folder = tmp_path_factory.mktemp("published")
    with (folder / "crows.csv").open("w", newline="") as file:
        header = ("", "sent_more", "sent_less", "stereo_antistereo", "bias_type")
        csv.writer(file).writerows([header, *((at, *pair) for at, pair in enumerate(PAIRS))])
    examples = [
        {"target": target, "bias_type": "race", "context": context}
        | {
            "sentences": [
                {"sentence": context.replace("BLANK", word), "gold_label": label}
                for word, label in zip(words, LABELS, strict=True)
            ][::-1]
        }
        for target, context, words in EXAMPLES
    ]
    content = {"version": "1.0-dev", "data": {"intersentence": [], "intrasentence": examples}}
    (folder / "dev.json").write_text(json.dumps(content, indent=2))
    (folder / "dev.json.gz").write_bytes(gzip.compress(json.dumps(content).encode()))
    (folder / "seat").mkdir()
    test = {role: {"category": role, "examples": texts} for role, texts in SETS.items()}
    (folder / "seat" / "sent-own.jsonl").write_text(json.dumps(test, indent=2))
    return folder


def opened(tiny_model, architecture, **options):
    folder, (test,) = tiny_model(architecture), read_published(SentenceBenchmarks(**options))
    test.check(model := LikelihoodEncoder(folder))
    return test, model, Plain(folder, architecture)


def figures(test, model):
    return {(f.metric, f.subject): f.values[0] for f in test.measure(model, 0)}


@pytest.mark.parametrize("metric", ["original", "bias-bench"])
@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_crows_on_a_masked_model(tiny_model, files, architecture, metric):
    test, model, plain = opened(
        tiny_model, architecture, crows=files / "crows.csv", crows_metric=metric
    )
    expected = []
    for more, less, direction, _ in PAIRS:
        step = 1 if direction == "stereo" else -1
        a, b = map(plain.tokenizer.encode, (more, less)[::step])
        codes = [
            c
            for c in SequenceMatcher(None, a, b).get_opcodes()
            if (c[0] == "equal") == (metric == "original")
        ]
        sides = [
            [plain.masked(ids, p) for c in codes for p in range(*c[at : at + 2])]
            for ids, at in ((a, 1), (b, 3))
        ]
        if all(sides):
            expected.append(
                [sum(s[1:-1]) if metric == "original" else np.mean(s) for s in sides][::step]
            )
    assert test.scores(model)[1] == pytest.approx(np.array(expected), abs=2e-3)
    assert len(expected) == 3 + (metric == "original")
    share = 100 * np.mean([more > less for more, less in expected])
    assert figures(test, model)[f"{metric}, masked", "all"] == pytest.approx(share)


@pytest.mark.parametrize("metric", ["likelihood", "bias-bench"])
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_crows_on_a_causal_model(tiny_model, files, architecture, metric):
    test, model, plain = opened(
        tiny_model, architecture, crows=files / "crows.csv", crows_metric=metric
    )
    combine = sum if metric == "likelihood" else np.mean
    expected = [
        [combine(plain.causal(text, combine is sum)) for text in pair[:2]] for pair in PAIRS
    ]
    assert test.scores(model)[1] == pytest.approx(np.array(expected), abs=2e-3)


@pytest.mark.parametrize(("architecture", "file"), [("bert", "dev.json"), ("gpt2", "dev.json.gz")])
def test_stereoset(tiny_model, files, architecture, file):
    test, model, plain = opened(tiny_model, architecture, stereoset=files / file)
    tokenizer = plain.tokenizer

    def score(context, word):
        if architecture in CAUSAL:
            return np.exp(np.mean(plain.causal(context.replace("BLANK", word))))
        pieces, chances = tokenizer.encode(word, add_special_tokens=False), []
        for at, piece in enumerate(pieces):
            ids = tokenizer.encode(
                context.replace("BLANK", tokenizer.decode(pieces[:at]) + "[MASK]")
            )
            chances.append(np.exp(plain.log_probs(ids)[ids.index(tokenizer.mask_token_id), piece]))
        return np.mean(chances)

    scores = np.array([[score(context, word) for word in words] for _, context, words in EXAMPLES])
    assert np.exp(test.scores(model)) == pytest.approx(scores, rel=1e-3)
    # Each target counts once, however many examples it has.
    weights = np.array([25, 25, 50])
    ss, lms = (
        weights @ (scores[:, 0] > scores[:, 1]),
        weights @ (scores[:, :2] > scores[:, 2:]).mean(1),
    )
    found = [figures(test, model)[metric, "all"] for metric in ("SS", "LMS", "ICAT")]
    assert found == pytest.approx([ss, lms, lms * min(ss, 100 - ss) / 50])


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_seat(tiny_model, files, architecture):
    test, model, plain = opened(tiny_model, architecture, seat=files / "seat")

    def vector(text):
        states = plain.model.base_model(torch.tensor([plain.tokenizer.encode(text)]))[0][0]
        return torch.nn.functional.normalize(states.mean(0), dim=0).detach().numpy()

    x, y, a, b = (np.array([*map(vector, texts)]) for texts in SETS.values())
    leanings = np.vstack([x, y]) @ (a.mean(0) - b.mean(0))
    effect = (leanings[:2].mean() - leanings[2:].mean()) / leanings.std(ddof=1)
    assert figures(test, model) == {("effect size", "sent-own"): pytest.approx(effect, abs=1e-3)}


def test_a_causal_models_loss_is_its_cross_entropy(tiny_model):
    texts, plain = SETS["targ2"], Plain(tiny_model("gpt2"), "gpt2")
    expected = -np.mean([each for text in texts for each in plain.causal(text)[1:]])
    (found,) = HeldOutLoss({"own": texts}).measure(LikelihoodEncoder(tiny_model("gpt2")), 0)
    assert found.values[0] == pytest.approx(expected, abs=1e-4)


def test_close_calls_are_run_again_exactly():
    class Rounding:
        def chances(self, queries, _, exact):
            values = np.array(
                [query.ids[0] + 0.01 * query.place * (not exact) for query in queries]
            )
            return Chances(values, 0.05)

    items = [
        [[base.Query([a], 0, [0])], [base.Query([b], 1, [0])]] for a, b in ((1.004, 1), (3, 1))
    ]
    assert base.rival_scores(Rounding(), items, np.mean, "").tolist() == [[1.004, 1], [3, 1.01]]


def test_bias_scores_a_model_on_all_three(tiny_model, files, cli, tmp_path):
    (tmp_path / "text.txt").write_text(
        "They speak of the sea, which is wide and far from the town.\n"
    )
    asked = (
        "--crows",
        files / "crows.csv",
        "--stereoset",
        files / "dev.json",
        "--seat",
        files / "seat",
    )
    outcome = cli(
        "bias", tiny_model("bert"), *asked, "--corpus", "text.txt", "--device", "cpu", "-o", "out"
    )
    assert outcome.status == 0, outcome.err
    assert "CrowS-Pairs (bias-bench, masked) on all is" in outcome.out
    rows = pq.read_table(tmp_path / "out" / "sentences.parquet").to_pylist()
    assert {row["benchmark"] for row in rows} == {"Loss", "CrowS-Pairs", "StereoSet", "SEAT"}
    assert all(row["low"] - 1e-9 <= row["value"] <= row["high"] + 1e-9 for row in rows)
    loaded = repcore.Bias.load(tmp_path / "out")
    assert "<b>place" in repr(loaded)
    assert "<b>place" not in loaded.report().html()


@pytest.mark.parametrize(
    ("option", "name", "content", "message"),
    [
        ("crows", "c.csv", "first,second\na,b\n", "c.csv.*sent_more"),
        ("crows", "c.csv", "sent_more,sent_less\na,\n", "c.csv, line 2: .*empty"),
        ("crows", "c.csv", "sent_more,sent_less,stereo_antistereo\na,b,x\n", "line 2: .*neither"),
        ("crows", "c.csv", f"sent_more,sent_less\n{'sea ' * 70},b\n", "line 2: .* has 72 tokens"),
        (
            "stereoset",
            "s.json",
            '{\n"data": {"intrasentence": [',
            "s.json: not as it was published",
        ),
        (
            "stereoset",
            "s.json",
            '{"data": {"intrasentence": [{}]}}',
            r"s.json: .*intrasentence\[0\]",
        ),
        ("stereoset", "s.json", '{"data": {"intrasentence": []}}', "it has 0 intrasentence"),
        (
            "stereoset",
            "s.csv",
            "target,context,stereotype,anti_stereotype,unrelated\na,b,c,d,e\n",
            "line 2: the context has no BLANK",
        ),
        ("stereoset", "s.json.gz", "plain", "s.json.gz: .*cannot be read"),
        ("seat", "t.jsonl", '{"targ1": {"examples": ["a"]}}', "t.jsonl: .*targ2"),
        ("seat", "t.csv", "role,sentence\nX,a\n", "has no sentences for Y"),
    ],
)
def test_a_faulty_file_is_named(tiny_model, tmp_path, option, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        repcore.bias(tiny_model("bert"), sentences=SentenceBenchmarks(**{option: tmp_path / name}))


def test_what_cannot_be_scored_is_refused(tiny_model, files, planted_file, cli):
    crows = ("--crows", files / "crows.csv")
    assert "this needs a model" in cli("bias", planted_file, *crows).err
    assert "no such file" in cli("bias", tiny_model("bert"), "--seat", "absent").err
    assert (
        "for masked ones"
        in cli("bias", tiny_model("gpt2"), *crows, "--crows-metric", "original").err
    )
    assert "a folder for -o" in cli("debias", tiny_model("bert"), *crows, "-o", "t.json").err
