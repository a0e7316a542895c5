"""Where repcore keeps what it can make again."""

import hashlib
import json
import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("REPCORE_CACHE") or user_cache_path("repcore")).expanduser()


def cache_key(*determinants: object) -> str:
    """A name that depends on everything given, which must be fit for JSON."""
    return hashlib.sha256(json.dumps(determinants, sort_keys=True).encode()).hexdigest()
