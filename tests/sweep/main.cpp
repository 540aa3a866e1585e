// lathe-sweep LENGTH [SHARE SHARES]: runs every chain of LENGTH operations on the default device, at edge
// values of every type, and compares the results with the CPU's. With SHARES, it runs one batch in that many.
//
// The CPU runs each operation in a kernel of its own, so no compiler can fold two of them together there.
#include "sweep/steps.hpp"

#include <cmath>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <map>

namespace lathe::sweep {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Chain = std::vector<const Step*>;

constexpr int items = edge_count * edge_count * edge_count;
constexpr int row_bytes = 8 * items;
constexpr int batch_size = 64;
constexpr int longest_chain = 3;
constexpr int group_size = 192;
constexpr Options options{.checked = false, .contract = false};

/// Which edge value a work-item takes for an operand. Any three operands meet in every combination.
int edge_for(int item, int operand) {
    const std::array digits{item % edge_count, item / edge_count % edge_count,
                            item / edge_count / edge_count};
    if (operand < 3) return digits.at(static_cast<std::size_t>(operand));
    return (digits[0] + digits[1] + digits[2]) % edge_count;
}

std::uint64_t bits_at(const std::uint8_t* row, const Type& type, int item) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, row + static_cast<std::size_t>(item) * type.bytes, type.bytes);
    return bits;
}

/// The rows of operands on one device. Each chain of a batch has its own copy, so that no two share a load.
class Operands {
public:
    Operands(const Device& device, const std::vector<Step>& steps, int copies)
        : copies_{copies}, rows_{device, {most_types * (longest_chain + 1) * copies, row_bytes}} {
        for (const Step& step : steps)
            if (places_.emplace(step.x, static_cast<int>(places_.size())).second) write(*step.x);
    }

    [[nodiscard]] int row_of(const Type& type, int operand, int copy = 0) const {
        return (places_.at(&type) * (longest_chain + 1) + operand) * copies_ + copy;
    }
    [[nodiscard]] const Buffer<std::uint8_t, 2>& rows() const { return rows_; }

private:
    void write(const Type& type) {
        for (int operand = 0; operand <= longest_chain; ++operand) {
            Bytes row(row_bytes);
            for (int item = 0; item < items; ++item)
                std::memcpy(&row[static_cast<std::size_t>(item) * type.bytes],
                            &type.edges.at(static_cast<std::size_t>(edge_for(item, operand))), type.bytes);
            for (int copy = 0; copy < copies_; ++copy) rows_.row(row_of(type, operand, copy)).copy_from(row);
        }
    }

    static constexpr int most_types = 12;
    int copies_;
    Buffer<std::uint8_t, 2> rows_;
    std::map<const Type*, int> places_;
};

class Reference {
public:
    explicit Reference(const std::vector<Step>& steps) : operands_{cpu_, steps, 1} {}

    Bytes results_of(const Chain& chain) {
        x_ = operands_.rows().row(operands_.row_of(*chain[0]->x, 0));
        int operand = 0;
        for (const Step* step : chain) {
            const auto a = operands_.rows().row(operands_.row_of(*step->a, ++operand));
            cpu_.launch(kernel_of(*step), Range{items}, next_, x_, a);
            swap(x_, next_);
        }
        return x_.to_vector();
    }

private:
    const AnyKernel& kernel_of(const Step& step) {
        if (const auto found = kernels_.find(&step); found != kernels_.end()) return found->second;
        const auto body = [&](Span<std::uint8_t> out, Span<const std::uint8_t> x,
                              Span<const std::uint8_t> a) {
            step.result->store(out, step.apply(step.x->load(x), step.a->load(a)));
        };
        return kernels_.emplace(&step, Kernel{"step", options, body}).first->second;
    }

    Device cpu_{"cpu"};
    Operands operands_;
    Buffer<std::uint8_t> x_{cpu_, row_bytes};
    Buffer<std::uint8_t> next_{cpu_, row_bytes};
    std::map<const Step*, AnyKernel> kernels_;
};

/// The first work-item whose results differ, or `items`. A NaN is as good as any other.
int first_difference(const Type& type, const std::uint8_t* got, const std::uint8_t* want) {
    if (std::memcmp(got, want, items * type.bytes) == 0) return items;
    for (int item = 0; item < items; ++item) {
        const std::uint64_t ours = bits_at(got, type, item);
        const std::uint64_t theirs = bits_at(want, type, item);
        if (ours != theirs && !(std::isnan(type.number_of(ours)) && std::isnan(type.number_of(theirs))))
            return item;
    }
    return items;
}

void print_difference(const Chain& chain, int item, const std::uint8_t* got, const std::uint8_t* want) {
    const auto edge = [&](const Type& type, int operand) {
        return type.number_of(type.edges.at(static_cast<std::size_t>(edge_for(item, operand))));
    };
    std::cout << std::setprecision(20) << chain[0]->x->name << ' ' << edge(*chain[0]->x, 0);
    int operand = 0;
    for (const Step* step : chain)
        std::cout << "; " << step->text << " [" << edge(*step->a, ++operand) << ']';
    const Type& type = *chain.back()->result;
    std::cout << " gives " << type.number_of(bits_at(got, type, item)) << ", not "
              << type.number_of(bits_at(want, type, item)) << '\n';
}

class Sweep {
public:
    Sweep(std::size_t length, int share, int shares) : length_{length}, share_{share}, shares_{shares} {}

    bool run() {
        Chain chain;
        extend(chain);
        finish_batch();
        std::cout << device_.info().id << ": " << count_ << " expressions, " << wrong_ << " wrong\n";
        return count_ > 0 && wrong_ == 0;
    }

private:
    void extend(Chain& chain) {
        if (chain.size() == length_) {
            batch_.push_back(chain);
            if (batch_.size() == batch_size) finish_batch();
            return;
        }
        for (const Step& step : steps_) {
            if (!chain.empty() && chain.back()->result != step.x) continue;
            chain.push_back(&step);
            extend(chain);
            chain.pop_back();
        }
    }

    void trace_batch(Span<std::uint8_t, 2> out, Span<const std::uint8_t, 2> in) const {
        const auto results = out.reshape(batch_size, row_bytes);
        const auto rows = in.reshape(operands_.rows().extent(0), row_bytes);
        int place = 0;
        for (const Chain& chain : batch_) {
            int operand = 0;
            const auto next = [&](const Type& type) {
                return type.load(rows.row(operands_.row_of(type, operand++, place)));
            };
            AnyValue x = next(*chain[0]->x);
            for (const Step* step : chain) x = step->apply(x, next(*step->a));
            chain.back()->result->store(results.row(place++), x);
        }
    }

    void finish_batch() {
        if (!batch_.empty() && batches_++ % shares_ == share_) compare_batch();
        batch_.clear();
    }

    void compare_batch() {
        const auto body = [&](Span<std::uint8_t, 2> out, Span<const std::uint8_t, 2> in) {
            trace_batch(out, in);
        };
        device_.launch(Kernel{"batch", options, body}, Grid{items / group_size, group_size}, results_,
                       operands_.rows());
        const Bytes results = results_.to_vector();
        const std::uint8_t* got = results.data();
        for (const Chain& chain : batch_) {
            const Bytes want = reference_.results_of(chain);
            if (const int item = first_difference(*chain.back()->result, got, want.data()); item < items) {
                print_difference(chain, item, got, want.data());
                ++wrong_;
            }
            got += row_bytes;
            ++count_;
        }
        std::cout.flush();
    }

    std::size_t length_;
    int share_;
    int shares_;
    Device device_ = default_device();
    std::vector<Step> steps_ = all_steps(device_.info());
    Operands operands_{device_, steps_, batch_size};
    Buffer<std::uint8_t, 2> results_{device_, {batch_size, row_bytes}};
    Reference reference_{steps_};
    std::vector<Chain> batch_;
    int batches_ = 0;
    int count_ = 0;
    int wrong_ = 0;
};

} // namespace
} // namespace lathe::sweep

int main(int argc, char** argv) try {
    const int length = argc == 2 || argc == 4 ? std::stoi(argv[1]) : 0;
    const int share = argc == 4 ? std::stoi(argv[2]) : 0;
    const int shares = argc == 4 ? std::stoi(argv[3]) : 1;
    if (length < 1 || length > lathe::sweep::longest_chain || share < 0 || share >= shares)
        throw std::invalid_argument("usage: lathe-sweep 1|2|3 [SHARE SHARES], where SHARE counts from 0");
    return lathe::sweep::Sweep(static_cast<std::size_t>(length), share, shares).run() ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
