"""SPIR-V through the command, and the runner for outside corpora."""

import shutil
import subprocess

import pytest

GLSL = """#version 450
layout(local_size_x_id = 0) in;
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Push { float a; };
void main() { y[gl_GlobalInvocationID.x] *= a; }"""

WGSL = """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { y[i] += %d; }"""


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="glslang is not installed")
@pytest.mark.parametrize("name", ["y", "Y", "Y.y", "0.1"])
def test_names_of_a_block(keel, name):
    (keel.folder / "k.comp").write_text(GLSL)
    subprocess.run(["glslangValidator", "-V", "k.comp", "-o", "k.spv"], check=True)
    line = f"run k.spv {name}=1,2,3 a=2 --set 0=2 --groups 1 --print y"
    assert keel.buffers(line) == {"y": [2, 4, 3]}


def test_the_corpus_runner_tallies_and_compares(build, tmp_path):
    files = {
        "same.wgsl": WGSL % 1,
        "same.wgsl.twin.wgsl": WGSL % 1,
        "other.wgsl": WGSL % 1,
        "other.wgsl.twin.wgsl": WGSL % 2,
        "invalid.wgsl": "fn",
        "refused.wgsl": "enable texel_buffers;",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [build / "tests/keel-corpus", tmp_path, "cpu", "sim:sm_90"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "4 compiled (4 kernels), 0 with no kernel, 1 refused, 1 rejected" in result.stdout
    assert "1 the same (1 with a twin), 1 different" in result.stdout
