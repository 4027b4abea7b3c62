#!/usr/bin/env python3
"""Runs ZLUDA's PTX tests, and compares each output with what their mod.rs expects.

usage: zluda.py KEEL DIRECTORY DEVICE...
"""

import math
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

FORMATS = dict(
    zip(
        ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"],
        "BbHhIiQqefd",
        strict=True,
    )
)
CONSTANTS = {"NAN": math.nan, "INFINITY": math.inf, "NEG_INFINITY": -math.inf, "PI": math.pi}
SINE_ERROR = 2**-20.5  # What PTX allows sin.approx and cos.approx.
TEST = re.compile(r"^test_ptx(_warp|_with_32)?!\(\s*(\w+),(.*?)\);", re.M | re.S)


def number(text: str, kind: str) -> float:
    """One Rust literal, constant, or quotient of those."""
    if "/" in text:
        left, right = text.split("/")
        return number(left, kind) / number(right, kind)
    text = text.strip()
    if call := re.fullmatch(r".*::from_(\w+)\((.*)\)", text):
        if call[1] != "bits":
            return number(call[2], "f64")
        bits = int(number(call[2], "u64")).to_bytes(struct.calcsize(FORMATS[kind]), "little")
        return float(struct.unpack(FORMATS[kind], bits)[0])
    if "::" in text:
        name, largest = text.split("::")[-1], (1 << int(kind[1:]) - (kind[0] == "i")) - 1
        limits = {"MAX": largest, "max_value()": largest, "MIN": ~largest, "NAN.to_bits()": 0x7E00}
        return (CONSTANTS | limits)[name]
    text = re.sub(r"[ui](8|16|32|64)$" if "0x" in text else r"[uif](8|16|32|64)$", "", text)
    text = text.replace("_", "")
    return float(text) if kind[0] == "f" else int(text, 0)


def pack(array: str) -> tuple[str, bytes]:
    found = re.search(r"[ui](8|16|32|64)|(?<![0-9A-Fa-f]{3})f(16|32|64)", array)
    found = found or re.search(r"f(32|64)\b", array)
    kind = found[0] if found else "f64" if "." in array else "i32"
    kind = "u16" if "to_bits" in array else kind
    items, _, repeats = array.partition(";")
    values = [number(item, kind) for item in items.split(",") if item.strip()] * int(repeats or 1)
    return kind, struct.pack(f"{len(values)}{FORMATS[kind]}", *values)


def run(keel: str, kernel: Path, device: str, is_warp: bool, arrays: list[str]) -> str:
    kind, expected = pack(arrays[-1])
    with tempfile.TemporaryDirectory() as folder:
        heading = kernel.read_text().split(".entry")[1].split(")")[0]
        names = re.findall(r"\.param\s*\.\w+\s+(\w+)", heading)
        contents = [bytes(len(expected)) for _ in names]
        if not is_warp:
            contents[0] = pack(arrays[0])[1]
        command = [keel, "run", str(kernel), "--device", device, "--groups", "1"]
        command += ["--block", "64" if is_warp else "1", "--shared", "1024"]
        for name, data in zip(names, contents, strict=True):
            Path(folder, f"{name}.bin").write_bytes(data + bytes(256))
            command.append(f"{name}=u8:{folder}/{name}.bin")
        command += ["--save", f"{names[-1]}={folder}/result.bin"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            verdict = "refused" if "not supported" in done.stderr else "failed"
            return f"{verdict}: {done.stderr.strip()}"
        found = Path(folder, "result.bin").read_bytes()[: len(expected)]
    got, wanted = (
        [repr(x) for (x,) in struct.iter_unpack(FORMATS[kind], data)] for data in (found, expected)
    )
    if got == wanted:
        return "right"
    if re.search(r"(sin|cos)\.approx", kernel.read_text()) and all(
        abs(float(x) - float(y)) <= SINE_ERROR for x, y in zip(got, wanted, strict=True)
    ):
        return "right within the error of .approx"
    return f"different: {got[:8]}, expected {wanted[:8]}"


def main() -> int:
    keel, directory, *devices = sys.argv[1:]
    tests = TEST.findall(re.sub(r"//.*", "", Path(directory, "mod.rs").read_text()))
    tally: Counter[tuple[str, str]] = Counter()
    for device in devices:
        for form, name, body in tests:
            arrays = re.findall(r"\[(.*?)\]", body, re.S)
            verdict = run(keel, Path(directory, f"{name}.ptx"), device, form == "_warp", arrays)
            tally[device, verdict.split(":")[0]] += 1
            if not verdict.startswith(("right", "refused")):
                print(f"{name} on {device}: {verdict}")
    for (device, verdict), count in sorted(tally.items()):
        print(f"{device}: {count} {verdict}")
    return any(verdict in ("failed", "different") for _, verdict in tally)


if __name__ == "__main__":
    sys.exit(main())
