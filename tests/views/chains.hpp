// Random chains of views, and a model of them that lists every element and knows no stride.
#pragma once

#include "support/kernels.hpp"

#include <algorithm>
#include <random>

namespace lathe::test {

using Triple = std::array<Index, 3>;

/// How many cases a property gets whose every case may compile a kernel. LATHE_TEST_ROUNDS multiplies it.
inline int rounds(int count) {
    const char* factor = std::getenv("LATHE_TEST_ROUNDS");
    return count * (factor ? std::stoi(factor) : 1);
}

/// The same numbers with any standard library, and others for each back end.
class Dice {
public:
    explicit Dice(int seed) : engine_{static_cast<unsigned>(seed * 256 + device().info().id[1])} {}

    int between(Index low, Index high) {
        return static_cast<int>(low + static_cast<Index>(engine_()) % (high - low + 1));
    }

    std::array<int, 3> permutation() {
        std::array order{0, 1, 2};
        for (int turns = between(0, 5); turns > 0; --turns) std::ranges::next_permutation(order);
        return order;
    }

private:
    std::mt19937 engine_;
};

/// One view of a view. Each keeps rank 3: an axis that goes is followed by a new one at `new_axis`.
struct Step {
    enum Kind : std::uint8_t { slice, subspan, flipped, transposed, permuted, pick, row, column };
    Kind kind = slice;
    int axis = 0;
    int new_axis = 0;
    Index first = 0;
    Index last = 0;
    Index step = 1;
    std::array<int, 3> order = {0, 1, 2};
};

using Chain = std::vector<Step>;

inline std::string text_of(const Chain& chain) {
    constexpr std::array names{"slice",    "subspan", "flipped", "transposed",
                               "permuted", "pick",    "row",     "column"};
    std::ostringstream text;
    for (const Step& s : chain)
        text << names[s.kind] << "{axis " << s.axis << " to " << s.new_axis << ", " << s.first << ':'
             << s.last << ':' << s.step << ", order " << s.order[0] << s.order[1] << s.order[2] << "} ";
    return text.str();
}

/// A buffer's view or a kernel's span, after the steps. `zero` is added to each bound, and may be a kernel
/// value that hides the bound from the compiler.
template <std::copy_constructible View, std::copy_constructible Zero = Index>
View viewed(View view, std::span<const Step> chain, const Zero& zero = 0) {
    if (chain.empty()) return view;
    const Step& s = chain.front();
    const auto rest = [&](View next) { return viewed<View>(next, chain.subspan(1), zero); };
    switch (s.kind) {
    case Step::slice: return rest(view.slice(s.axis, s.first + zero, s.last + zero, s.step + zero));
    case Step::subspan: return rest(view.subspan(s.first + zero, s.last - s.first + zero));
    case Step::flipped: return rest(view.flipped(s.axis));
    case Step::transposed: return rest(view.transposed());
    case Step::permuted: return rest(view.permuted(s.order[0], s.order[1], s.order[2]));
    case Step::pick: return rest(view.pick(s.axis, s.first + zero).with_axis(s.new_axis));
    case Step::row: return rest(view.row(s.first + zero).with_axis(s.new_axis));
    case Step::column: break;
    }
    return rest(view.row(zero).column(s.first + zero).with_axis(0).with_axis(s.new_axis));
}

using Box = BufferView<int, 3>;

/// Every index within these extents, in row-major order.
inline std::vector<Triple> indices_of(const Triple& extents) {
    std::vector<Triple> indices;
    for (Index i = 0; i < extents[0]; ++i)
        for (Index j = 0; j < extents[1]; ++j)
            for (Index k = 0; k < extents[2]; ++k) indices.push_back({i, j, k});
    return indices;
}

/// Which of a buffer's elements a view has.
struct Model {
    Triple extents;
    std::vector<int> places;

    static Model dense(const Triple& extents) {
        return {extents, tabulate(extents[0] * extents[1] * extents[2], [](int i) { return i; })};
    }

    [[nodiscard]] int place(const Triple& at) const {
        return places.at(static_cast<std::size_t>((at[0] * extents[1] + at[1]) * extents[2] + at[2]));
    }

    /// The view whose element `at` is this one's `source(at)`.
    template <std::invocable<Triple> F>
    [[nodiscard]] Model gathered(const Triple& new_extents, F source) const {
        Model result{new_extents, {}};
        for (const Triple& at : indices_of(new_extents)) result.places.push_back(place(source(at)));
        return result;
    }

    [[nodiscard]] Model along(int axis, Index first, Index count, Index step) const {
        Triple fewer = extents;
        fewer[axis] = count;
        return gathered(fewer, [&](Triple at) {
            at[axis] = first + at[axis] * step;
            return at;
        });
    }

    [[nodiscard]] Model permuted(const std::array<int, 3>& order) const {
        return gathered({extents[order[0]], extents[order[1]], extents[order[2]]}, [&](const Triple& at) {
            Triple old{};
            for (int axis = 0; axis < 3; ++axis) old[order[axis]] = at[axis];
            return old;
        });
    }

    [[nodiscard]] Model picked(int axis, Index index, int new_axis) const {
        std::vector order{0, 1, 2};
        order.erase(order.begin() + axis);
        order.insert(order.begin() + new_axis, axis);
        return along(axis, index, 1, 1).permuted({order[0], order[1], order[2]});
    }

    [[nodiscard]] Model broadcast(const Triple& wider) const {
        return gathered(wider, [&](const Triple& at) {
            return Triple{at[0] % extents[0], at[1] % extents[1], at[2] % extents[2]};
        });
    }

    [[nodiscard]] Model after(const Step& s) const {
        switch (s.kind) {
        case Step::slice:
        case Step::subspan: return along(s.axis, s.first, (s.last - s.first + s.step - 1) / s.step, s.step);
        case Step::flipped: return along(s.axis, extents[s.axis] - 1, extents[s.axis], -1);
        case Step::transposed: return permuted({0, 2, 1});
        case Step::permuted: return permuted(s.order);
        case Step::pick:
        case Step::row: return picked(s.axis, s.first, s.new_axis);
        case Step::column: break;
        }
        return picked(0, 0, 0).picked(2, s.first, s.new_axis);
    }

    [[nodiscard]] Model after(const Chain& chain) const {
        Model model = *this;
        for (const Step& step : chain) model = model.after(step);
        return model;
    }

    [[nodiscard]] std::vector<int> read(const std::vector<int>& memory) const {
        return tabulate(std::ssize(places), [&](int i) { return memory.at(places[i]); });
    }

    void write(std::vector<int>& memory, const std::vector<int>& values) const {
        for (std::size_t i = 0; i < places.size(); ++i) memory.at(places[i]) = values.at(i);
    }
};

inline Step random_step(Dice& dice, const Triple& extents, bool may_be_empty) {
    using enum Step::Kind;
    constexpr std::array kinds{slice,    slice,    slice, slice,      slice,      subspan, flipped, flipped,
                               permuted, permuted, pick,  transposed, transposed, flipped, row,     column};
    Step s{.kind = kinds[dice.between(0, std::ssize(kinds) - 1)]};
    const bool is_empty = std::ranges::min(extents) == 0;
    if (is_empty && s.kind >= pick) s.kind = flipped;
    s.axis = s.kind == subspan || s.kind == row ? 0 : s.kind == column ? 2 : dice.between(0, 2);
    const Index extent = extents[s.axis];
    if (s.kind == slice || s.kind == subspan) {
        s.first = dice.between(0, may_be_empty ? extent : extent / 3);
        s.last = dice.between(may_be_empty ? s.first : extent - extent / 3, extent);
        if (s.kind == slice) s.step = dice.between(1, may_be_empty ? 4 : 2);
    } else if (s.kind == permuted) {
        s.order = dice.permutation();
    } else if (s.kind >= pick) {
        s.first = dice.between(0, extent - 1);
        s.new_axis = dice.between(0, 2);
    }
    return s;
}

inline Chain random_chain(Dice& dice, const Triple& extents, bool may_be_empty = false) {
    Chain chain;
    Model model = Model::dense(extents);
    for (int count = dice.between(1, 5); count > 0; --count) {
        chain.push_back(random_step(dice, model.extents, may_be_empty));
        model = model.after(chain.back());
    }
    return chain;
}

/// A chain that leaves a cube of this side with these extents.
inline Chain random_chain_to(Dice& dice, Index side, const Triple& extents) {
    Chain chain{{.kind = Step::permuted, .order = dice.permutation()}};
    for (int axis = 0; axis < 3; ++axis) {
        const Index step = dice.between(1, (side - 1) / std::max<Index>(extents[axis] - 1, 1));
        const Index reach = (extents[axis] - 1) * step + 1;
        const Index first = dice.between(0, side - reach);
        chain.push_back({.axis = axis, .first = first, .last = first + reach, .step = step});
        if (dice.between(0, 2) == 0) chain.push_back({.kind = Step::flipped, .axis = axis});
    }
    return chain;
}

inline std::vector<int> counting(Index count, int first = 1) {
    return tabulate(count, [&](int i) { return first + i; });
}

/// A buffer of 1, 2, 3 and so on.
template <std::integral... E>
Buffer<int, sizeof...(E)> numbered(E... extents) {
    return {device(), {extents...}, counting((Index{extents} * ...))};
}

/// A numbered buffer, and what it should hold.
struct Mirrored {
    explicit Mirrored(const Triple& extents)
        : buffer{numbered(extents[0], extents[1], extents[2])}, whole{Model::dense(extents)},
          expected{counting(std::ssize(whole.places))} {}

    Box view(const Chain& chain) { return viewed<Box>(buffer, chain); }

    Buffer<int, 3> buffer;
    Model whole;
    std::vector<int> expected;
};

} // namespace lathe::test
