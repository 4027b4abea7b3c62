"""keel run when all goes well."""

import os
import re
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SAXPY = "run examples/saxpy.wgsl x=1,2,3 y=10,20,30 a=2 --threads 3"
EXAMPLES = sorted(path.name for path in Path(__file__).parents[2].glob("examples/*.wgsl"))

PASSES = """
    override STEP = 1u;
    @group(0) @binding(0) var<storage, read_write> size: array<u32, 3>;
    @group(0) @binding(1) var<storage, read_write> count: atomic<u32>;
    @compute @workgroup_size(1) fn grow() { size[1] += STEP; }
    @compute @workgroup_size(4, 2) fn tally() { atomicAdd(&count, 1u); }
"""


@pytest.fixture
def passes(keel):
    Path("passes.wgsl").write_text(PASSES)
    return lambda line: keel.buffers(f"run passes.wgsl count=0 {line} --print count")["count"][0]


def test_the_main_job(keel):
    line = "run examples/saxpy.wgsl x=iota:1000000 y=random:1000000 --threads 1000000"
    keel(f"{line} a=0 --save y=before.npy")
    out, err = keel(f"{line} a=2 --save y=out.npy")
    assert out == ""
    assert "running on cpu" in err
    y = np.load("out.npy")
    assert (y.dtype, y.shape) == (np.float32, (1000000,))
    assert_array_equal(y, 2 * np.arange(1000000, dtype="f4") + np.load("before.npy"))


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_a_named_device_is_used_in_silence(keel, device):
    assert keel(f"{SAXPY} --device {device} --print y") == ("12\n24\n36\n", "")
    assert keel.json(f"{SAXPY} --device {device}")["device"] == device


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_command_at_the_top_of_an_example_runs(keel, example):
    text = Path("examples", example).read_text().replace("\\\n//", "")
    line = re.search(r"//   keel (run .*)", text)[1]
    out, _ = keel(line)
    saved = re.search(r"--save \w+=(\S+)", line)
    result = np.load(saved[1]) if saved else np.array(out.split(), float)
    assert np.isfinite(result).all() and result.any()


def test_matrices_from_numpy(keel):
    a, b = np.random.default_rng(1).random((2, 100, 37))
    np.save("a.npy", a)
    np.save("b.npy", b.T)
    keel("run examples/matmul.wgsl a=a.npy b=b.npy c=zeros:10000 size=100,100,37 --threads 25,25"
         " --save c=c.npy")  # fmt: skip
    assert_allclose(np.load("c.npy").reshape(100, 100), a @ b.T, rtol=1e-5)


def test_sizes(passes):
    assert passes("--entry tally --groups 2,3,4") == 24 * 8
    assert passes("--entry tally --threads 5,3") == 4 * 8
    assert passes("--entry tally") == 8


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_passes_repeat_in_order(passes, device):
    line = "size=2,0,1 --entry grow --groups 1 --then --entry tally --indirect size"
    assert passes(f"{line} --device {device} --repeat 70") == 2 * 8 * sum(range(71))
    assert passes(f"{line} --device {device} --set STEP=5") == 2 * 8 * 5


def test_sources_from_helpers_pipes_and_windows(keel):
    Path("helper.wgsl").write_bytes(
        b"\xef\xbb\xbffn twice(x: i32) -> i32 {\r\n return 2 * x; }\r\n"
    )
    source = b"""@group(0) @binding(0) var<storage, read_write> v: i32;
                 @compute @workgroup_size(1) fn main() { v = twice(v); }"""
    line = "run /dev/stdin --with helper.wgsl v=21 --groups 1 --print v"
    assert keel.buffers(line, stdin=source) == {"v": [42]}


def test_a_save_replaces_its_own_input_and_keeps_links_and_modes(keel):
    np.save("y.npy", np.ones(3, "f4"))
    os.chmod("y.npy", 0o640)
    Path("link.npy").symlink_to("y.npy")
    keel("run examples/saxpy.wgsl x=y.npy y=y.npy a=2 --threads 3 --save y=link.npy --save x=x.npy")
    assert Path("link.npy").is_symlink()
    assert stat.S_IMODE(os.stat("y.npy").st_mode) == 0o640
    assert np.load("y.npy").tolist() == [3, 3, 3]
    assert np.load("x.npy").tolist() == [1, 1, 1]


def test_a_save_into_a_pipe(keel):
    os.mkfifo("out.bin")
    with keel.start(f"{SAXPY} --save y=out.bin") as process:
        assert np.frombuffer(Path("out.bin").read_bytes(), "f4").tolist() == [12, 24, 36]
        assert process.wait() == 0


def test_the_picture_example(keel, build):
    keel.program = build / "examples/mandelbrot"
    keel("examples/mandelbrot.wgsl picture.ppm")
    header, data = b"P6\n1200 800\n255\n", Path("picture.ppm").read_bytes()
    assert data.startswith(header)
    picture = np.frombuffer(data[len(header) :], "u1").reshape(800, 1200, 3)
    # The set is black, and its area is known to be about 1.5066.
    assert_allclose((picture == 0).all(axis=2).sum() * (3.6 / 1200) ** 2, 1.5066, rtol=0.03)


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_a_lock_after_a_subgroup_operation_is_taken_by_every_lane(keel, device):
    Path("lock.wgsl").write_text("""enable subgroups;
        @group(0) @binding(0) var<storage, read_write> o: array<atomic<u32>>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) lane: u32) {
            let sum = subgroupAdd(lane);
            while atomicExchange(&o[0], 1u) == 1u {}
            atomicStore(&o[1], atomicLoad(&o[1]) + sum);
            atomicStore(&o[0], 0u);
        }""")
    run = f"run lock.wgsl o=0,0 --groups 1 --device {device} --print o"
    assert keel.buffers(run) == {"o": [0, 32 * sum(range(32))]}
