"""Generated kernels that need more than the registers hold."""

from pathlib import Path

LIVE_VALUES = 600
ROUNDS = 3
WORD = 2**32


def test_spilled_values_keep_apart_and_share_the_stack_in_turn(keel):
    lines, a = [], 7
    for _ in range(ROUNDS):
        kept = []
        lines.append("{")
        for i in range(LIVE_VALUES):
            lines.append(f"a = a * a + {i}u; let v{i} = a;")
            a = (a * a + i) % WORD
            kept.append(a)
        for i in reversed(range(LIVE_VALUES)):
            lines.append(f"a = (a ^ v{i}) * 5u + 1u;")
            a = ((a ^ kept[i]) * 5 + 1) % WORD
        lines.append("}")
    Path("live.wgsl").write_text(f"""
        @group(0) @binding(0) var<storage, read_write> o: u32;
        @compute @workgroup_size(1) fn main() {{ var a = o; {" ".join(lines)} o = a; }}""")

    run = "run live.wgsl o=7 --groups 1 --device sim:sm_90 --print o"
    assert keel.buffers(run, env={"KEEL_DEBUG": "validate"}) == {"o": [a]}
    assert 0 < keel.json("inspect live.wgsl")["entries"][0]["local_bytes"] <= 4 * LIVE_VALUES
