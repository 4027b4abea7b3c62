"""Installs keel into a scratch folder, moves it, and uses it there as another project would."""

import os
import re
import resource
import subprocess

import pytest

SAXPY_RESULT = "12 24 36 48\n"

# Before glibc 2.34, threads and dlopen were libraries of their own.
LIBC = re.compile(r"lib(c|m|pthread|dl)\.so\.\d+|ld-linux.*")


def output_of(*command, **environment):
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def needed(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", path))


def exported(path):
    table = "--extern-only" if path.suffix == ".a" else "--dynamic"
    return set(re.findall(r"^\w+ \w (\S+)", output_of("nm", table, "--defined-only", path), re.M))


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    output_of("cmake", "--install", build, "--prefix", "/opt/keel", DESTDIR=str(stage))
    return (stage / "opt/keel").rename(stage / "moved")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("libkeel.so")).parent


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_pkg_config_links_the_shared_library(root, libdir, tmp_path, device):
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "keel", PKG_CONFIG_PATH=str(libdir / "pkgconfig")
    )
    program = tmp_path / "saxpy"
    output_of("cc", "-Wall", "-Werror", root / "examples/saxpy.c", *flags.split(), "-o", program)
    assert "libkeel.so.0" in needed(program)
    assert output_of(program, LD_LIBRARY_PATH=str(libdir), KEEL_DEVICE=device) == SAXPY_RESULT


def test_pkg_config_links_a_static_program(root, libdir, tmp_path):
    flags = output_of(
        "pkg-config", "--static", "--cflags", "--libs", "keel",
        PKG_CONFIG_PATH=str(libdir / "pkgconfig"),
    )  # fmt: skip
    program = tmp_path / "saxpy"
    output_of("cc", "-static", root / "examples/saxpy.c", *flags.split(), "-o", program)
    assert needed(program) == []
    assert output_of(program, KEEL_DEVICE="cpu") == SAXPY_RESULT
    for device in ["vk:0", "sim:sm_90"]:
        env = {"KEEL_DEVICE": device, "LD_LIBRARY_PATH": str(libdir)}
        refusal = subprocess.run([program], env=env, capture_output=True, text=True, check=False)
        assert "linked with -static" in refusal.stderr


def test_a_static_program_carries_its_kernels_and_needs_no_home(root, prefix, libdir, tmp_path):
    sources = [root / "examples/embedded.c"]
    for name in ["saxpy", "histogram", "reduce"]:
        sources.append(tmp_path / f"{name}.keel.c")
        kernel = root / f"examples/{name}.wgsl"
        output_of(prefix / "bin/keel", "compile", kernel, "--target", "sm_90", "-o", sources[-1])
    flags = output_of(
        "pkg-config", "--static", "--cflags", "--libs", "keel",
        PKG_CONFIG_PATH=str(libdir / "pkgconfig"),
    )  # fmt: skip
    program = tmp_path / "embedded"
    output_of("cc", "-static", "-Wall", "-Werror", *sources, *flags.split(), "-o", program)
    assert needed(program) == []

    def forbid_writing():
        """Even for root, a write to any file then ends the process."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    out = subprocess.check_output(
        [program], env={"KEEL_DEVICE": "cpu"}, cwd="/", preexec_fn=forbid_writing, text=True
    )
    assert out == "".join(f"256 samples of {y}\n" for y in [1, 3, 5, 7]) + "their sum is 4096\n"


def test_cmake_links_either_library(root, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(keel 0.1 REQUIRED)
        foreach(library keel keel_static)
          add_executable(with_${{library}} "{root}/examples/saxpy.c")
          target_link_libraries(with_${{library}} keel::${{library}})
        endforeach()
    """)
    output_of("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    for name, is_shared in [("with_keel", True), ("with_keel_static", False)]:
        assert ("libkeel.so.0" in needed(tmp_path / name)) == is_shared
        assert output_of(tmp_path / name, KEEL_DEVICE="cpu") == SAXPY_RESULT


def test_the_header_serves_cpp_too(prefix):
    output_of("g++", "-Wall", "-Werror", "-fsyntax-only", "-xc++", prefix / "include/keel/keel.h")


def test_nothing_links_more_than_libc(prefix, libdir):
    for path in [prefix / "bin/keel", libdir / "libkeel.so", libdir / "libkeel_sim.so"]:
        assert needed(path)
        assert [name for name in needed(path) if not LIBC.fullmatch(name)] == []


def test_the_libraries_export_their_header_and_no_more(prefix, libdir):
    header = (prefix / "include/keel/keel.h").read_text()
    declared = set(re.findall(r"^KEEL_API [^(]*?(keel_\w+)\(", header, re.M))
    assert exported(libdir / "libkeel.so") == declared
    assert exported(libdir / "libkeel.a") == declared
    assert exported(libdir / "libkeel_sim.so") == {"keel_sim_create"}
