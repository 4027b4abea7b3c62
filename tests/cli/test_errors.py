"""Each way in which a run goes wrong has a clear message and its own exit status."""

import os
import resource
import signal
from pathlib import Path

import pytest

BAD_INPUT, BAD_USAGE, DEVICE_ERROR = 1, 2, 3

RUN = "run examples/saxpy.wgsl --threads 4"
STORE = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 p) { .reg .b64 %a; ld.param.u64 %a, [p]; st.global.u32 [%a], 1; }"""
SAXPY = f"{RUN} x=iota:4 y=iota:4 a=2"
SIMULATED = f"{SAXPY} --device sim:sm_90 --save y=out.npy"


@pytest.fixture
def endless():
    """For the simulator and the CPU only."""
    Path("endless.wgsl").write_text("""
        @group(0) @binding(0) var<storage, read_write> v: atomic<u32>;
        @compute @workgroup_size(1) fn main() { while atomicLoad(&v) == 0 {} }""")
    return "run endless.wgsl v=0 --groups 1"


@pytest.mark.parametrize(
    "statement, place", [("let x = 1 +;", "2:14"), ("let x: u32 = 1.5f;", "2:")]
)
def test_a_source_error_shows_its_line(keel, statement, place):
    Path("bad.wgsl").write_text(f"@compute @workgroup_size(1) fn main() {{\n  {statement}\n}}\n")
    for command in ["run", "inspect", "compile --target sm_90 -o out.keel"]:
        first, line, caret = keel.fails(f"{command} bad.wgsl", BAD_INPUT).splitlines()[:3]
        assert first.startswith(f"bad.wgsl:{place}") and ": error: " in first
        assert statement in line and "^" in caret


@pytest.mark.parametrize(
    "line, words",
    [
        (f"{RUN} x=iota:4", ["needs a value", "y: array<f32>", "a: f32"]),
        (f"{RUN} x=iota:4 yy=iota:4 a=2", ["no binding 'yy'", "x: array", "y: array", "a: f32"]),
        (f"{SAXPY} 0.7=1", ["no binding '0.7'"]),
        (f"{SAXPY} --print z", ["no binding 'z'"]),
        (f"{SAXPY} --entry other", ["other", "main"]),
        (f"{SAXPY} --set N=3", ["no override 'N'"]),
        (f"{RUN} x=zeros:0 y=iota:4 a=2", ["x is too small"]),
        (f"{RUN} x=iota:4 y=iota:4 a=1,2", ["2 numbers", "f32 takes 1"]),
        (f"{RUN} x=iota:4 y=iota:4 a=iota:2", ["too large"]),
        (f"{RUN} x=iota:-1 y=iota:4 a=2", ["whole number"]),
        (f"{RUN} x=iota:1e18 y=iota:4 a=2", ["limit"]),
        (f"{RUN} x=ones:4 y=iota:4 a=2", ["x=ones:4: expected", "zeros:N"]),
        (f"{RUN} x=1,,2 y=iota:4 a=2", ["'' is not a number"]),
        (f"{RUN} x=1,2x y=iota:4 a=2", ["'2x' is not a number"]),
        (f"{RUN} x=iota:4 y=iota:4 a=1e39", ["fits f32"]),
        (f"{RUN} x=absent.npy y=iota:4 a=2", ["absent.npy: No such file"]),
        (f"{RUN} x=examples y=iota:4 a=2", ["Is a directory"]),
        ("run examples/matmul.wgsl size=1,2,-3", ["'-3'", "fits u32"]),
        ("run examples/matmul.wgsl size.m=1 size.n=2", ["field 'k'", "no value"]),
        ("run examples/matmul.wgsl size.q=1", ["no field 'q'", "m, n, k"]),
        ("run examples/saxpy.wgsl x=1 y=1 a=1 --indirect a", ["three u32"]),
        ("run examples/saxpy.wgsl x=1 y=1 a=1 --groups 1,4000000000", ["4000000000"]),
        ("run saxpy.cu", ["CUDA", "nvcc -ptx"]),
        ("run saxpy.comp", ["GLSL", "glslangValidator"]),
        ("run /bin/sh", ["ELF"]),
        ("run store.ptx 0=iota:4 --block 1", ["for a pointer", "f32:iota"]),
        ("run store.ptx p=1,2 --block 1", ["for a pointer"]),
        ("run absent.wgsl", ["absent.wgsl: No such file"]),
        ("run examples", ["Is a directory"]),
        ("run /dev/null", ["empty"]),
        ("run /dev/zero", ["larger than the limit"]),
    ],
)
def test_bad_input(keel, line, words):
    (keel.folder / "saxpy.cu").write_text('// A kernel.\nextern "C" __global__ void k() {}')
    (keel.folder / "saxpy.comp").write_text("#version 450\nvoid main() {}")
    (keel.folder / "store.ptx").write_text(STORE)
    keel.fails(line, BAD_INPUT, *words)


def test_a_wild_address_on_the_cpu(keel):
    (keel.folder / "store.ptx").write_text(STORE)
    assert "--check" in keel("run store.ptx 0=64 --block 1", status=3)[1]


def test_a_huge_source(keel):
    with open("huge.wgsl", "wb") as file:
        file.truncate(1 << 30)
    keel.fails("run huge.wgsl", BAD_INPUT, "larger than the limit")


def test_a_raw_file_that_is_too_small(keel):
    Path("short.bin").write_bytes(bytes(8))
    line = "run examples/matmul.wgsl a=1 b=1 c=1 --groups 1"
    keel.fails(f"{line} size=short.bin", BAD_INPUT, "size is too small", "8 bytes", "needs 12")
    keel.fails(f"{line} size=1,1,1 size.k=short.bin", BAD_INPUT, "the field has 4")


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "usage:"),
        ("walk", "unknown command 'walk'"),
        ("run", "needs a FILE"),
        ("devices all", "unexpected argument"),
        ("devices --print x", "no option --print"),
        (f"{SAXPY} --fast", "no option --fast"),
        (f"{SAXPY} -q", "no option -q"),
        (f"{SAXPY} --print", "--print needs NAME"),
        (f"{SAXPY} b", "expected NAME=VALUE"),
        (f"{SAXPY} a=3", "two values"),
        (f"{SAXPY} --groups 1", "one of --groups"),
        (f"{SAXPY} --then --groups 0", "from 1"),
        (f"{SAXPY} --then --groups 1,1,1,1", "X[,Y[,Z]]"),
        (f"{SAXPY} --then --threads 4294967296", "whole numbers"),
        (f"{SAXPY} --repeat many", "--repeat takes N"),
        (f"{SAXPY} --timeout -1", "SECONDS"),
        (f"{SAXPY} --entry main --entry main", "given twice"),
        (f"{SAXPY} --save y", "NAME=FILE"),
        (f"{SAXPY} --save y=out.png", ".npy or a raw .bin"),
        (f"{SAXPY} --save x=out.npy --save y=out.npy", "twice"),
        (f"{SAXPY} --device abacus", "abacus"),
        ("compile examples/saxpy.wgsl", "--target"),
        ("compile examples/saxpy.wgsl --target sm_90 --emit poem", "--emit takes"),
    ],
)
def test_bad_usage(keel, line, words):
    keel.fails(line, BAD_USAGE, words)


@pytest.mark.parametrize(
    "setting, words",
    [
        ("missing=/dev/nvidiactl", "/dev/nvidiactl"),
        ("missing=/dev/nvidia1", "/dev/nvidia1"),
        ("denied=/dev/nvidiactl", "Permission denied"),
        ("branch=999", "KEEL_NV_BRANCH"),
        ("fail=5", "Input/output error"),
    ],
)
def test_a_card_that_cannot_be_opened(keel, setting, words):
    keel.fails(SIMULATED, DEVICE_ERROR, words, env={"KEEL_SIM": setting})


def test_a_card_that_is_not_there(keel):
    keel.fails(f"{SAXPY} --device nv:31", DEVICE_ERROR, "opening device nv:31")


def test_no_video_memory_left(keel):
    line = f"{RUN} x=zeros:30000000 y=iota:4 a=2 --device sim:sm_90 --save y=out.npy"
    keel.fails(line, DEVICE_ERROR, "no room for 'x'", env={"KEEL_SIM": "vram=64M"})


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_a_kernel_that_never_ends(keel, endless, device):
    line = f"{endless} --device {device} --timeout 0.5 --save v=out.npy"
    keel.fails(line, DEVICE_ERROR, "did not finish in 0.5 s", "--timeout")


def test_ctrl_c_ends_a_wait(keel, endless):
    def restore_default():  # A shell starts background jobs with it ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with keel.start(f"{endless} --save v=out.npy", preexec_fn=restore_default) as process:
        assert b"running on" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert sorted(os.listdir()) == ["endless.wgsl", "examples"]


@pytest.mark.parametrize(
    "option, words",
    [
        ("--save w=out.npy", "no binding 'w'"),
        ("--save v=absent/out.npy", "cannot write absent/out.npy"),
        ("--save v=folder.npy", "Is a directory"),
        ("--save v=/proc/out.npy", "cannot write"),
    ],
)
def test_a_bad_output_is_found_before_the_kernel_runs(keel, endless, option, words):
    Path("folder.npy").mkdir()
    keel.fails(f"{endless} --timeout 5 {option}", BAD_INPUT, words)


@pytest.mark.parametrize(
    "line, words",
    [
        ("compile endless.wgsl --target sm_90 -o ./endless.wgsl", "overwrite the source"),
        ("compile examples/saxpy.wgsl --with endless.wgsl --emit ir -o link", "the source"),
        ("bench endless.wgsl v=0 --svg endless.wgsl", "overwrite the source"),
        (f"{SAXPY} --save x=out.npy --save y=./out.npy", "twice"),
    ],
)
def test_an_output_replaces_no_source_and_no_other_output(keel, endless, line, words):
    source = Path("endless.wgsl").read_text()
    Path("link").symlink_to("endless.wgsl")
    keel.fails(line, BAD_USAGE, words)
    assert Path("endless.wgsl").read_text() == source


def test_a_failed_save_leaves_the_old_file(keel):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    Path("out.npy").write_text("old")
    line = f"{RUN} x=iota:4 y=iota:100000 a=2 --save y=out.npy"
    keel.fails(line, BAD_INPUT, "cannot write out.npy", "too large", preexec_fn=limit_file_size)
    assert Path("out.npy").read_text() == "old"


def test_a_full_standard_output(keel):
    with open("/dev/full", "wb") as full:
        keel.fails(f"{SAXPY} --print y", BAD_INPUT, "No space left", stdout=full)
