// Random chains of views that a kernel makes, of arguments and of arrays.
#include "chains.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr Triple kernel_box{4, 5, 6};
constexpr int items = 4 * 5 * 6;
using Input = Span<const int, 3>;

/// The element that is number `i` in row-major order.
template <MaybeConstElement T>
auto& element(const Span<T, 3>& view, const Var<Index>& i) {
    return view(i / view.extent(2) / view.extent(1), i / view.extent(2) % view.extent(1), i % view.extent(2));
}

/// The same, or 0 past the end.
Var<int> element_or_zero(const Input& view, const Var<Index>& i) {
    Var found = 0;
    if_(i < view.size(), [&] { found = element(view, i); });
    return found;
}

/// One for each work-item.
std::vector<int> padded(std::vector<int> values) {
    values.resize(items);
    return values;
}

/// A strided argument with the extents of `kernel_box`, or a dense one for an odd seed.
struct Argument {
    Argument(Dice& dice, int seed)
        : memory{seed % 2 == 0 ? Triple{11, 11, 11} : kernel_box},
          chain{seed % 2 == 0 ? random_chain_to(dice, 11, kernel_box) : Chain{}} {}

    [[nodiscard]] Model model(const Chain& more) const { return memory.whole.after(chain).after(more); }
    [[nodiscard]] std::vector<int> read(const Chain& more) const {
        return padded(model(more).read(memory.expected));
    }

    Mirrored memory;
    Chain chain;
};

/// The rows that `body(in, out, zero)` writes, of an element for each work-item.
template <std::invocable<Input, Span<int, 2>, Var<Index>> Body>
Buffer<int, 2> rows_of(Argument& argument, int row_count, Body body) {
    const Kernel kernel{"views(in, out, zero)",
                        [&](Input in, Span<int, 2> out, Var<Index> zero) { body(in, out, zero); }};
    Buffer<int, 2> out{device(), {row_count, items}};
    device().launch(kernel, Range{items}, argument.memory.view(argument.chain), out, Index{0});
    return out;
}

} // namespace

TEST_CASE("a kernel reads chains of views, with constant bounds and with computed ones") {
    constexpr int count = 6;
    for (int seed = 0; seed < rounds(2); ++seed) {
        Dice dice{seed};
        Argument argument{dice, seed};
        const auto chains = tabulate(count, [&](int i) { return random_chain(dice, kernel_box, i == 0); });
        const auto out = rows_of(argument, count, [&](Input in, Span<int, 2> rows, Var<Index> zero) {
            for (int i = 0; i < count; ++i)
                rows(i, global_id()) = element_or_zero(
                    i % 2 == 0 ? viewed(in, chains[i], zero) : viewed(in, chains[i]), global_id());
        });
        for (int i = 0; i < count; ++i) {
            CAPTURE(seed, i, text_of(chains[i]));
            REQUIRE(out.row(i).to_vector() == argument.read(chains[i]));
        }
    }
}

TEST_CASE("a kernel writes a chain of views") {
    for (int seed = 0; seed < rounds(2); ++seed) {
        Dice dice{seed};
        Argument argument{dice, seed};
        const Chain chain = random_chain(dice, kernel_box);
        CAPTURE(seed, text_of(chain));
        const Kernel kernel{"write(out, zero)", [&](Span<int, 3> out, Var<Index> zero) {
            element(viewed(out, chain, zero), global_id()) = cast<int>(global_id()) - 1000;
        }};
        const Model model = argument.model(chain);
        device().launch(kernel, Range{model.places.size()}, argument.memory.view(argument.chain), Index{0});
        model.write(argument.memory.expected, counting(items, -1000));
        REQUIRE(argument.memory.buffer.to_vector() == argument.memory.expected);
    }
}

TEST_CASE("strides go with a span through a Function, select and swap") {
    for (int seed = 0; seed < rounds(2); ++seed) {
        Dice dice{seed};
        Argument argument{dice, seed};
        const Chain left = random_chain(dice, kernel_box);
        const Chain right = random_chain(dice, kernel_box);
        CAPTURE(seed, text_of(left), text_of(right));
        const auto out = rows_of(argument, 4, [&](Input in, Span<int, 2> rows, Var<Index> zero) {
            const Function mirrored{
                "mirrored", [](Input view, Var<Index> i) { return element_or_zero(view.flipped(1), i); }};
            const Var i = global_id();
            Input a = viewed(in, left);
            Input b = viewed(in, right, zero);
            rows(0, i) = mirrored(in, i);
            rows(1, i) = mirrored(a, i);
            rows(2, i) = element_or_zero(select(i % 3 == 0, in, b), i);
            for ([[maybe_unused]] auto turn : range(i % 3)) swap(a, b);
            rows(3, i) = element_or_zero(a, i);
        });
        const Step flip{.kind = Step::flipped, .axis = 1};
        Chain flipped_left = left;
        flipped_left.push_back(flip);
        const std::vector<int> whole = argument.read({});
        const std::vector<int> a = argument.read(left);
        const std::vector<int> b = argument.read(right);
        CHECK(out.row(0).to_vector() == argument.read({flip}));
        CHECK(out.row(1).to_vector() == argument.read(flipped_left));
        CHECK(out.row(2).to_vector() == tabulate(items, [&](int i) { return i % 3 == 0 ? whole[i] : b[i]; }));
        CHECK(out.row(3).to_vector() == tabulate(items, [&](int i) { return i % 3 == 1 ? b[i] : a[i]; }));
    }
}

TEST_CASE("a group writes one chain of views of a shared array, and reads another") {
    for (int seed = 0; seed < rounds(2); ++seed) {
        Dice dice{seed};
        const Chain written = random_chain(dice, kernel_box);
        const Chain read = random_chain(dice, kernel_box);
        CAPTURE(seed, text_of(written), text_of(read));
        const auto got = run<int>(Grid{1, items}, items, [&](Span<int> out) {
            SharedArray<int, 3> tile{4, 5, 6};
            const Var i = local_id();
            tile.reshape(items)[i] = cast<int>(i) + 1;
            barrier();
            const auto part = viewed<Span<int, 3>>(tile, written);
            if_(i < part.size(), [&] { element(part, i) = cast<int>(i) - 1000; });
            barrier();
            out[i] = element_or_zero(viewed<Span<int, 3>>(tile, read), i);
        });
        const Model whole = Model::dense(kernel_box);
        std::vector<int> tile = counting(items);
        whole.after(written).write(tile, counting(items, -1000));
        REQUIRE(got == padded(whole.after(read).read(tile)));
    }
}

TEST_CASE("a kernel sees its argument's strides, broadcasts it, and views a private array") {
    const Kernel describe{"describe(m, out)", [](Span<const int, 2> m, Span<Index> out) {
        out[0] = m.stride(0);
        out[1] = m.stride(1);
        out[2] = cast<Index>(m.is_contiguous());
        const auto repeated = m.column(1).with_axis(1).broadcast_to(m.extent(0), 7);
        out[3] = repeated(2, 6);
        out[4] = repeated.stride(1);
        PrivateArray<int, 2> own{2, 3};
        own.transposed().flipped(0)(0, 1) = 9;
        out[5] = own(1, 2);
        out[6] = m.row(1).pick(0, 2)();
    }};
    auto m = numbered(3, 4);
    Buffer<Index> out{device(), 7};
    device().launch(describe, Range{1}, m, out);
    CHECK(out.to_vector() == std::vector<Index>{4, 1, 1, 10, 0, 9, 7});
    device().launch(describe, Range{1}, m.transposed().flipped(0), out);
    CHECK(out.to_vector() == std::vector<Index>{-1, 4, 0, 6, 0, 9, 11});
}
