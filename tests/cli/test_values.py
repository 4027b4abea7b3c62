"""Each form of NAME and VALUE, in and out. NumPy writes the inputs and reads the outputs."""

import io
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

BODY = "struct Body { position: vec3f, id: u32, spin: vec2f, mass: f64 }"
BODY_DTYPE = np.dtype([("position", "f4", 3), ("id", "u4"), ("spin", "f4", 2), ("mass", "f8")])
TABLE = "struct Head { scale: f32, size: vec2u } struct Table { head: Head, rows: array<vec3i> }"


def through(keel, type_name, array, declarations=""):
    np.save("in.npy", array)
    keel(keel.holder(type_name, declarations) + " v=in.npy --save v=out.npy")
    return np.load("out.npy")


def assert_same(got, expected, dtype):
    assert (got.dtype, got.shape) == (np.dtype(dtype), expected.shape)
    assert_array_equal(got, expected.astype(dtype))


@pytest.mark.parametrize(
    "type_name, value, expected",
    [
        ("array<f32>", "1,-2.5,1e3", [1, -2.5, 1000]),
        ("array<f32>", "'1, 2 ,+3'", [1, 2, 3]),
        ("array<u32>", "0xff,4294967295,1e3,010", [255, 2**32 - 1, 1000, 10]),
        ("array<i64>", "-9223372036854775808,9007199254740993", [-(2**63), 2**53 + 1]),
        ("array<f64>", "inf,-inf,nan", ["Infinity", "-Infinity", "NaN"]),
        ("array<i32>", "zeros:2", [0, 0]),
        ("array<vec3f>", "iota:2", [[0, 1, 2], [3, 4, 5]]),
        ("array<atomic<u32>, 3>", "iota:3", [0, 1, 2]),
        ("mat2x3f", "1,2,3,4,5,6", [[1, 2, 3], [4, 5, 6]]),
        ("vec3u", "zeros:3", [0, 0, 0]),
        ("i32", "-7", [-7]),
    ],
)
def test_lists_and_generators(keel, type_name, value, expected):
    assert keel.buffers(f"{keel.holder(type_name)} v={value} --print v") == {"v": expected}


def test_random_values_are_uniform_repeatable_and_differ_by_name(keel):
    line = (
        "run examples/saxpy.wgsl x=random:20000 y=random:20000 a=0 --groups 1 --print x --print y"
    )
    first = keel.buffers(line)
    x, y = np.array(first["x"]), np.array(first["y"])
    assert first == keel.buffers(line)
    assert x.min() >= 0 and x.max() < 1
    assert np.histogram(x, 10, (0, 1))[0].min() > 1800
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.03


def test_a_struct_takes_a_list_or_its_fields(keel):
    run = keel.holder("Table", TABLE)
    table = {"head": {"scale": 0.5, "size": [3, 4]}, "rows": [[5, 6, 7], [8, 9, 10]]}
    for values in [
        "v=0.5,3,4,5,6,7,8,9,10",
        "v.rows=5,6,7,8,9,10 v.head=0.5,3,4",
        "0.0.head.scale=0.5 v.head.size=3,4 v.rows=5,6,7,8,9,10",
        "v.head.scale=0.5 v=iota:2 v.head.size=3,4 v.rows=5,6,7,8,9,10",
    ]:
        got = keel.buffers(f"{run} {values} --print v --print v.rows --save v=out.bin")
        assert got == {"v": [table], "v.rows": table["rows"]}
        assert Path("out.bin").read_bytes() == struct.pack("<f4x2I3i4x3i4x", 0.5, *range(3, 11))


def test_text_has_a_line_for_each_element(keel):
    assert keel(keel.holder("array<vec2f>") + " v=0.1,2,3,4 --print v")[0] == "0.1 2\n3 4\n"
    out, _ = keel(keel.holder("Table", TABLE) + " v=iota:1 --print v --print v.head.size")
    assert out == "# v\nhead: 0 1 2\nrows: 3 4 5\n# v.head.size\n1 2\n"


@pytest.mark.parametrize("type_name, dtype", [("f32", "f4"), ("f64", "f8"), ("u64", "u8")])
def test_printed_numbers_read_back_exactly(keel, type_name, dtype):
    values = np.frombuffer(random.Random(1).randbytes(40000), dtype)
    values = np.append(values[np.isfinite(values)], np.array([-0.0, 1]).astype(dtype))
    values.tofile("in.bin")
    line = keel.holder(f"array<{type_name}>") + " v=in.bin --print v"
    assert np.array(keel.buffers(line)["v"], dtype).tobytes() == values.tobytes()
    assert np.loadtxt(io.StringIO(keel(line)[0]), dtype).tobytes() == values.tobytes()


def test_a_raw_file_is_bound_whole(keel):
    data = struct.pack("<6f", *range(6))
    Path("in.bin").write_bytes(data)
    line = keel.holder("array<vec3f>") + " v=in.bin --print v --save v=out.bin"
    assert keel.buffers(line) == {"v": [[0, 1, 2]]}
    assert Path("out.bin").read_bytes() == data


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("axis_order", "CF")
def test_npy_versions_and_orders(keel, version, byte_order, axis_order):
    array = np.arange(30, dtype=byte_order + "f4").reshape(5, 2, 3).copy(axis_order)
    with open("in.npy", "wb") as file:
        npy.write_array(file, array, (version, 0))
    before = Path("in.npy").read_bytes()
    keel(keel.holder("array<mat2x3f>") + " v=in.npy --save v=out.npy")
    assert_same(np.load("out.npy"), array, "<f4")
    assert Path("in.npy").read_bytes() == before


@pytest.mark.parametrize(
    "type_name, shape, saved_shape",
    [
        ("array<vec3f>", (4, 3), (4, 3)),
        ("array<vec3f>", (12,), (4, 3)),
        ("array<vec3f>", (2, 2, 3), (4, 3)),
        ("array<f32>", (3, 4), (12,)),
        ("array<mat2x2f>", (3, 4), (3, 2, 2)),
        ("array<array<f32, 4>, 3>", (3, 4), (3, 4)),
        ("mat3x4f", (3, 4), (3, 4)),
        ("f32", (), ()),
    ],
)
def test_npy_shapes(keel, type_name, shape, saved_shape):
    array = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    assert_same(through(keel, type_name, array), array.reshape(saved_shape), "f4")


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", "f8"]
)
def test_other_types_convert_when_nothing_is_lost(keel, dtype):
    array = np.array([0, 1, 100]).astype(dtype)
    assert_same(through(keel, "array<f32>", array), array, "f4")
    assert_same(through(keel, "array<i32>", array), array, "i4")


def test_floats_round_and_complex_numbers_are_pairs(keel):
    array = np.array([0.1, 1e-60, np.inf, np.nan])
    assert_same(through(keel, "array<f32>", array), array, "f4")
    pairs = through(keel, "array<vec2f>", np.array([1 + 2j, 3 - 4j]))
    assert pairs.tolist() == [[1, 2], [3, -4]]


@pytest.mark.parametrize(
    "type_name, array, words",
    [
        ("array<f32>", np.array([1, 2**24 + 1]), "i64 value 16777217"),
        ("array<f64>", np.array([2**64 - 1], "u8"), "18446744073709551615"),
        ("array<f32>", np.array([1e300]), "1e+300"),
        ("array<u32>", np.array([3, -1]), "value -1"),
        ("array<i32>", np.array([2**31]), "2147483648"),
        ("array<i32>", np.array([0.5]), "0.5"),
        ("array<i32>", np.array([np.nan]), "nan"),
        ("array<vec3f>", np.zeros((3, 4)), "shape (3, 4)"),
        ("array<mat2x3f>", np.zeros((5, 3, 2)), "shape (5, 3, 2)"),
        ("array<vec3f>", np.zeros(7), "3 for each element"),
        ("array<f32, 8>", np.zeros(7), "too small"),
        ("array<f32>", np.zeros((0, 3)), "no elements"),
        ("array<f32>", np.array(["one"]), "not integers or floats"),
        ("array<f32>", np.array([None]), "not integers or floats"),
        ("array<f32>", np.zeros(2, BODY_DTYPE), "has no fields"),
        ("array<Body>", np.zeros(2, [("position", "f4", 3)]), "lack the field 'id'"),
    ],
)
def test_an_array_that_does_not_fit(keel, type_name, array, words):
    np.save("in.npy", array)
    keel.fails(keel.holder(type_name, BODY) + " v=in.npy --save v=out.npy", 1, words)


def test_records_fill_structs_by_name(keel):
    rows = [((1, 2, 3), 4, (5, 6), 7), ((8, 9, 10), 11, (12, 13), 14)]
    bodies = np.array(rows, BODY_DTYPE)
    fields = [("id", "u1"), ("mass", ">f8"), ("other", ">i4"), ("spin", ">f4", 2)]
    shuffled = np.zeros(2, np.dtype([*fields, ("position", ">f8", 3)], align=True))
    for name in BODY_DTYPE.names:
        shuffled[name] = bodies[name]
    for array in [bodies, shuffled, np.arange(1, 15).reshape(2, 7)]:
        assert_same(through(keel, "array<Body>", array, BODY), bodies, BODY_DTYPE)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_nested_structs_and_any_names_go_out_and_in_again(keel):
    run = keel.holder("Table", TABLE.replace("scale", "λ"))
    first = keel.buffers(f"{run} v=iota:2 --print v --save v=out.npy")
    table = np.load("out.npy")
    assert table["head"]["λ"] == 0
    assert table["rows"].tolist() == [[3, 4, 5], [6, 7, 8]]
    np.save("in.npy", table)
    assert keel.buffers(f"{run} v=in.npy --print v") == first


def test_an_array_from_a_pipe(keel):
    array = np.arange(700000, dtype="u4")
    np.save(stream := io.BytesIO(), array)
    keel(keel.holder("array<u32>") + " v=/dev/stdin --save v=out.npy", stdin=stream.getvalue())
    assert_same(np.load("out.npy"), array, "u4")


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:40], "truncated"),
        (lambda data: data[:3], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: data + data, "several arrays"),
        (lambda data: b"1,2,3\n" * 9, "not a .npy file"),
        (lambda data: data[:6] + b"\x09" + data[7:], "version"),
        (lambda data: data.replace(b"shape", b"shope"), "damaged"),
        (lambda data: data.replace(b"(8,), }" + b" " * 19, b"(%d,), }" % 2**64), "more data"),
    ],
)
def test_a_damaged_file(keel, damage, words):
    np.save("in.npy", np.zeros(8, "f4"))
    Path("in.npy").write_bytes(damage(Path("in.npy").read_bytes()))
    keel.fails(keel.holder("array<f32>") + " v=in.npy --save v=out.npy", 1, "in.npy", words)
