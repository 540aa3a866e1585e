// What only the host asks of layouts: whether an axis exists, and whether two views meet.
//
// Two views share a byte if some indices of each give addresses that are close enough:
//
//     sum of (stride of a) * i  -  sum of (stride of b) * j   lies in   [low, high]
//
// With every sign made positive, that is a sum of terms `step * x`, each with x from 0 to a bound. The search
// picks x for the largest step, within what the other terms can still make up, and goes on with those. Views
// of one matrix have equal steps, which join, and then it has two or three choices at each level.
#include "model/layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace lathe::detail {
namespace {

class Sum {
public:
    /// The sum must lie from `low` to `high`.
    Sum(Index low, Index high) : low_{low}, high_{high} {}

    /// Adds `step * x`, for an x from `least` to `most`.
    void add(Index step, Index least, Index most) {
        const Index lowest = std::min(step * least, step * most);
        low_ -= lowest;
        high_ -= lowest;
        if (step == 0 || least == most) return;
        Term* end = terms_.data() + count_;
        Term* same = std::ranges::find(terms_.data(), end, std::abs(step), &Term::step);
        count_ += same == end;
        same->step = std::abs(step);
        same->most += most - least;
    }

    bool has_solution() {
        const std::span terms(terms_.data(), count_);
        for (auto next = terms.begin(); next != terms.end(); ++next)
            std::iter_swap(next, std::ranges::max_element(next, terms.end(), {}, &Term::step));
        for (std::size_t n = count_; n-- > 0;) {
            terms_[n].reach = terms_[n + 1].reach + terms_[n].step * terms_[n].most;
            terms_[n].divisor = std::gcd(terms_[n + 1].divisor, terms_[n].step);
        }
        // The long steps reach only multiples of their divisor, and the short ones may not bridge the gap.
        Index divisor = 0;
        for (std::size_t n = 0; n < count_ && high_ >= 0; ++n) {
            divisor = std::gcd(divisor, terms_[n].step);
            if (high_ / divisor * divisor < low_ - terms_[n + 1].reach) return false;
        }
        return search(0, low_, high_);
    }

private:
    struct Term {
        Index step = 0;
        Index most = 0;
        Index reach = 0;   ///< The greatest sum of this term and the later ones.
        Index divisor = 0; ///< Of every such sum.
    };

    bool search(std::size_t first, Index low, Index high) {
        const Term& term = terms_[first];
        if (high < 0 || low > term.reach) return false;
        if (low <= 0) return true;
        if (high / term.divisor * term.divisor < low) return false;
        const Index needed = std::max<Index>(low - terms_[first + 1].reach, 0);
        const Index last = std::min(term.most, high / term.step);
        for (Index x = (needed + term.step - 1) / term.step; x <= last; ++x)
            if (--fuel_ < 0 || search(first + 1, low - x * term.step, high - x * term.step)) return true;
        return false;
    }

    std::array<Term, 2 * max_rank + 1> terms_;
    std::size_t count_ = 0;
    Index low_;
    Index high_;
    int fuel_ = 1 << 16;
};

} // namespace

std::string problem_with_axis(int axis, int rank) {
    return axis >= 0 && axis < rank ? ""
                                    : fmt::format("the axis must be from 0 to {}, not {}", rank - 1, axis);
}

std::string problem_with_order(std::span<const int> order) {
    for (int axis = 0; axis < std::ssize(order); ++axis)
        if (std::ranges::find(order, axis) == order.end())
            return fmt::format("the order ({}) must name each axis from 0 to {} once", fmt::join(order, ", "),
                               order.size() - 1);
    return "";
}

std::string problem_with_member(Footprint whole, Footprint member, std::size_t offset) {
    if (whole.unit() >= member.unit() && static_cast<Index>(offset) % member.unit() == 0) return "";
    return fmt::format("its struct is packed, and this member needs a multiple of {} bytes", member.unit());
}

Reach reach_of(const Layout<Index>& layout, Footprint element) {
    Reach reach{0, element.size};
    for (int axis = 0; axis < layout.rank; ++axis) {
        if (layout.extents[axis] == 0) return {};
        const Index bytes = (layout.extents[axis] - 1) * layout.strides[axis] * element.unit();
        (bytes < 0 ? reach.low : reach.high) += bytes;
    }
    return reach;
}

bool share_bytes(const Layout<Index>& a, Footprint of_a, const Layout<Index>& b, Footprint of_b,
                 Index distance) {
    if (count_from(a, 0) == 0 || count_from(b, 0) == 0) return false;
    Sum sum(distance - of_a.size + 1, distance + of_b.size - 1);
    for (int axis = 0; axis < a.rank; ++axis) sum.add(a.strides[axis] * of_a.unit(), 0, a.extents[axis] - 1);
    for (int axis = 0; axis < b.rank; ++axis) sum.add(-b.strides[axis] * of_b.unit(), 0, b.extents[axis] - 1);
    return sum.has_solution();
}

/// The sum is of the differences between two elements' indices, of which the first that is not zero is
/// positive.
bool repeats_bytes(const Layout<Index>& layout, Footprint element) {
    if (count_from(layout, 0) == 0) return false;
    for (int first = 0; first < layout.rank; ++first) {
        if (layout.extents[first] == 1) continue;
        Sum sum(1 - element.width(), element.width() - 1);
        for (int axis = first; axis < layout.rank; ++axis)
            sum.add(layout.strides[axis], axis == first ? 1 : 1 - layout.extents[axis],
                    layout.extents[axis] - 1);
        if (sum.has_solution()) return true;
    }
    return false;
}

} // namespace lathe::detail
