// Random chains of views that the host makes, through copies and launches.
#include "chains.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr Triple host_box{6, 9, 37};

/// Where each element is, by the view's own address and strides.
std::vector<int> places_of(const BufferView<const int, 3>& view, const int* base) {
    std::vector<int> places;
    const Index first = view.size() == 0 ? 0 : view.native() - base;
    for (const auto& [i, j, k] : indices_of({view.extent(0), view.extent(1), view.extent(2)}))
        places.push_back(
            static_cast<int>(first + i * view.stride(0) + j * view.stride(1) + k * view.stride(2)));
    return places;
}

/// Whether any strides give these places.
bool has_strides(const Model& model) {
    const int first = model.places.front();
    return std::ranges::all_of(indices_of(model.extents), [&](const Triple& at) {
        Index place = first;
        for (int axis = 0; axis < 3; ++axis) {
            Triple next{};
            next[axis] = 1;
            if (at[axis] > 0) place += at[axis] * (model.place(next) - first);
        }
        return place == model.place(at);
    });
}

Index random_divisor(Dice& dice, Index number) {
    std::vector<Index> divisors;
    for (Index divisor = 1; divisor <= number; ++divisor)
        if (number % divisor == 0) divisors.push_back(divisor);
    return divisors[dice.between(0, std::ssize(divisors) - 1)];
}

} // namespace

TEST_CASE("a chain of views has the model's extents, strides and address") {
    constexpr Triple extents{4, 5, 6};
    Mirrored memory{extents};
    const int* base = memory.buffer.native();
    for (int seed = 0; seed < 400; ++seed) {
        Dice dice{seed};
        const Chain chain = random_chain(dice, extents, seed % 2 == 0);
        INFO(text_of(chain));
        const Model model = memory.whole.after(chain);
        const Box view = memory.view(chain);
        REQUIRE(Triple{view.extent(0), view.extent(1), view.extent(2)} == model.extents);
        REQUIRE(view.size() == model.places.size());
        REQUIRE(places_of(view, base) == model.places);
        if (model.places.empty()) {
            REQUIRE(view.to_vector().empty());
            continue;
        }
        REQUIRE(view.is_contiguous() ==
                (model.places == counting(std::ssize(model.places), model.places[0])));
        REQUIRE(Stream::default_of(device()).use(view) == base + model.places[0]);
    }
}

TEST_CASE("reshape serves a view exactly when some strides can") {
    constexpr Triple extents{4, 6, 8};
    Mirrored memory{extents};
    const int* base = memory.buffer.native();
    int refused = 0;
    int served = 0;
    for (int seed = 0; seed < 400; ++seed) {
        Dice dice{seed};
        const Chain chain = random_chain(dice, extents);
        Model model = memory.whole.after(chain);
        const Index size = std::ssize(model.places);
        const Index planes = random_divisor(dice, size);
        const Index rows = random_divisor(dice, size / planes);
        model.extents = {planes, rows, size / planes / rows};
        CAPTURE(text_of(chain), model.extents);
        const auto reshaped = [&] { return memory.view(chain).reshape(planes, rows, model.extents[2]); };
        if (has_strides(model)) {
            REQUIRE(places_of(reshaped(), base) == model.places);
            ++served;
        } else {
            REQUIRE_THAT(message_of<Error>(reshaped), contains("reshape"));
            ++refused;
        }
    }
    CHECK(std::min(refused, served) > 20);
}

TEST_CASE("the host reads and writes a chain of views in its own row-major order") {
    for (int seed = 0; seed < rounds(4); ++seed) {
        Dice dice{seed};
        Mirrored memory{host_box};
        const Chain chain = random_chain(dice, host_box);
        INFO(text_of(chain));
        const Model model = memory.whole.after(chain);
        Box view = memory.view(chain);
        REQUIRE(view.to_vector() == model.read(memory.expected));

        const std::vector<int> fresh = counting(std::ssize(model.places), -5000);
        view.copy_from(fresh);
        model.write(memory.expected, fresh);
        REQUIRE(memory.buffer.to_vector() == memory.expected);
        std::vector<int> copied(fresh.size());
        view.copy_to(copied);
        REQUIRE(copied == fresh);
    }
}

TEST_CASE("a launch reads one chain of views and writes another") {
    const Kernel subtract{"subtract(to, from)", [](Span<int, 3> to, Span<const int, 3> from) {
        to(global_id(2), global_id(1), global_id(0)) -= 3 * from(global_id(2), global_id(1), global_id(0));
    }};
    for (int seed = 0; seed < rounds(4); ++seed) {
        Dice dice{seed};
        Mirrored to{host_box};
        Mirrored from{{37, 37, 37}};
        const Chain written = random_chain(dice, host_box);
        const Model model = to.whole.after(written);
        const Chain read = random_chain_to(dice, 37, model.extents);
        CAPTURE(text_of(written), text_of(read));
        Box view = to.view(written);
        device().launch(subtract, Range{view}, view, from.view(read));
        const std::vector<int> values = from.whole.after(read).read(from.expected);
        for (std::size_t i = 0; i < values.size(); ++i) to.expected[model.places[i]] -= 3 * values[i];
        REQUIRE(to.buffer.to_vector() == to.expected);
    }
}

TEST_CASE("buffers, streams and graphs copy between chains of views") {
    const Stream stream{device()};
    for (int seed = 0; seed < rounds(4); ++seed) {
        Dice dice{seed};
        const Triple extents{dice.between(1, 5), dice.between(1, 11), dice.between(2, 11)};
        Mirrored to{{11, 11, 11}};
        Mirrored from{{12, 12, 12}};
        const Chain written = random_chain_to(dice, 11, extents);
        const Chain read = random_chain_to(dice, 12, extents);
        CAPTURE(seed, text_of(written), text_of(read));
        if (seed % 4 == 0) {
            to.view(written).copy_from(from.view(read));
        } else if (seed % 4 == 1) {
            stream.copy(to.view(written), from.view(read));
        } else if (seed % 4 == 2) {
            Graph graph{device()};
            graph.copy(to.view(written), from.view(read));
            REQUIRE(to.buffer.to_vector() == to.expected);
            stream.replay(graph);
        } else {
            Buffer<int, 3> elsewhere{Device{"cpu"}, {12, 12, 12}};
            viewed<Box>(elsewhere, read) = from.view(read);
            to.view(written) = viewed<Box>(elsewhere, read);
        }
        to.whole.after(written).write(to.expected, from.whole.after(read).read(from.expected));
        REQUIRE(to.buffer.to_vector() == to.expected);
    }
}

TEST_CASE("a replay and another stream wait for the elements that a flipped view reaches") {
    const Stream first{device()};
    const Stream second{device()};
    auto a = numbered(600);
    Buffer<int> b{device(), 600};
    Buffer<int> head{device(), 2};
    Graph graph{device()};
    graph.copy(b.flipped(0), a);
    first.replay(graph);
    second.copy(head, b.subspan(0, 2));
    CHECK(head.to_vector() == std::vector{600, 599});
}

TEST_CASE("all five axes can be permuted") {
    const auto a = numbered(2, 3, 2, 2, 3);
    std::vector<int> expected;
    for (int m = 2; m >= 0; --m)
        for (int k = 0; k < 2; ++k)
            for (int i = 0; i < 2; ++i)
                for (int l = 0; l < 2; ++l)
                    for (int j = 0; j < 3; ++j) expected.push_back(1 + i * 36 + j * 12 + k * 6 + l * 3 + m);
    CHECK(a.permuted(4, 2, 0, 3, 1).flipped(0).to_vector() == expected);
}

TEST_CASE("a range takes a buffer's extents, and an origin") {
    const Kernel mark{"mark(m)", [](Span<int, 2> m) {
        m(global_id(1), global_id(0)) = cast<int>(10 * global_id(1) + global_id(0));
    }};
    Buffer<int, 2> m{device(), {3, 4}};
    device().launch(mark, Range{2, 1}.from(1, 2), m);
    CHECK(m.to_vector() == std::vector{0, 0, 0, 0, 0, 0, 0, 0, 0, 21, 22, 0});
    device().launch(mark, Range{m}, m);
    CHECK(m.to_vector() == std::vector{0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23});

    // The origin takes the last column out of bounds, so no launch may prove the check.
    device().launch(mark, Range{m}.from(1, 0), m);
    CHECK_THROWS_AS(device().synchronize(), KernelError);
}
