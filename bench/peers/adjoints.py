"""adjoints.py WARP|DRJIT PROBLEM SIZE FILE: the problems of adjoints.cpp, on the CPU.

FILE holds the inputs as doubles, and gets the gradients. It prints the microseconds of a forward and a backward
pass, and those to the first gradient with no cache. Importing and starting the library are not counted.
"""
import os
import sys
import tempfile
import time

import numpy as np

SOFTENING = 0.01
REST_LENGTH = 0.5


def ends_of(side):
    first = np.repeat(np.arange(side * side), 2)
    return first, (first + np.tile([1, side], side * side)) % (side * side)


def with_warp(problem, size, inputs):
    import warp as wp

    wp.config.log_level = wp.LOG_ERROR
    wp.config.kernel_cache_dir = os.environ["HOME"]
    wp.init()

    def bodies(x: wp.array(dtype=wp.vec3), pull: wp.array(dtype=wp.vec3)):
        own = x[wp.tid()]
        total = wp.vec3()
        for other in range(x.shape[0]):
            d = x[other] - own
            near = 1.0 / wp.sqrt(wp.dot(d, d) + SOFTENING)
            total += d * (near * near * near)
        pull[wp.tid()] = total

    def stencil(x: wp.array2d(dtype=float), y: wp.array2d(dtype=float)):
        r, c = wp.tid()
        y[r, c] = x[r, c + 1] + x[r + 2, c + 1] + x[r + 1, c] + x[r + 1, c + 2] - 4.0 * x[r + 1, c + 1]

    def mesh(x: wp.array(dtype=wp.vec3), ends: wp.array(dtype=wp.vec2i), force: wp.array(dtype=wp.vec3)):
        end = ends[wp.tid()]
        d = x[end[1]] - x[end[0]]
        pull = d * (1.0 - REST_LENGTH / wp.length(d))
        wp.atomic_add(force, end[0], pull)
        wp.atomic_sub(force, end[1], pull)

    # Warp does not run a loop again before it reverses what follows, so the activation needs a kernel of its own.
    def layer(x: wp.array2d(dtype=float), w: wp.array2d(dtype=float), z: wp.array2d(dtype=float)):
        r, c = wp.tid()
        total = float(0.0)
        for k in range(x.shape[1]):
            total += x[r, k] * w[k, c]
        z[r, c] = total

    def activation(z: wp.array2d(dtype=float), y: wp.array2d(dtype=float)):
        r, c = wp.tid()
        y[r, c] = wp.tanh(z[r, c])

    element = wp.vec3 if problem in ("bodies", "mesh") else float
    watched = [wp.array(each, dtype=element, requires_grad=True) for each in inputs]
    shape = (size, size) if problem == "stencil" else watched[0].shape
    output = wp.zeros(shape, dtype=element, requires_grad=True)
    launches = [(locals()[problem], shape, watched + [output])]
    if problem == "mesh":
        ends = wp.array(np.stack(ends_of(size), 1), dtype=wp.vec2i)
        launches = [(mesh, len(ends), [watched[0], ends, output])]
    if problem == "layer":
        sums = wp.zeros_like(output)
        launches = [(layer, shape, watched + [sums]), (activation, shape, [sums, output])]
    launches = [(wp.kernel(body), extents, arguments) for body, extents, arguments in launches]

    def step():
        for each in watched:
            each.grad.zero_()
        if problem == "mesh":
            output.zero_()
        with wp.Tape() as tape:
            for kernel, extents, arguments in launches:
                wp.launch(kernel, extents, arguments)
        wp.copy(output.grad, output)
        tape.backward()
        return lambda: [each.grad.numpy() for each in watched]

    return step


def with_drjit(problem, size, inputs):
    import drjit as dr
    from drjit.llvm.ad import Array3f, Float, UInt

    watched = [Float(each.ravel()) for each in inputs]
    first, second = (UInt(each.astype(np.uint32)) for each in ends_of(size if problem == "mesh" else 1))

    def summed(count, term, total):
        """A loop that Dr.Jit knows to be a sum, which it can reverse with no memory."""
        state = (dr.zeros(UInt, dr.width(total)), total)
        body = lambda k, so_far: (k + 1, so_far + term(k))
        return dr.while_loop(state, lambda k, _: k < count, body, max_iterations=-1)[1]

    def bodies(x):
        def term(other):
            d = dr.gather(Array3f, x, other) - dr.gather(Array3f, x, own)
            near = dr.rsqrt(dr.dot(d, d) + SOFTENING)
            return d * (near * near * near)

        own = dr.arange(UInt, size)  # With a point from outside the loop, the gradient of its z comes out wrong.
        return summed(size, term, dr.zeros(Array3f, size))

    def stencil(x):
        i = dr.arange(UInt, size * size)
        at = lambda r, c: dr.gather(Float, x, (i // size + r) * (size + 2) + i % size + c)
        return at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - 4 * at(1, 1)

    def mesh(x):
        d = dr.gather(Array3f, x, second) - dr.gather(Array3f, x, first)
        pull = d * (1 - REST_LENGTH * dr.rsqrt(dr.dot(d, d)))
        force = dr.zeros(Float, len(x))
        dr.scatter_add(force, pull, first)
        dr.scatter_add(force, -pull, second)
        return force

    def layer(x, w):
        i = dr.arange(UInt, len(x))
        term = lambda k: dr.gather(Float, x, i // size * size + k) * dr.gather(Float, w, k * size + i % size)
        return dr.tanh(summed(size, term, dr.zeros(Float, len(x))))

    forward = locals()[problem]

    def step():
        fresh = [dr.detach(each) for each in watched]
        dr.enable_grad(fresh)
        output = forward(*fresh)
        dr.set_grad(output, dr.detach(output))
        dr.backward_to(fresh)
        gradients = dr.grad(fresh)
        dr.eval(output, gradients)
        dr.sync_thread()
        return lambda: [each.numpy() for each in gradients]

    return step


def timed(step):
    start = time.perf_counter()
    step()
    return 1e6 * (time.perf_counter() - start)


def main(peer, problem, size, path):
    values = np.fromfile(path).astype(np.float32)
    inputs = [values.reshape(-1, size + 2 if problem == "stencil" else 3)] if problem != "layer" else \
        [each.reshape(-1, size) for each in np.split(values, [4 * size * size])]
    step = {"WARP": with_warp, "DRJIT": with_drjit}[peer](problem, size, inputs)
    first = timed(step)
    print(min(timed(step) for _ in range(10)), first)
    np.concatenate([each.ravel() for each in step()()]).astype(np.float64).tofile(path)


with tempfile.TemporaryDirectory() as os.environ["HOME"]:  # Both keep their caches there.
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
