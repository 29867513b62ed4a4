"""Both directions, against numpy itself."""

import unittest
import weakref
from typing import Any

import _arrays
import numpy as np
from arrays import Array, saxpy


class BeforeVersionOne:
    """Wraps a producer, and knows only the old protocol."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, /, *, stream: None = None) -> Any:
        return self.array.__dlpack__(stream=stream)


class FromNumpy(unittest.TestCase):
    def test_a_kernel_writes_the_array_in_place(self) -> None:
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        whole = np.ones((4, 3), np.float32)
        saxpy(2, x, whole[1:3])
        saxpy(1, BeforeVersionOne(x), BeforeVersionOne(whole[1:3]))
        self.assertEqual(whole.tolist(), [[1, 1, 1], [1, 4, 7], [10, 13, 16], [1, 1, 1]])

    def test_a_scalar_an_empty_array_and_a_column_of_one_are_contiguous(self) -> None:
        for y in [np.ones((), np.float32), np.ones((0, 3), np.float32), np.ones((1, 4), "f4").T]:
            saxpy(2, y.copy(), y)
            self.assertTrue((y == 3).all())

    def test_a_read_only_array_is_read_and_never_written(self) -> None:
        x, y = np.frombuffer(np.float32(5).tobytes(), np.float32), np.ones(1, np.float32)
        saxpy(1, x, y)
        self.assertEqual(y.tolist(), [6])
        with self.assertRaisesRegex(BufferError, "read-only"):
            saxpy(1, y, x)

    def test_the_deleter_is_called_whether_or_not_the_array_is_taken(self) -> None:
        misaligned = np.zeros(17, np.uint8)[1:].view(np.float32)
        cases: list[tuple[Any, str | None]] = [
            (np.ones(4, np.float32), None),
            (np.ones(4, np.float64), "holds float64, not float32"),
            (np.ones(8, np.float32)[::2], "contiguous"),
            (np.ones(4, np.float32)[::-1], "contiguous"),
            (np.ones(5, np.float32), "shapes differ"),
            (misaligned, "cannot be the address"),
        ]
        del misaligned
        while cases:
            x, refusal = cases.pop()
            y = np.ones(4, np.float32)
            references = [weakref.ref(x), weakref.ref(y)]
            if refusal is None:
                saxpy(1, x, y)
            else:
                with self.assertRaisesRegex(BufferError, refusal):
                    saxpy(1, x, y)
            del x, y
            self.assertEqual([reference() for reference in references], [None, None], refusal)

    def test_a_capsule_is_taken_only_once(self) -> None:
        capsule = np.ones(4, np.float32).__dlpack__()
        with self.assertRaisesRegex(BufferError, "unused"):
            _arrays.saxpy(1, capsule, capsule)


class ToNumpy(unittest.TestCase):
    def tearDown(self) -> None:
        self.assertEqual(_arrays.used_bytes(), 0)

    def test_numpy_waits_for_the_work_and_sees_the_same_memory(self) -> None:
        array = Array(2000, 3000, 1.5)
        first, second = np.from_dlpack(array), np.from_dlpack(array)
        self.assertEqual((first[-1, -1], first.shape, first.dtype), (1.5, (2000, 3000), "f4"))
        first[7, 9] = 4
        saxpy(2, np.ones_like(first), array)
        self.assertEqual((second[7, 9], second[0, 0]), (6, 3.5))

    def test_the_memory_lasts_until_numpy_lets_go(self) -> None:
        for wrap in (lambda array: array, BeforeVersionOne):
            view = np.from_dlpack(wrap(Array(2, 2, 7)))
            other = np.from_dlpack(Array(2, 2, 8))
            self.assertEqual((view.sum(), other.sum(), _arrays.used_bytes()), (28, 32, 512))
            del view, other

    def test_a_capsule_that_nobody_takes_frees_the_memory(self) -> None:
        for max_version in [None, (1, 0)]:
            capsule = Array(2, 2, 7).__dlpack__(max_version=max_version)
            self.assertEqual(_arrays.used_bytes(), 256)
            del capsule

    def test_an_empty_array_keeps_its_shape(self) -> None:
        self.assertEqual(np.from_dlpack(Array(0, 3, 1)).shape, (0, 3))
