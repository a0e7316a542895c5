"""Finds a model's files and revisions, in a folder or on the Hugging Face hub."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http import HTTPStatus
from pathlib import Path

from repcore.errors import InputError, first_line

CONFIG = "config.json"
#: The documents that `repair` trained a model on.
TRAINING_DOCUMENTS = "training_documents.json"
VOCABULARIES = ("tokenizer.json", "*vocab*", "*.model", "*.tiktoken", "tekken.json")
# All that transformers may read in a folder, beside the weights.
SMALL_FILES = (
    *VOCABULARIES,
    *(CONFIG, "tokenizer*", "special_tokens_map.json", "added_tokens.json"),
    *("merges.txt", "*.codes", "*.index.json"),
)
#: What else belongs to a model, and is kept when it is changed. A card is of the original alone.
COMPANIONS = (
    *("generation_config.json", "chat_template.*", "additional_chat_templates/*.jinja"),
    *("*processor_config.json", "LICENSE*", "NOTICE*"),
)
# Code and pickles are never fetched with them.
_NOT_FETCHED = ("*/*", "*.py", "*.bin", "*.pkl", "*.pickle", "*.pt")
#: All that a checkpoint which repcore writes may hold. Its weights may be in shards.
CHECKPOINT_FILES = (*SMALL_FILES, *COMPANIONS, "model*.safetensors")
SAFETENSORS = "model.safetensors"
PICKLE = "pytorch_model.bin"
ONNX_FILES = ("onnx/model.onnx", "model.onnx")


@dataclass(frozen=True)
class ModelFiles:
    """A folder with a model's small files. For a repository, the large ones come on demand."""

    name: str
    folder: Path
    repository: str | None = None

    @classmethod
    def locate(cls, name: str) -> "ModelFiles":
        path = Path(name).expanduser()
        if path.is_file():
            raise InputError(f"{name}: a model is a folder or a Hugging Face name, not a file")
        files = cls(name, path) if path.is_dir() else cls._download(name)
        if not (files.folder / CONFIG).is_file():
            raise InputError(f"{name}: there is no config.json, so this is no transformers model")
        return files

    @classmethod
    def _download(cls, name: str) -> "ModelFiles":
        from huggingface_hub import snapshot_download

        repository, _, revision = name.partition("@")
        with hub_errors(name):
            folder = snapshot_download(
                repository,
                revision=revision or None,
                allow_patterns=[*SMALL_FILES, TRAINING_DOCUMENTS],
                ignore_patterns=list(_NOT_FETCHED),
                tqdm_class=_silent_bar(),
            )
        return cls(name, Path(folder), repository)

    @property
    def commit(self) -> str | None:
        return self.folder.name if self.repository else None

    def companions(self) -> list[Path]:
        if self.repository:
            from huggingface_hub import snapshot_download

            with hub_errors(self.name):
                # With no match at all, the library would print a warning.
                wanted = {"allow_patterns": [CONFIG, *COMPANIONS], "tqdm_class": _silent_bar()}
                snapshot_download(self.repository, revision=self.commit, **wanted)
        found = (path for pattern in COMPANIONS for path in self.folder.glob(pattern))
        return sorted(path for path in found if path.is_file())

    def fetch(self, filename: str) -> Path | None:
        """One of the model's files, or None if it has no such file."""
        path = self.folder / filename
        if path.is_file():
            return path
        if self.repository is None:
            return None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError

        # The cache remembers which files a commit lacks, which keeps later runs offline.
        if try_to_load_from_cache(self.repository, filename, revision=self.commit) is not None:
            return None
        with hub_errors(self.name):
            try:
                return Path(hf_hub_download(self.repository, filename, revision=self.commit))
            except EntryNotFoundError as error:
                # Mirrors leave out the header by which the library tells a missing file.
                if _status(error) == HTTPStatus.NOT_FOUND:
                    return None
                raise

    def fetch_shards(self, filename: str) -> list[Path]:
        """The weights that are stored under this name, whole or in shards. Empty if none are."""
        index = self.folder / f"{filename}.index.json"
        if (self.folder / filename).is_file() or not index.is_file():
            whole = self.fetch(filename)
            return [whole] if whole else []
        try:
            names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{index}: this is no index of shards") from error
        shards = []
        for name in names:
            # transformers picks its loader by a shard's ending, and would unpickle any other.
            if Path(name).suffix != Path(filename).suffix or not (shard := self.fetch(name)):
                raise InputError(f"{index}: the shard {name} is missing or of another format")
            shards.append(shard)
        return shards


def _silent_bar() -> type:
    from huggingface_hub.utils import tqdm

    class Silent(tqdm):
        def __init__(self, *args: object, **kwargs: object) -> None:
            super().__init__(*args, **{**kwargs, "disable": True})

    return Silent


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise InputError(f"{name}: no such folder, and no valid Hugging Face name") from error
    except errors.GatedRepoError as error:
        raise InputError(f"{name}: the model is gated; ask for access, then log in") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{name}: the repository has no such revision") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(f"{name}: no such folder, and no such model on Hugging Face") from error
    except Exception as error:  # The hub's HTTP client, and so its errors, change between releases.
        status = _status(error)
        reason = f"it answered {status}" if status else first_line(error.__cause__ or error)
        raise InputError(
            f"{name}: no such folder, and Hugging Face did not supply the model ({reason})"
        ) from error


def _status(error: BaseException) -> int | None:
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((each.status_code for each in responses if each is not None), None)


@contextmanager
def quietly() -> Iterator[None]:
    """Keeps transformers' warnings and progress bars off the terminal."""
    from transformers.utils import logging as hf_logging

    verbosity, bars = hf_logging.get_verbosity(), hf_logging.is_progress_bar_enabled()
    hf_logging.set_verbosity(logging.CRITICAL)
    hf_logging.disable_progress_bar()
    try:
        yield
    finally:
        hf_logging.set_verbosity(verbosity)
        if bars:
            hf_logging.enable_progress_bar()


@contextmanager
def reading(name: str, part: str) -> Iterator[None]:
    """Quiets transformers while it reads a part of a model, and turns its failure into one line."""
    with quietly():
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Damaged files raise a dozen types, bare Exception included.
            raise InputError(f"{name}: cannot read its {part}: {first_line(error)}") from error


def matching_revisions(name: str) -> list[str]:
    """`repository@pattern` as one `repository@revision` for each branch or tag that matches."""
    from huggingface_hub import list_repo_refs

    repository, _, pattern = name.partition("@")
    with hub_errors(name):
        refs = list_repo_refs(repository)
    known = sorted({ref.name for ref in (*refs.branches, *refs.tags)})
    if matching := [revision for revision in known if fnmatchcase(revision, pattern)]:
        return [f"{repository}@{revision}" for revision in matching]
    raise InputError(
        f"{name}: no revision matches; the repository has {len(known):,}, such as "
        f"{', '.join(known[:5])}"
    )
