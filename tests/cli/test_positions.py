"""The way that PTX takes its values: by position, with a type in front, and globals by name."""

from pathlib import Path

import pytest

KERNEL = Path(__file__).resolve().parent.parent / "kernels" / "globals.kir"
RUN = f"run {KERNEL} --entry count --block 1 --shared 16 --groups 1"


@pytest.mark.parametrize("device", ["cpu", "sim:sm_90"])
def test_positions_prefixes_and_globals(keel, device):
    line = f"{RUN} 0=i32:iota:3 1=-1 --repeat 2 --device {device}"
    printed = keel.json(f"{line} --print 0 --print counter --print table")["buffers"]
    assert printed == {"0": [0, 10, 2], "counter": [10], "table": [5, 6]}


def test_a_global_takes_a_value_and_a_type(keel):
    printed = keel.json(f"{RUN} out=u32:zeros:2 step=0 table=u16:0,0,9,0 counter=100 --print out")
    assert printed["buffers"]["out"] == [0, 109]


def test_mistakes_are_named(keel):
    keel.fails(f"{RUN} 0=u32:zeros:2 2=1", 1, "no parameter at position 2")
    keel.fails(f"{RUN} 0=u32:zeros:2", 1, "needs a value", "step")
    keel.fails(f"{RUN} 0=u32:zeros:2 1=0 counter=f64:1", 1, "no whole number of f64")
    keel.fails(f"run {KERNEL} 0=u32:zeros:2 1=0", 1, "--block")
    keel.fails("run examples/saxpy.wgsl x=f32:iota:4 y=zeros:4 a=1", 1, "takes no type")
