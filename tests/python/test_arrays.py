import math
import pickle

import keel
import numpy as np
import pytest

SUMMABLE = ["f2", "f4", "f8", "i4", "u4", "i8", "u8", "c8", "c16"]


def random(dtype, shape, seed=1):
    real, imaginary = np.random.default_rng(seed).uniform(0, 100, (2, *np.atleast_1d(shape)))
    kind = np.dtype(dtype).kind
    if kind in "iu":
        return (real * 1000 - (kind == "i") * 70000).astype(dtype)
    return ((real + 1j * imaginary if kind == "c" else real) / 100 - 0.3).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f4", "c16", "i1,f8", [("a", "f4", (2, 3))]])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0), (2, 3, 7)])
def test_data_comes_back_as_it_went(device, dtype, shape):
    data = np.ones(shape, dtype)
    on_device = keel.array(data, device=device)
    assert (on_device.shape, on_device.dtype, on_device.nbytes) == (shape, data.dtype, data.nbytes)
    np.testing.assert_array_equal(on_device.numpy(), data, strict=True)
    del on_device
    zeros = keel.zeros(shape, dtype, device=device)
    np.testing.assert_array_equal(zeros.numpy(), np.zeros(shape, dtype), strict=True)


def test_any_order_of_axes_is_taken(device):
    data = random("f4", (6, 4)).T[::-1, ::2]
    np.testing.assert_array_equal(keel.array(data, device=device), data)
    assert keel.array([1, 2], "u4", device=device).numpy().tolist() == [1, 2]


def test_slices_and_assignments_follow_numpy(device):
    rng = np.random.default_rng(7)
    expected = random("i4", (23, 3))
    actual = keel.array(expected, device=device)
    for step in range(60):
        start, other = rng.integers(-25, 25, 2)
        rows = slice(start, rng.integers(-25, 25))
        count = len(expected[rows])
        other = abs(other) % (24 - count)
        if step % 3 == 0:
            actual[rows], expected[rows] = actual[other : other + count], expected[other:][:count]
        elif step % 3 == 1:
            actual[rows] = expected[rows] = random("i4", (count, 3), step)
        else:
            actual[rows][1:] = expected[rows][1:] = step
        np.testing.assert_array_equal(actual[rows].numpy(), expected[rows], strict=True)
        np.testing.assert_array_equal(actual.numpy(), expected)


def test_to_copies_between_devices(device):
    here = keel.array([1.0, 2.0, 3.0], device=device)
    other = "sim:sm_90" if device == "cpu" else "cpu"
    there = here[1:].to(other)
    here[:] = 0
    assert here.to(device) is here
    assert (there.device.id, there.numpy().tolist()) == (other, [2, 3])
    here[:2] = there
    assert here.numpy().tolist() == [2, 3, 0]


@pytest.mark.parametrize(
    ("wrong", "error", "words"),
    [
        (lambda a: a[::2], ValueError, "contiguous"),
        (lambda a: a[0], TypeError, "one slice"),
        (lambda a: a.__setitem__(slice(2), [1, 2, 3]), ValueError, "broadcast"),
        (lambda a: a.dot(a[1:]), ValueError, "shape"),
        (lambda a: a.dot(keel.zeros(4, "f8")), TypeError, "dtype"),
        (lambda a: a.dot(np.zeros(4, "f4")), TypeError, "keel.Array"),
        (lambda a: a.to("tpu"), ValueError, "tpu"),
        (pickle.dumps, TypeError, "numpy"),
        (lambda _: keel.zeros(4, "i1").sum(), TypeError, "int8"),
        (lambda _: keel.zeros(-1), ValueError, "negative"),
        (lambda _: keel.zeros(2**58), MemoryError, "bytes"),
        (lambda _: keel.array(["one"]), TypeError, "numbers"),
        (lambda _: keel.array([None]), TypeError, "object"),
        (lambda _: keel.array(np.zeros(2, ">f4")), TypeError, "byte order"),
    ],
)
def test_misuse_is_refused(wrong, error, words):
    with pytest.raises(error, match=words):
        wrong(keel.zeros(4))


def exact_sum(terms):
    if terms.dtype.kind == "c":
        return complex(math.fsum(terms.real), math.fsum(terms.imag))
    return math.fsum(terms) if terms.dtype.kind == "f" else sum(terms.tolist())


@pytest.mark.parametrize("dtype", SUMMABLE)
@pytest.mark.parametrize("count", [0, 1, 5001])
def test_sum_and_dot_are_accurate_and_the_same_on_each_device(device, dtype, count):
    x, y = random(dtype, count + 1, seed=2), random(dtype, count + 1, seed=3)
    results = []
    for where in [device, "cpu"]:
        a, b = keel.array(x, device=where)[1:], keel.array(y, device=where)[:-1]
        results.append(np.array([a.sum(), a.dot(b)]))
    assert results[0].tobytes() == results[1].tobytes()
    assert results[0].dtype == x.sum().dtype

    wide = np.result_type(dtype, {"i": "i8", "u": "u8"}.get(x.dtype.kind, "f8"))
    expected = [exact_sum(x[1:].astype(wide)), exact_sum(x[1:].astype(wide) * y[:-1])]
    if wide.kind in "iu":
        assert results[0].tolist() == expected
    else:
        np.testing.assert_allclose(results[0], expected, rtol=max(np.finfo(dtype).eps, 1e-14))


def test_a_negative_length_is_named():
    with pytest.raises(ValueError, match="negative length"):
        keel.zeros((2, -1))


def test_numpy_sums_on_the_device():
    assert np.sum(keel.array(np.arange(5))) == 10
    with pytest.raises(ValueError, match="only all"):
        np.sum(keel.zeros((2, 2)), axis=0)


def test_a_sum_of_many_launches_and_rounds(monkeypatch):
    monkeypatch.setattr("keel._reduce.MAX_TERMS", 10_000)
    monkeypatch.setattr("keel._reduce.MAX_GROUPS", 3)
    assert keel.array(np.arange(25_000).reshape(-1, 5)).sum() == 25_000 * 24_999 // 2
