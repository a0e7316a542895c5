import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import repcore
from repcore.storage.cache import Cache, Entry, table_digest

ENTRY = Entry("bert on [red]", {"a": [1, None]}, {"t": pa.table({"x": [[1.5], None]})})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REPCORE_CACHE", str(tmp_path))
    return tmp_path


def test_an_entry_comes_back_unless_the_cache_is_off():
    Cache(enabled=False).put("audits", "key", ENTRY)
    assert Cache().get("audits", "key") is None
    Cache().put("audits", "key", ENTRY)
    assert Cache().get("audits", "key") == ENTRY
    assert Cache(enabled=False).get("audits", "key") is None


def test_no_changed_byte_goes_unnoticed(folder):
    Cache().put("audits", "key", ENTRY)
    [path] = (folder / "audits").iterdir()
    content = path.read_bytes()
    for at in range(0, len(content), 3):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        assert Cache().get("audits", "key") is None


def test_readers_never_see_half_of_what_others_write(caplog):
    def use(_):
        Cache().put("audits", "key", ENTRY)
        return Cache().get("audits", "key")

    with ThreadPoolExecutor(4) as pool:
        assert all(entry == ENTRY for entry in pool.map(use, range(40)))
    assert not caplog.text


def test_a_cache_that_cannot_be_written_is_noticed_once(folder, caplog):
    (folder / "audits").write_text("in the way")
    cache = Cache()
    for key in "ab":
        cache.put("audits", key, ENTRY)
        assert cache.get("audits", key) is None
    assert caplog.text.count("not cached") == 1


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_the_default_folder_is_private(folder, monkeypatch):
    monkeypatch.delenv("REPCORE_CACHE")
    monkeypatch.setattr("repcore.storage.cache.user_cache_path", lambda name: folder / "new" / name)
    Cache().put("counts", "key", ENTRY)
    assert Cache().get("counts", "key") == ENTRY
    assert not (folder / "new" / "repcore").stat().st_mode & 0o077


def test_a_digest_is_of_the_values_alone():
    whole = pa.table({"x": ["a", "b", "c"]})
    assert table_digest(whole) == table_digest(pa.concat_tables([whole[:1], whole[1:]]))
    assert table_digest(whole[:2]) != table_digest(whole[1:])


def test_users_see_and_clear_it_and_lose_no_file_of_their_own(cli, folder):
    Cache().put("audits", "key", ENTRY)
    Cache().put("audits", "other", Entry("gpt2", {}))
    Cache().put("counts", "key", Entry("old counts", {}))
    os.utime(next((folder / "counts").iterdir()), (0, 0))
    for file in (f"onnx/{'0' * 64}/model.onnx", "audits/.repcore-partial-x/y", "counts/mine.csv"):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(b"x" * 100_000)
    shown = cli("cache").out
    assert all(text in shown for text in ("5 items", "bert on [red]", "exported", "unfinished"))

    def labels_after(*arguments):
        assert cli("cache", "clear", *arguments).status == 0
        return set(repcore.cache_entries()["label"].to_pylist())

    assert "old counts" not in labels_after("--older-than", 30)
    assert labels_after("onnx") == {"bert on [red]", "gpt2", "unfinished"}
    assert labels_after("--matching", "bert") == {"gpt2", "unfinished"}
    assert not labels_after()
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["mine.csv"]
    assert "is empty" in cli("cache", "list").out


def test_clearing_takes_damaged_entries_but_not_what_only_has_an_entrys_name(folder):
    mine = {f"counts/{'a' * 64}": "mine", f"audits/{'b' * 64}/mine.txt": "mine"}
    damaged = {f"counts/{digit * 64}": text for digit, text in (("0", ""), ("1", "repcore c"))}
    for name, text in (mine | damaged).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert repcore.clear_cache()["label"].to_pylist() == ["damaged"] * 2
    assert {path for path in folder.rglob("*") if path.is_file()} == {folder / n for n in mine}
