"""Runs the command in a scratch folder that has a link to the examples."""

import functools
import json
import os
import shlex
import shutil
import subprocess

import pytest

# By default a sanitizer exits with 1, which would pass for bad input.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
                     "UBSAN_OPTIONS": "exitcode=99"}  # fmt: skip
CHOSEN_DEVICE = os.environ.get("KEEL_TEST_DEVICE")


class Keel:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def start(self, line, env=None, **options):
        defaults = {"KEEL_DEVICE": "cpu", "KEEL_CACHE_MIB": "0"}
        if "KEEL_SIM_MACHINE" in (env or {}):  # Vulkan would show this machine's GPUs on it.
            defaults |= {"VK_ICD_FILENAMES": "none", "VK_DRIVER_FILES": "none"}
        environment = os.environ | SANITIZER_OPTIONS | defaults | (env or {})
        pipes = {name: subprocess.PIPE for name in ["stdin", "stdout", "stderr"]}
        command = [self.program, *shlex.split(line)]
        return subprocess.Popen(command, env=environment, **pipes | options)

    def __call__(self, line, status=0, stdin=b"", **options):
        """Checks the exit status, and returns the standard output and error."""
        with self.start(line, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        out, err = out or b"", err or b""
        assert process.returncode == status, err.decode(errors="replace")
        return out.decode(errors="replace"), err.decode(errors="replace")

    def fails(self, line, status, *words, **options):
        """A failure says each of the words, prints no result and leaves no file."""
        before = set(self.folder.iterdir())
        out, err = self(line, status, **options)
        assert out == ""
        assert set(self.folder.iterdir()) == before
        for word in words:
            assert word in err
        return err

    def json(self, line, **options):
        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        return json.loads(self(line + " --json", **options)[0], parse_constant=refuse)

    def buffers(self, line, **options):
        return self.json(line, **options)["buffers"]

    def holder(self, type_name, declarations=""):
        """Writes a kernel that leaves its one buffer, `v`, as it is. Returns how to run it."""
        (self.folder / "holder.wgsl").write_text(f"""{declarations}
            @group(0) @binding(0) var<storage, read_write> v: {type_name};
            @compute @workgroup_size(1) fn main() {{ _ = &v; }}""")
        return "run holder.wgsl --groups 1"


@pytest.fixture
def keel(root, build, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    return Keel(build / "keel", tmp_path)


@pytest.fixture(params=[CHOSEN_DEVICE] if CHOSEN_DEVICE else ["cpu", "sim:sm_90"])
def device(request):
    return request.param


def compiler(tool, ending, command, folder):
    """Gives a function from a source and options to the compiled file, which is made once."""
    if not shutil.which(tool) and "CI" not in os.environ:
        pytest.skip(f"{tool} is not installed")

    @functools.cache
    def run(source, *options):
        out = folder / f"{source.stem}{''.join(options)}{ending}"
        subprocess.run([tool, *command.split(), *options, source, "-o", out], check=True)
        return out

    return run


@pytest.fixture(scope="session")
def cuda(tmp_path_factory):
    return compiler("nvcc", ".ptx", "-arch=sm_90 -ptx -w", tmp_path_factory.mktemp("ptx"))


@pytest.fixture(scope="session")
def glsl(tmp_path_factory):
    command = "-V --target-env vulkan1.2"
    return compiler("glslangValidator", ".spv", command, tmp_path_factory.mktemp("spirv"))
