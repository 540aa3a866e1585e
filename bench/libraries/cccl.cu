// The expression in Thrust, one call for each operation, and the other algorithms in CUB.
#include "operands.hpp"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/transform.h>

namespace {

/// Kept from call to call, as a careful user would keep it.
void* scratch(std::size_t bytes) {
    static void* memory = nullptr;
    static std::size_t size = 0;
    if (bytes > size) cudaFree(memory), cudaMalloc(&memory, size = bytes);
    return memory;
}

int with_scratch(const std::invocable<void*, std::size_t&> auto& algorithm) {
    std::size_t bytes = 0;
    algorithm(nullptr, bytes);
    if (const int error = algorithm(scratch(bytes), bytes)) return error;
    return cudaStreamSynchronize(nullptr);
}

/// Where a selection leaves its count, which the host can then read, as it can Lathe's.
int* count_for_host() {
    static int* count = nullptr;
    if (!count) cudaMallocHost(&count, sizeof(int));
    return count;
}

struct RowStart {
    __host__ __device__ int operator()(int row) const { return row * static_cast<int>(mean_segment); }
};

} // namespace

LATHE_TWIN(expression) {
    const auto on = thrust::cuda::par_nosync;
    const std::size_t n = p->count;
    const float *x = p->first(), *z = p->second();
    float *y = p->results(), *t = static_cast<float*>(scratch(n * sizeof(float)));
    thrust::transform(on, z, z + n, y, [] __host__ __device__(float v) { return expf(v); });
    thrust::transform(on, x, x + n, t, [] __host__ __device__(float v) { return sinf(v); });
    thrust::transform(on, y, y + n, t, y, cuda::std::multiplies<float>{});
    thrust::transform(on, x, x + n, t, [] __host__ __device__(float v) { return 2.f * v; });
    thrust::transform(on, y, y + n, t, y, cuda::std::plus<float>{});
    return cudaStreamSynchronize(nullptr);
}

LATHE_TWIN(reduce) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceReduce::Sum(memory, bytes, p->first(), p->results(), static_cast<int>(p->count));
    });
}

LATHE_TWIN(scan) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, static_cast<const int*>(p->x),
                                             static_cast<int*>(p->out), static_cast<int>(p->count));
    });
}

LATHE_TWIN(sort) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(memory, bytes, static_cast<const unsigned*>(p->x),
                                              static_cast<unsigned*>(p->out), static_cast<int>(p->count));
    });
}

LATHE_TWIN(float_scan) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, p->first(), p->results(),
                                             static_cast<int>(p->count));
    });
}

LATHE_TWIN(copy_odd) {
    const auto is_odd = [] __host__ __device__(int v) { return (v & 1) != 0; };
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceSelect::If(memory, bytes, p->first_ints(), p->int_results(), count_for_host(),
                                     static_cast<int>(p->count), is_odd);
    });
}

LATHE_TWIN(unique) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceSelect::Unique(memory, bytes, p->first_ints(), p->int_results(), count_for_host(),
                                         static_cast<int>(p->count));
    });
}

LATHE_TWIN(argsort) {
    // The sorted keys go at the start of the scratch.
    const std::size_t key_bytes = (p->count * sizeof(int) + 255) / 256 * 256;
    return with_scratch([&](void* memory, std::size_t& bytes) {
        std::size_t own_bytes = memory ? bytes - key_bytes : 0;
        const auto error = cub::DeviceRadixSort::SortPairs(
            memory ? static_cast<char*>(memory) + key_bytes : nullptr, own_bytes, p->first_ints(),
            static_cast<int*>(memory), p->second_ints(), p->int_results(), static_cast<int>(p->count));
        bytes = own_bytes + key_bytes;
        return error;
    });
}

LATHE_TWIN(lower_bound) {
    thrust::lower_bound(thrust::cuda::par_nosync, p->first_ints(), p->first_ints() + p->count,
                        p->second_ints(), p->second_ints() + p->count, p->int_results());
    return cudaStreamSynchronize(nullptr);
}

LATHE_TWIN(reduce_segments) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceSegmentedReduce::Sum(memory, bytes, p->first_ints(), p->int_results(),
                                               static_cast<int>(p->count / mean_segment), p->second_ints(),
                                               p->second_ints() + 1);
    });
}

LATHE_TWIN(histogram) {
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(memory, bytes, p->first_ints(), p->int_results(), 257, 0,
                                                   256, static_cast<int>(p->count));
    });
}

LATHE_TWIN(sum_rows) {
    const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>{0}, RowStart{});
    return with_scratch([&](void* memory, std::size_t& bytes) {
        return cub::DeviceSegmentedReduce::Sum(memory, bytes, p->first_ints(), p->int_results(),
                                               static_cast<int>(p->count / mean_segment), starts, starts + 1);
    });
}
