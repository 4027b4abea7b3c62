"""What the Python tests share. KEEL_BUILD names the build folder to test."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build(root):
    return Path(os.environ.get("KEEL_BUILD", root / "build")).resolve()
