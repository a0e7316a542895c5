"""Checks that wheels, sdists or the installed package hold all of the checkout's, and no more."""

import argparse
import re
import sys
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE_ENDINGS = {
    ".py",
    ".pyi",
    ".typed",
    ".csv",
    ".json",
    ".txt",
    ".toml",
    ".css",
    ".html",
    ".js",
}
EXTENSION = re.compile(r"repcore/_core(\.abi3\.so|\.pyd)")
BY_THE_INSTALLER = re.compile(
    r"\.\..*|.*\.pyc|INFO/(INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)"
)
WHEEL_METADATA = {
    f"INFO/{name}"
    for name in ("METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE")
}
BESIDE_THE_PACKAGE = [
    *("Cargo.toml", "CHANGELOG.md", "LICENSE", "README.md", "pyproject.toml"),
    *("docs/*", "tests/**/*", "rust/[bc]*/Cargo.toml", "rust/[bc]*/src/**/*.rs"),
]


def package_files() -> set[str]:
    source = ROOT / "python"
    files = (path for path in source.rglob("*") if path.suffix in PACKAGE_ENDINGS)
    # Anything else in the package, such as a new kind of asset, then shows as unexpected.
    return {path.relative_to(source).as_posix() for path in files}


def faults_of(found: set[str], expected: set[str]) -> list[str]:
    missing = [f"{name} is missing" for name in sorted(expected - found)]
    return missing + [f"{name} is unexpected" for name in sorted(found - expected)]


def faults_of_wheel(names: list[str], installed: bool = False) -> list[str]:
    found = {re.sub(r"^repcore-[^/]+\.dist-info", "INFO", name) for name in names}
    found = {name for name in found if not (installed and BY_THE_INSTALLER.fullmatch(name))}
    extension = next(filter(EXTENSION.fullmatch, found), "the extension")
    typing = {"repcore/py.typed", "repcore/_core.pyi"}
    return faults_of(found, package_files() | WHEEL_METADATA | typing | {extension})


def faults_of_archive(path: Path) -> list[str]:
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as wheel:
            tag = [] if "-cp311-abi3-" in path.name else ["it is not for every Python from 3.11"]
            return tag + faults_of_wheel(wheel.namelist())
    with tarfile.open(path) as sdist:
        found = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    beside = (path for pattern in BESIDE_THE_PACKAGE for path in ROOT.glob(pattern))
    others = (path for path in beside if path.is_file() and path.suffix != ".pyc")
    expected = {"PKG-INFO", *(file.relative_to(ROOT).as_posix() for file in others)}
    return faults_of(found, expected | {f"python/{name}" for name in package_files()})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="*", type=Path)
    parser.add_argument("--installed", action="store_true")
    given = parser.parse_args()
    faults = {path.name: faults_of_archive(path) for path in given.archives}
    if given.installed:
        names = [file.as_posix() for file in metadata.files("repcore") or ()]
        faults["the installed package"] = faults_of_wheel(names, installed=True)
    if not faults:
        parser.error("name an archive, or --installed")
    for name, found in faults.items():
        print(f"{name}: {'; '.join(found) or 'complete'}")
    return any(faults.values())


if __name__ == "__main__":
    sys.exit(main())
