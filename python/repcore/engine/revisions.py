"""The branches and tags of a repository on the Hugging Face hub."""

from fnmatch import fnmatchcase

from repcore.engine.hub import hub_errors
from repcore.errors import InputError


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
