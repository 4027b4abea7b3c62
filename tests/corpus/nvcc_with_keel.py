#!/usr/bin/env python3
"""Builds a CUDA program as nvcc would, but with keel's cubins in place of those of ptxas.

    tests/corpus/nvcc_with_keel.py program.cu -o program [NVCC OPTION...]

The program holds no PTX, so the CUDA driver has nothing else to fall back on. Its PTX goes to
the folder program.ptx/, from which cudart.c runs it in the simulator.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KEEL = os.environ.get("KEEL", str(Path(__file__).resolve().parents[2] / "build" / "keel"))


def keel_command(ptxas_line: str, ptx_folder: Path) -> str:
    words = shlex.split(ptxas_line)
    source = next(word for word in words if word.endswith(".ptx"))
    if ".entry" not in Path(source).read_text():
        return ptxas_line  # There is no code to make.
    shutil.copy(source, ptx_folder)
    output = words[words.index("-o") + 1]
    return shlex.join([KEEL, "compile", source, "--target=sm_90", "--emit=cubin", "-o", output])


def build(arguments: list[str], scratch: str) -> int:
    ptx_folder = Path(arguments[arguments.index("-o") + 1] + ".ptx")
    ptx_folder.mkdir(exist_ok=True)
    options = ["--dryrun", "--keep", "--keep-dir", scratch, "-gencode=arch=compute_90,code=sm_90"]
    options.append("-cudart=shared")
    plan = subprocess.run(["nvcc", *options, *arguments], capture_output=True, text=True)
    if plan.returncode:
        sys.stderr.write(plan.stderr)
        return plan.returncode

    environment = dict(os.environ)
    for line in re.findall(r"^#\$ (.*)", plan.stderr, re.M):
        if setting := re.fullmatch(r"(\w+)=(.*)", line):
            environment[setting[1]] = setting[2].strip()
        elif not line.startswith("rm "):
            command = keel_command(line, ptx_folder) if line.startswith("ptxas ") else line
            if status := subprocess.run(command, shell=True, env=environment).returncode:
                return status
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(build(sys.argv[1:], folder))
