import re
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from stand_ins import write_stand_ins

import repcore
from repcore import measures, models
from repcore.cli import app
from repcore.corpus import formats
from repcore.lexicon import builtin
from repcore.stereotypes import debiasers, scores

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTENDING = ROOT / "docs/extending.md"
# These need a cluster, a hub that lists revisions, outside data, or minutes. They are only parsed.
NOT_RUN = re.compile(
    r"\$|--cluster|/shared/|@step|cities|compare |--contextual|--poles|gpt2.json|repair"
)


def examples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page):
    script = "".join(examples(page, "sh")).replace("\\\n", "")
    return re.findall(r"(?m)(?:^|&& )repcore (.*)", script)


@contextmanager
def few_countries(folder):
    lines = (builtin.DATA / "countries.csv").read_text("utf-8").splitlines(keepends=True)
    kept = [line for line in lines if re.match("name|France|Ghana|Peru", line)]
    (folder / "countries.csv").write_text("".join(kept), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtin, "DATA", folder)
        yield


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, tiny_model):
    with few_countries(folder := tmp_path_factory.mktemp("stand-ins")):
        write_stand_ins(folder, tiny_model)
    return folder


@pytest.fixture
def workspace(stand_ins, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.network
@pytest.mark.usefixtures("workspace")
def test_the_example_features_work_once_registered(monkeypatch):
    exec("\n".join(examples(EXTENDING, "python")), made := {})
    for module, registry, feature in (
        (measures, "MEASURES", made["Length"]()),
        (models, "KINDS", made["Letters"]),
        (debiasers, "DEBIASERS", made["DEBIASER"]),
        (scores, "SCORERS", made["SCORER"]),
        (formats, "FORMATS", made["Csv"]()),
    ):
        monkeypatch.setattr(module, registry, (feature, *getattr(module, registry)))
    Path("news.csv").write_text('id,text\n1,"Peru, at last."\n2,We left Peru.\n')
    entities = repcore.audit("letters:", "news.csv", ["Peru", "Mali", "Togo"]).entities
    assert entities["frequency"].to_pylist() == [2, 0, 0]
    assert entities["length"].to_pylist() == pytest.approx([2, 2, 6**0.5])
    mended = repcore.debias("vectors.bin", method="mp", axes=["race"], permutations=10)
    assert "distance race" in " ".join(str(mended).split())


@pytest.mark.network
@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p, "python") and p != EXTENDING], ids=lambda p: p.name
)
def test_python_examples_run_and_print(page, capsys):
    exec(compile("\n".join(examples(page, "python")), page.name, "exec"), {})
    assert capsys.readouterr().out


@pytest.mark.network
@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run_as_written(page, cli):
    for line in commands(page):
        words = shlex.split(line, comments=True)
        if NOT_RUN.search(line):
            command, _, _ = app.parse_args(words, exit_on_error=False)
            assert command.__name__ == words[0]
        else:
            with few_countries(Path.cwd()):
                outcome = cli(*words)
            assert (outcome.status, bool(outcome.out)) == (0, True), f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_command_and_function_is_timed():
    page = (ROOT / "docs/speed.md").read_text("utf-8")
    rows = [f"| `repcore {name}" for name in app if not name.startswith("-")]
    rows += [f"| `repcore.{name}(" for name in repcore.__all__ if name.islower()]
    assert [row for row in rows if row not in page] == []
