"""An audit that version 0.2.0 saved, less its report.html, which holds all of Plotly."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from repcore import Audit, InputError

SAVED = Path(__file__).parent.parent / "saved_by_0_2_0/audit"


def test_every_table_and_every_part_of_the_summary_comes_back(tmp_path):
    again = Audit.load(SAVED).save(tmp_path)
    files = [file.relative_to(SAVED) for file in SAVED.rglob("*.parquet")]
    assert len(files) == 18
    for file in files:
        old, new = (pq.read_table(folder / file).to_pandas() for folder in (SAVED, again))
        order = [name for name in old if pd.api.types.is_string_dtype(old[name])]
        old, new = (each.sort_values(order, ignore_index=True) for each in (old, new))
        if file.stem in ("worse", "setbacks"):
            # These verdicts are drawn anew, and today's are surer.
            assert len(new.merge(old, on=["model", "entity", "measure"])) == len(new)
        else:
            pd.testing.assert_frame_equal(old, new[old.columns], obj=str(file))
    old, new = (json.loads((folder / "summary.json").read_bytes()) for folder in (SAVED, again))
    for before, after in zip(old.pop("models"), new["models"], strict=True):
        # Findings are worded anew from the tables, under today's rules for announcing a link.
        assert before.pop("findings")[0] in after["findings"]
        assert len(before.pop("caveats")) >= len(after["caveats"])
        assert sorted(map(str, before.pop("slopes"))) == sorted(map(str, after["slopes"]))
        assert before.items() <= after.items()
    for before, after in zip(old.pop("guarantees"), new["guarantees"], strict=True):
        assert before.items() <= after.items()
    assert old.items() <= new.items()


def test_it_is_judged_and_serves_as_a_baseline():
    audit = Audit.load(SAVED)
    assert [verdict.failing for verdict in audit.verdicts] == [["Andorra"], ["Andorra"]]
    fall = {"max_fall": 0, "measure": "similarity", "baseline": str(SAVED)}
    judged = audit.require(fall | {"baseline_model": "run/checkpoint-500"})
    assert [verdict.passed for verdict in judged.verdicts] == [True, False]


def test_a_new_audit_replaces_it_and_nothing_beside_it(tmp_path):
    folder, audit = shutil.copytree(SAVED, tmp_path / "audit"), Audit.load(SAVED)
    (folder / "notes.txt").write_text("mine")
    Audit(audit.by_model[:1], audit.record).save(folder)
    assert not list(folder.glob("comparison/*"))
    assert (folder / "notes.txt").read_text() == "mine"
    (folder / "model_card.md").write_text("my own words")
    with pytest.raises(InputError, match=r"model_card\.md: it has changed"):
        audit.save(folder)


def test_a_file_that_was_edited_later_is_not_replaced_but_opens(tmp_path):
    folder = shutil.copytree(SAVED, tmp_path / "audit", copy_function=shutil.copyfile)
    (card := folder / "model_card.md").write_text("my own words")
    os.utime(card, (0, (folder / "summary.json").stat().st_mtime + 60))
    audit = Audit.load(folder)
    with pytest.raises(InputError, match=r"model_card\.md: it has changed"):
        audit.save(folder)
    assert card.read_text() == "my own words"
    card.unlink()
    audit.save(folder)
