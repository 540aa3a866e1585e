// Plain loops on one thread, for the algorithms that the standard library lacks.
#include "operands.hpp"

#include <algorithm>

LATHE_TWIN(scatter_add) {
    std::fill_n(p->results(), p->columns, 0.f);
    for (std::size_t i = 0; i < p->count; ++i) p->results()[p->first_ints()[i]] += p->second()[i];
    return 0;
}

LATHE_TWIN(histogram) {
    const auto bins = static_cast<unsigned>(p->columns);
    int* counts = p->int_results();
    std::fill_n(counts, bins, 0);
    for (std::size_t i = 0; i < p->count; ++i)
        if (const auto bin = static_cast<unsigned>(p->first_ints()[i]); bin < bins) ++counts[bin];
    return 0;
}

LATHE_TWIN(scan_columns) {
    const auto columns = static_cast<std::size_t>(p->columns);
    int* totals = p->int_results();
    std::copy_n(p->first_ints(), columns, totals);
    for (std::size_t i = columns; i < p->count; ++i) totals[i] = totals[i - columns] + p->first_ints()[i];
    return 0;
}
