"""check.py BRIDGE: NumPy's strided tensors go into Lathe through DLPack, and Lathe's come back."""
import ctypes
import sys
import unittest
import weakref

import numpy as np

bridge = ctypes.CDLL(sys.argv.pop(1))
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_New.restype = ctypes.py_object
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


class Refused(Exception):
    pass


def taken(array):
    """The array's tensor, whose deleter is now Lathe's to call."""
    capsule = ctypes.py_object(array.__dlpack__(max_version=(1, 0)))
    tensor = python.PyCapsule_GetPointer(capsule, FRESH)
    python.PyCapsule_SetName(capsule, USED)
    return ctypes.c_void_p(tensor)


def call(function, *arguments):
    function.restype = ctypes.c_char_p
    message = function(*(taken(a) if isinstance(a, np.ndarray) else a for a in arguments))
    if message:
        raise Refused(message.decode())


class View:
    """One of Lathe's views of an array, for np.from_dlpack."""

    def __init__(self, array, name):
        self.tensor = ctypes.c_void_p()
        call(bridge.view_of, array, name.encode(), ctypes.byref(self.tensor))

    def __dlpack__(self, **_):
        return python.PyCapsule_New(self.tensor, FRESH, None)

    def __dlpack_device__(self):
        return 1, 0


def numbered():
    return np.arange(5 * 6 * 7, dtype=np.float32).reshape(5, 6, 7).copy()


WRITABLE = {
    "dense": lambda m: m,
    "transposed": lambda m: m.transpose(2, 0, 1),
    "stepped": lambda m: m[1::2, :5, ::3],
    "flipped": lambda m: m[::-1, :, ::-1],
    "all of those": lambda m: m[3, ::-2, 1:].T,
    "column": lambda m: m[2, :, 4],
    "new axis": lambda m: m[:, None, 3],
    "empty": lambda m: m[:, 3:3, ::2],
    "rank 0": lambda m: m[1, 2, 3, ...],
}
READABLE = WRITABLE | {
    "broadcast": lambda m: np.broadcast_to(m[1, :, 2:3], (3, 6, 4)),
    "windows": lambda m: np.lib.stride_tricks.sliding_window_view(m[0, 0], 3),
}
RETURNED = {
    "transposed": lambda m: m.swapaxes(1, 2),
    "permuted": lambda m: m.transpose(2, 0, 1),
    "stepped": lambda m: m[:, :, 1:5:2],
    "flipped": lambda m: m[:, ::-1],
    "column": lambda m: m[1, :, 2],
    "element": lambda m: m[1, 2, 3, ...],
    "broadcast": lambda m: np.broadcast_to(m[0, 1], (2, m.shape[2])),
}


class Tensors(unittest.TestCase):
    def assert_same(self, got, expected):
        np.testing.assert_array_equal(got, expected, strict=True)

    def test_lathe_reads_each_layout(self):
        for name, view in READABLE.items():
            with self.subTest(name):
                array = view(numbered())
                got = np.full(array.shape, -1, np.float32)
                call(bridge.read_elements, array, ctypes.c_void_p(got.ctypes.data), ctypes.c_size_t(got.size))
                self.assert_same(got, array)

    def test_lathe_writes_each_layout_and_nothing_else(self):
        for name, view in WRITABLE.items():
            with self.subTest(name):
                got, expected, other = numbered(), numbered(), view(numbered() ** 2)
                call(bridge.subtract, view(got), other, view(got))
                view(expected)[...] -= other
                self.assert_same(got, expected)

    def test_lathe_broadcasts_as_numpy_does(self):
        m = numbered()
        for a, b in (m, m[0, 0, ::-1]), (m[:, :1], m[0, :, 2:3]), (m[1, 1, 1, ...], m.T):
            with self.subTest(f"{a.shape} - {b.shape}"):
                got = np.zeros_like(a - b)
                call(bridge.subtract, a, b, got)
                self.assert_same(got, a - b)

    def test_two_tensors_of_one_array_overlap(self):
        m = np.arange(70 * 70, dtype=np.float32).reshape(70, 70)
        expected = m.T - m[::-1]
        call(bridge.subtract, m.T, m[::-1], m)
        self.assert_same(m, expected)

    def test_a_tensor_that_repeats_is_not_written(self):
        row = numbered()[0, 0]
        with self.assertRaisesRegex(Refused, "read-only"):
            call(bridge.subtract, row, row, np.broadcast_to(row, (2, 7)))
        with self.assertRaisesRegex(Refused, "repeat"):
            call(bridge.subtract, row, row, np.lib.stride_tricks.as_strided(row, (2, 7), (0, 4)))
        self.assert_same(row, numbered()[0, 0])

    def test_numpy_takes_views_with_no_copy(self):
        for m in numbered(), numbered().T[::-1]:
            for name, view in RETURNED.items():
                with self.subTest(name):
                    got = np.from_dlpack(View(m, name))
                    self.assert_same(got, view(m))
                    self.assertEqual((got.ctypes.data, got.strides), (view(m).ctypes.data, view(m).strides))
                    self.assertEqual(got.flags.writeable, name != "broadcast")

    def test_numpy_takes_lathes_own_buffers(self):
        m = numbered()[:, ::-2]
        self.assert_same(np.from_dlpack(View(m, "sum")), np.array(m.sum()))
        self.assert_same(np.from_dlpack(View(m, "sums")), m.sum(axis=1).T)

    def test_an_array_lives_as_long_as_its_last_view(self):
        m = numbered()
        alive = weakref.ref(m)
        view = np.from_dlpack(View(m, "flipped"))
        del m
        self.assertIsNotNone(alive())
        del view
        self.assertIsNone(alive())


unittest.main()
