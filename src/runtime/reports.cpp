// Formats faults and prints.
#include "runtime/reports.hpp"

#include "model/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace lathe::detail {
namespace {

constexpr const char* overwritten =
    "the device's status block was overwritten, perhaps by an unchecked kernel";

/// Null unless the kernel is among these and has such a site.
const TracedKernel* find_kernel(TracedKernels kernels, std::uint64_t fingerprint, std::uint64_t site) {
    const auto found = std::ranges::find(kernels, fingerprint, &TracedKernel::fingerprint);
    return found != kernels.end() && site < (*found)->sites.size() ? found->get() : nullptr;
}

std::string describe_problem(const Site& site, const Status& status) {
    const std::string subject = subject_of(site);
    switch (site.kind) {
    case Site::Kind::index:
        return fmt::format("index {} is out of bounds for {}, whose extent is {}", status.index, subject,
                           status.extent);
    case Site::Kind::subspan_offset:
        return fmt::format("a subspan's offset {} is out of bounds for {}, whose extent is {}", status.index,
                           subject, status.extent - 1);
    case Site::Kind::subspan_count:
        return fmt::format("a subspan's count {} is out of bounds for {}, which has {} after the offset",
                           status.index, subject, status.extent - 1);
    case Site::Kind::barrier: return "divergent barrier: only some work-items of the group reached it";
    default: return site.subject;
    }
}

} // namespace

std::string subject_of(const Site& site) {
    return site.dimension < 0 ? site.subject
                              : fmt::format("dimension {} of {}", site.dimension, site.subject);
}

std::string describe_fault(const Status& status, TracedKernels kernels) {
    const TracedKernel* kernel = find_kernel(kernels, status.kernel, status.site);
    if (!kernel) return overwritten;
    const Site& site = kernel->sites[status.site];
    return fmt::format("{}:{}: in kernel '{}', work-item ({}, {}, {}): {}", site.file, site.line,
                       kernel->signature.name, status.work_item[0], status.work_item[1], status.work_item[2],
                       describe_problem(site, status));
}

std::string describe_graph_fault(const Status& status, TracedKernels kernels) {
    return describe_fault(status, kernels) + "; its graph's later steps and queued replays were skipped";
}

std::string write_prints(std::span<const std::uint64_t> words, std::uint64_t claimed, TracedKernels kernels) {
    std::size_t at = 0;
    std::vector<Number> values;
    while (at + 1 < words.size() && at < print_capacity_words) {
        const TracedKernel* kernel = find_kernel(kernels, words[at], words[at + 1]);
        const Site* site = kernel ? &kernel->sites[words[at + 1]] : nullptr;
        at += 2;
        if (!site || site->kind != Site::Kind::print || at + site->values.size() > words.size())
            return overwritten;
        values.clear();
        for (const Scalar type : site->values) values.push_back({type, words[at++]});
        const std::string text = format_numbers(site->subject, values);
        std::fwrite(text.data(), 1, text.size(), stdout);
    }
    std::fflush(stdout);
    if (at >= claimed) return {};
    return fmt::format(
        "print output was cut short: kernels printed {} bytes of values since the last wait, and the "
        "limit is {}; print less, or wait more often",
        8 * claimed, 8 * print_capacity_words);
}

} // namespace lathe::detail
