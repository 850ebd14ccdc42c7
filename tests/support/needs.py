"""Things a test may need from outside the checkout: skipped without them, but failed in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared_file(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        missing(f"needs the reference file {name}, which is not part of the repository")
    return path


def program(name):
    return shutil.which(name) or missing(f"needs the program {name} on PATH")
