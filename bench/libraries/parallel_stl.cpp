// The standard library's parallel algorithms, which run on oneTBB.
#include "operands.hpp"

#include <tbb/blocked_range.h>
#include <tbb/combinable.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <execution>
#include <numeric>

using std::execution::par_unseq;

LATHE_TWIN(reduce) {
    *p->results() = std::reduce(par_unseq, p->first(), p->first() + p->count);
    return 0;
}

LATHE_TWIN(scan) {
    std::inclusive_scan(par_unseq, p->first_ints(), p->first_ints() + p->count, p->int_results());
    return 0;
}

LATHE_TWIN(float_scan) {
    std::inclusive_scan(par_unseq, p->first(), p->first() + p->count, p->results());
    return 0;
}

LATHE_TWIN(copy_odd) {
    std::copy_if(par_unseq, p->first_ints(), p->first_ints() + p->count, p->int_results(),
                 [](int v) { return (v & 1) != 0; });
    return 0;
}

LATHE_TWIN(unique) {
    std::unique_copy(par_unseq, p->first_ints(), p->first_ints() + p->count, p->int_results());
    return 0;
}

LATHE_TWIN(argsort) {
    const int* keys = p->first_ints();
    std::copy_n(par_unseq, p->second_ints(), p->count, p->int_results());
    std::stable_sort(par_unseq, p->int_results(), p->int_results() + p->count,
                     [keys](int a, int b) { return keys[a] < keys[b]; });
    return 0;
}

LATHE_TWIN(lower_bound) {
    const int* sorted = p->first_ints();
    std::transform(par_unseq, p->second_ints(), p->second_ints() + p->count, p->int_results(),
                   [&](int query) {
        return static_cast<int>(std::lower_bound(sorted, sorted + p->count, query) - sorted);
    });
    return 0;
}

LATHE_TWIN(reduce_segments) {
    const int* values = p->first_ints();
    const int* offsets = p->second_ints();
    std::transform(par_unseq, offsets, offsets + p->count / mean_segment, offsets + 1, p->int_results(),
                   [values](int begin, int end) { return std::reduce(values + begin, values + end); });
    return 0;
}

LATHE_TWIN(sort) {
    auto* keys = static_cast<std::uint32_t*>(p->out);
    std::copy_n(par_unseq, static_cast<const std::uint32_t*>(p->x), p->count, keys);
    std::sort(par_unseq, keys, keys + p->count);
    return 0;
}

LATHE_TWIN(histogram) {
    using Counts = std::array<int, 256>;
    tbb::combinable<Counts> of_threads{[] { return Counts{}; }};
    tbb::parallel_for(tbb::blocked_range(p->first_ints(), p->first_ints() + p->count, 4096),
                      [&](const auto& part) {
        Counts& counts = of_threads.local();
        for (const int bin : part)
            if (static_cast<unsigned>(bin) < counts.size()) ++counts[bin];
    });
    int* totals = p->int_results();
    std::fill_n(totals, Counts{}.size(), 0);
    of_threads.combine_each([&](const Counts& counts) {
        std::transform(counts.begin(), counts.end(), totals, totals, std::plus{});
    });
    return 0;
}

LATHE_TWIN(sum_rows) {
    int* sums = p->int_results();
    std::for_each(par_unseq, sums, sums + p->count / mean_segment, [&](int& sum) {
        const int* row = p->first_ints() + (&sum - sums) * mean_segment;
        sum = std::reduce(row, row + mean_segment);
    });
    return 0;
}
