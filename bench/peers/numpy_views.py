"""numpy_views.py NAME FILE: prints the microseconds of one row of views.cpp in NumPy.

FILE holds a square of floats, and gets the result.
"""
import math
import sys
import timeit

import numpy as np

name, path = sys.argv[1:]
x = np.fromfile(path, dtype=np.float32)
x = x.reshape(math.isqrt(x.size), -1)
y = np.zeros_like(x)
bias = x[0].copy()

# None of these allocates.
run = {
    "bias": lambda: np.add(x, bias, out=y),
    "interior": lambda: np.multiply(x[1:-1, 1:-1], np.float32(2), out=y[1:-1, 1:-1]),
    "transposed": lambda: np.copyto(y, x.T),
}[name]

run()
y.tofile(path)
count = int(0.01 / timeit.timeit(run, number=1)) + 1
print(min(timeit.repeat(run, number=count, repeat=5)) / count * 1e6)
