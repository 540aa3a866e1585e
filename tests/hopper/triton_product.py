"""triton_product.py ptx|time: compiles a bf16 product with Triton for sm_90, with no GPU.

`ptx` prints a comment with the block's threads and its bytes of shared memory, and then the PTX.
`time` prints the milliseconds that triton.compile takes with its cache off: the median of five, after one to warm up.
"""
import os
import statistics
import sys
import tempfile
import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TILE = {"ROWS": 128, "COLUMNS": 256, "TERMS": 64}


@triton.jit
def product(a, b, c, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TERMS: tl.constexpr):
    top = tl.program_id(0) * ROWS
    left = tl.program_id(1) * COLUMNS
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, k, TERMS):
        sums = tl.dot(a.load([top, first]), b.load([first, left]), sums)
    c.store([top, left], sums.to(tl.bfloat16))


def compile_product():
    signature = {
        "a": "tensordesc<bf16[{ROWS},{TERMS}]>".format(**TILE),
        "b": "tensordesc<bf16[{TERMS},{COLUMNS}]>".format(**TILE),
        "c": "tensordesc<bf16[{ROWS},{COLUMNS}]>".format(**TILE),
        "k": "i32",
        **dict.fromkeys(TILE, "constexpr"),
    }
    source = ASTSource(product, signature, TILE)
    # Triton would choose the PTX of its own ptxas, which is newer than the judge's.
    options = {"num_warps": 8, "num_stages": 3, "ptx_version": 86}
    return triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)


def milliseconds_to_compile():
    start = time.perf_counter()
    compile_product()
    return 1000 * (time.perf_counter() - start)


def main():
    if sys.argv[1:] not in (["ptx"], ["time"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1")
        if sys.argv[1] == "time":
            compile_product()
            print(round(statistics.median(milliseconds_to_compile() for _ in range(5))))
        else:
            kernel = compile_product()
            print("//", 32 * kernel.metadata.num_warps, kernel.metadata.shared)
            print(kernel.asm["ptx"])


if __name__ == "__main__":
    main()
