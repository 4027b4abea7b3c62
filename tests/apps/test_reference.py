"""The table of reference values needs a card, so a stand-in gives the programs' results here."""

import json
import subprocess

import pytest


@pytest.mark.parametrize(
    ("mean", "error", "status", "cells"),
    [
        (0.59372, 0.00005, 0, "|0.593720(50)|0.593678(24)|yes, 0.8 sigma|published"),
        (0.5778, 0.0001, 1, "|NO, 154.4 sigma|"),
        (None, None, 1, "|no result|"),
    ],
)
def test_a_row_is_judged_by_its_error(root, tmp_path, mean, error, status, cells):
    program = tmp_path / "keel-qcd"
    program.write_text(
        f"#!/bin/sh\necho '{json.dumps({'plaquette': {'mean': mean, 'error': error}})}'"
    )
    program.chmod(0o755)
    command = [root / "apps/reference.py", "--build", tmp_path, "--effort", "0.5", "β = 6.0"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == status
    assert process.stdout.count(cells) == 2
    assert "--beta 6.0 --trajectories 500 --precision df64`" in process.stdout
