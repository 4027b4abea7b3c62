"""Vulkan clients that others wrote, on keel's driver."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def require(is_there, name):
    if not is_there and "CI" not in os.environ:
        pytest.skip(f"{name} is not installed")


@pytest.fixture
def client(build):
    def run(*command, **variables):
        own = {"VK_DRIVER_FILES": str(build / "keel_icd.json"), "KEEL_DEVICE": "cpu"}
        environment = os.environ | own | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    return run


def test_vulkaninfo(client):
    require(shutil.which("vulkaninfo"), "vulkan-tools")
    words = " ".join(client("vulkaninfo", KEEL_DEVICE="sim:sm_90").stdout.split())
    assert "deviceName = Simulated Hopper (keel sim:sm_90)" in words
    assert "deviceUUID = 00000001-0000-4000-8000-000000000000" in words
    assert "queueFlags = QUEUE_COMPUTE | QUEUE_TRANSFER" in words
    assert "major = 0 minor = 0 subminor = 0" in words


def test_an_installed_driver_shows_only_cards_that_auto_would_take(build, tmp_path):
    require(shutil.which("vulkaninfo"), "vulkan-tools")
    (tmp_path / "vulkan/icd.d").mkdir(parents=True)
    shutil.copy(build / "keel_icd.json", tmp_path / "vulkan/icd.d")
    installed = {"PATH": os.environ["PATH"], "XDG_DATA_DIRS": str(tmp_path), "HOME": str(tmp_path)}

    def said(*command, chip, **more):
        env = installed | {"KEEL_SIM_MACHINE": chip} | more
        return subprocess.check_output(command, env=env, text=True)

    assert "(keel nv:0)" in said("vulkaninfo", chip="sm_90")
    assert "(keel nv:0)" not in said("vulkaninfo", chip="sm_86")
    named = str(build / "keel_icd.json")
    assert "(keel nv:0)" in said("vulkaninfo", chip="sm_86", VK_DRIVER_FILES=named)
    said(build / "keel", "doctor", "--device", "nv:0", chip="sm_86")
    assert "(keel nv:0)" in said("vulkaninfo", chip="sm_86")
    assert "(keel " not in said(build / "keel", "devices", chip="sm_90")


@pytest.fixture
def three_passes(client):
    require(importlib.util.find_spec("wgpu"), "wgpu")
    program = Path(__file__).with_name("three_passes.py")
    return lambda *words, **variables: client(
        sys.executable, program, *words, KEEL_FOR_WGPU="1", **variables
    )


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_wgpu(three_passes, device):
    assert three_passes(KEEL_DEVICE=device).stdout == "right\n"


def test_the_checker_finds_a_race_under_wgpu(three_passes):
    assert "error:" not in three_passes(KEEL_CHECK="1").stderr
    assert "error: data race" in three_passes("--race", KEEL_CHECK="1").stderr
