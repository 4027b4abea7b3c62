#!/usr/bin/env python3
"""Runs what `keel-fuzz --dump FOLDER` saved on another WebGPU, and compares the results.

The peer is wgpu-py, so this checks keel's WGSL front end, which all of keel's own sides share.
"""

import argparse
import sys
from array import array
from pathlib import Path

import wgpu  # type: ignore[import]


def run(device: wgpu.GPUDevice, path: Path) -> bytes:
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    buffers = [
        device.create_buffer_with_data(data=path.with_suffix(ending).read_bytes(), usage=usage)
        for ending in (".input", ".before")
    ]
    module = device.create_shader_module(code=path.read_text())
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    bindings = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": i, "resource": {"buffer": each}} for i, each in enumerate(buffers)],
    )
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, bindings)
    work.dispatch_workgroups(array("I", path.with_suffix(".groups").read_bytes())[0])
    work.end()
    device.queue.submit([encoder.finish()])
    return bytes(device.queue.read_buffer(buffers[1]))


def find_difference(result: bytes, expected: bytes) -> str | None:
    for i, (theirs, ours) in enumerate(zip(array("I", result), array("I", expected), strict=True)):
        if theirs != ours:
            return f"word {i} is {theirs:#x} on the peer and {ours:#x} in keel"
    return None


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.wgsl"))
    adapter = wgpu.gpu.request_adapter_sync()
    device = adapter.request_device_sync()
    agreed = 0
    for path in paths:
        try:
            problem = find_difference(run(device, path), path.with_suffix(".after").read_bytes())
        except wgpu.GPUError as error:
            problem = f"the peer refused it: {error}"
        agreed += not problem
        if problem:
            print(f"{path}: {problem}", flush=True)
    print(f"{agreed} of {len(paths)} programs agree with {adapter.summary}")
    return not paths or agreed < len(paths)


if __name__ == "__main__":
    sys.exit(main())
