#!/usr/bin/env python3
"""Runs the Amber compute scripts under a directory, against their own expected values.

    amber.py KEEL DIRECTORY DEVICE...

It reads the parts of AmberScript and VkScript that buffers and compute pipelines need. A script
that needs more is out of scope. Compiled shaders are kept in DIRECTORY/.shaders.
"""

import hashlib
import json
import math
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

CODES = {"int8": "b", "int16": "h", "int32": "i", "int64": "q", "int": "i"}
CODES |= {"u" + name: code.upper() for name, code in CODES.items()}
CODES |= {"float16": "e", "float": "f", "double": "d"}
DEFAULT_PERCENT = 1e-4  # Amber's own margin for floats.


class Outcome(Exception):
    """Ends a script early. Its arguments are the outcome and the reason."""


@dataclass
class Format:
    """Scalars in rows of 1 to 4. A row of 3 takes the room of 4."""

    code: str
    rows: int = 1
    columns: int = 1

    @staticmethod
    def parse(name: str) -> "Format":
        shape = re.fullmatch(r"([iu]?)(?:vec|mat(\d)x)(\d)(?:<(\w+)>)?", name)
        scalar = shape[4] or {"i": "int", "u": "uint", "": "float"}[shape[1]] if shape else name
        scalar = scalar.removesuffix("_t")
        if scalar not in CODES:
            raise Outcome("out of scope", f"the format {name}")
        return Format(CODES[scalar], *((int(shape[3]), int(shape[2] or 1)) if shape else ()))

    def offset(self, index: int) -> int:
        return (index // 3 * 4 + index % 3 if self.rows == 3 else index) * struct.calcsize(
            self.code
        )

    def pack(self, word: str) -> bytes:
        size = struct.calcsize(self.code)
        if "x" in word or (self.code not in "efd" and "." not in word):
            return (int(word, 16 if "x" in word else 10) % 256**size).to_bytes(size, "little")
        if self.code == "e":  # Amber cuts a float to fit, and does not round it.
            cut = int.from_bytes(struct.pack("f", float(word)), "little") >> 13 << 13
            return struct.pack("e", *struct.unpack("f", cut.to_bytes(4, "little")))
        return struct.pack(self.code, float(word) if self.code in "efd" else int(float(word)))

    def write(self, data: bytearray, start: int, words: list[str]) -> None:
        data.extend(bytes(max(start + self.offset(len(words)) - len(data), 0)))
        for index, word in enumerate(words):
            at, packed = start + self.offset(index), self.pack(word)
            data[at : at + len(packed)] = packed

    def check(self, data: bytearray, start: int, words: list[str], margin: str | None) -> None:
        margin = margin or f"{DEFAULT_PERCENT if self.code in 'efd' else 0}%"
        for index, word in enumerate(words):
            (found,) = struct.unpack_from(self.code, data, start + self.offset(index))
            (wanted,) = struct.unpack(self.code, self.pack(word))
            most = float(margin[:-1]) / 100 * abs(wanted) if "%" in margin else float(margin)
            both_nan = math.isnan(found) and math.isnan(wanted)
            if not (found == wanted or both_nan or abs(found - wanted) <= most):
                raise Outcome("wrong", f"value {index} from byte {start} is {found}, not {wanted}")


@dataclass
class Pipeline:
    shader: Path = Path()
    options: list[str] = field(default_factory=list)
    bindings: dict[str, str] = field(default_factory=dict)  # By GROUP.BINDING, or "bytes".


def run_tool(*command: str | Path, text: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


@dataclass
class Script:
    keel: str
    device: str
    path: Path
    cache: Path
    buffers: dict[str, bytearray] = field(default_factory=dict)
    formats: dict[str, Format] = field(default_factory=dict)
    checks: int = 0

    def compile(self, text: str, is_glsl: bool, target: str) -> Path:
        out = self.cache / (hashlib.sha256((target + text).encode()).hexdigest() + ".spv")
        glsl = ["glslangValidator", "-V", "--stdin", "-S", "comp"]
        tool = [*glsl, "--target-env", target.replace("spv", "spirv")]
        if not is_glsl:
            tool = ["spirv-as", "--target-env", target, "-"]
        if not out.exists() and run_tool(*tool, "-o", out, text=text).returncode:
            raise Outcome("out of scope", f"{tool[0]} cannot build it")
        return out

    def run_keel(self, *arguments: str | Path) -> str:
        result = run_tool(self.keel, *arguments)
        if result.returncode:
            refused = "does not support" in result.stderr
            raise Outcome("refused" if refused else "wrong", result.stderr.split(": ")[-1].strip())
        return result.stdout

    def launch(self, pipeline: Pipeline, groups: list[str]) -> None:
        shown = json.loads(self.run_keel("inspect", pipeline.shader, "--json", "--target", "cpu"))
        with tempfile.TemporaryDirectory() as folder:
            arguments, files, seen = [], [], Counter[str]()
            for parameter in shown["parameters"]:
                place = "{group}.{binding}".format(**parameter) if "group" in parameter else "bytes"
                names = pipeline.bindings.get(place, "").split()[seen[place] :]
                seen[place] += 1  # The buffers of an array share their place.
                for name in names[:1]:
                    file = Path(folder, f"{len(files)}.bin")
                    # The command wants the padding at a type's end, which a launch does not.
                    padding = parameter["type"]["size_bytes"] - parameter.get("min_bytes", 0)
                    short = len(self.buffers[name]) < parameter["type"]["size_bytes"]
                    file.write_bytes(self.buffers[name] + bytes(max(padding, 0) * short))
                    files.append((name, file, bytes(self.buffers[name])))
                    value = f"{parameter['name']}={file}"
                    arguments += [value, "--save", value]
            arguments += [*pipeline.options, "--groups", ",".join(groups)]
            self.run_keel("run", pipeline.shader, "--device", self.device, *arguments)
            for name, file, before in files:  # One buffer may be bound twice.
                for at, (old, new) in enumerate(zip(before, file.read_bytes(), strict=False)):
                    if new != old:
                        self.buffers[name][at] = new

    def read_buffer(self, words: list[str], lines: Iterator[list[str]]) -> None:
        if words[2] != "DATA_TYPE":
            raise Outcome("out of scope", "images")
        form = self.formats[words[1]] = Format.parse(words[3])
        if "DATA" in words:
            values = words[words.index("DATA") + 1 :]
            while "END" not in values:
                values += next(lines)
            values.pop()
        else:
            count, how, first, *rest = words[words.index("SIZE") + 1 :]
            values = [first] * int(count) * form.rows * form.columns
            if how == "SERIES_FROM":
                values = [str(float(first) + i * float(rest[1])) for i in range(len(values))]
            elif how == "FILE":
                values = re.sub("#.*", "", (self.path.parent / rest[0]).read_text()).split()
        form.write(self.buffers.setdefault(words[1], bytearray()), 0, values)

    def expect(self, words: list[str]) -> None:
        self.checks += 1
        if words[2] == "EQ_BUFFER":
            if self.buffers[words[1]] != self.buffers[words[3]]:
                raise Outcome("wrong", f"{words[1]} differs from {words[3]}")
        elif "EQ" in words:
            margin = words[5] if words[4] == "TOLERANCE" else None
            values = words[words.index("EQ") + 1 :]
            self.formats[words[1]].check(self.buffers[words[1]], int(words[3]), values, margin)
        else:
            raise Outcome("out of scope", "a comparison other than equality")

    def run_amber_script(self, text: str) -> None:
        shaders, pipelines, pipeline = {}, {}, Pipeline()
        pattern = re.compile(
            r"^SHADER compute (\w+) (\S+)(?: TARGET_ENV (\S+))?(.*?)^END", re.S | re.M
        )
        for name, language, target, source in pattern.findall(text):
            is_glsl = language == "GLSL"
            shaders[name] = self.compile(source, is_glsl, target or f"spv1.{0 if is_glsl else 4}")
        lines = (line.split("#")[0].split() for line in pattern.sub("", text).splitlines())
        for words in lines:
            match words:
                case ["BUFFER", *_]:
                    self.read_buffer(words, lines)
                case ["PIPELINE", _, name]:
                    pipeline = pipelines[name] = Pipeline()
                case ["ATTACH", name, *rest]:
                    pipeline.shader = shaders[name]
                    for number, value in re.findall(
                        r"SPECIALIZE (\d+) AS \w+ (\S+)", " ".join(rest)
                    ):
                        pipeline.options += ["--set", f"{number}={value}"]
                case ["BIND", _, name, "AS", "push_constant"]:
                    pipeline.bindings["bytes"] = name
                case ["BIND", _, *names, "AS", _, "DESCRIPTOR_SET", group, "BINDING", binding]:
                    pipeline.bindings[f"{group}.{binding}"] = " ".join(names)
                case ["RUN", name, *groups]:
                    self.launch(pipelines[name], groups)
                case ["EXPECT", *_]:
                    self.expect(words)
                case [word, *_] if not re.match("END|DEVICE_|SUBGROUP|FULLY_POPULATED", word):
                    raise Outcome("out of scope", f"the command {word} in this form")

    def run_vk_script(self, text: str) -> None:
        sections = dict(re.findall(r"^\[([^\]\n]*)\]\s*$(.*?)(?=^\[|\Z)", text, re.S | re.M))
        pipeline = Pipeline(self.compile(sections["compute shader spirv"], False, "spv1.4"))
        for line in sections["test"].replace("\\\n", " ").splitlines():
            match line.split("#")[0].replace(":", ".").split():
                case ["ssbo", place, "subdata", form, start, *values] | [
                    "uniform",
                    "ubo",
                    place,
                    form,
                    start,
                    *values,
                ]:
                    pipeline.bindings[place] = place
                    data = self.buffers.setdefault(place, bytearray())
                    Format.parse(form).write(data, int(start), values)
                case ["ssbo", place, size]:
                    pipeline.bindings[place] = place
                    Format("B").write(self.buffers.setdefault(place, bytearray()), int(size), [])
                case ["compute", "entrypoint", name]:
                    pipeline.options = ["--entry", name]
                case ["compute", *groups]:
                    self.launch(pipeline, groups)
                case ["probe", "ssbo", form, place, start, "==", *values]:
                    self.checks += 1
                    Format.parse(form).check(self.buffers[place], int(start), values, None)
                case [word, *_]:
                    raise Outcome("out of scope", f"the command {word} in this form")

    def run(self, text: str) -> tuple[str, str]:
        try:
            if re.search(r"SHADER (vertex|fragment)|\[(vertex|fragment)|^IMAGE", text, re.M):
                raise Outcome("out of scope", "graphics or images")
            (self.run_amber_script if text.startswith("#!amber") else self.run_vk_script)(text)
        except Outcome as outcome:
            return outcome.args[0], outcome.args[1]
        return ("passed", "") if self.checks else ("ran", "it expects nothing")


def main() -> int:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    keel, root, devices = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    (cache := root / ".shaders").mkdir(exist_ok=True)
    tally = Counter[tuple[str, str, str]]()
    for path in sorted(root.rglob("*.amber")):
        text = path.read_text()
        for device in devices if re.search(r"SHADER compute|\[compute shader", text) else []:
            outcome, reason = Script(keel, device, path, cache).run(text)
            tally[device, outcome, "" if outcome == "wrong" else reason] += 1
            if outcome in ("wrong", "refused"):
                print(f"{outcome} {path} on {device}: {reason}", flush=True)
    for (device, outcome, reason), count in sorted(tally.items()):
        print(f"{device}: {count} {outcome} {reason}")
    return any(outcome == "wrong" for _, outcome, _ in tally)


if __name__ == "__main__":
    sys.exit(main())
