// Views that change the type of the elements: `member` and `as`.
#include "chains.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// A whole number of `at`s does not span it.
struct Body {
    float mass;
    Vec<float, 3> at;
};
LATHE_STRUCT(Body, mass, at);

std::vector<float> floats_of(const BufferView<Body>& bodies) { return bodies.as<float>().to_vector(); }

Buffer<Body> three_bodies() {
    return {device(), std::vector<Body>{{1, {2, 3, 4}}, {5, {6, 7, 8}}, {9, {10, 11, 12}}}};
}

} // namespace

TEST_CASE("a member of each struct is a view") {
    auto bodies = three_bodies();
    auto masses = bodies.member(&Body::mass);
    CHECK(masses.stride(0) == 4);
    CHECK_FALSE(masses.is_contiguous());
    CHECK(bodies.flipped(0).member(&Body::mass).to_vector() == std::vector{9.f, 5.f, 1.f});
    masses *= -1.f;
    CHECK(floats_of(bodies) == std::vector<float>{-1, 2, 3, 4, -5, 6, 7, 8, -9, 10, 11, 12});
}

TEST_CASE("a member whose size does not divide its struct's is read and written alone") {
    static_assert(sizeof(Body) == 16);
    auto bodies = three_bodies();
    auto places = bodies.member(&Body::at);
    CHECK(places.to_vector()[2].y == 11);
    places.copy_from(places.flipped(0));
    CHECK(floats_of(bodies) == std::vector<float>{1, 10, 11, 12, 5, 6, 7, 8, 9, 2, 3, 4});
    places.slice(0, 0, 3, 2).copy_from(std::vector<Vec<float, 3>>{{0, 0, 1}, {0, 1, 0}});
    CHECK(floats_of(bodies) == std::vector<float>{1, 0, 0, 1, 5, 6, 7, 8, 9, 0, 1, 0});

    const Kernel weigh{"weigh(at, bodies)", [](Span<Vec<float, 3>> at, Span<Body> all) {
        const auto i = global_id();
        at[i] *= all.member(&Body::mass)[i];
        all.member(&Body::at).flipped(0)[2 - i].x += 100;
    }};
    device().launch(weigh, Range{3}, places, bodies);
    CHECK(floats_of(bodies) == std::vector<float>{1, 100, 0, 1, 5, 130, 35, 40, 9, 100, 9, 0});
}

TEST_CASE("as and reshape serve the strided views that need no copy") {
    using Two = Vec<int, 2>;
    auto m = numbered(4, 6);
    auto pairs = m.slice(0, 0, 4, 2).slice(1, 2, 6).as<Two>();
    REQUIRE(std::pair{pairs.extent(1), pairs.stride(0)} == std::pair<Index, Index>{2, 6});
    CHECK(pairs.as<int>().to_vector() == std::vector{3, 4, 5, 6, 15, 16, 17, 18});
    CHECK(m.column(1).as<unsigned>().to_vector() == std::vector<unsigned>{2, 8, 14, 20});

    const Kernel read{"read(m, out)", [](Span<const int, 2> part, Span<int> out) {
        out[0] = part.as<Two>()(1, 1).y;
        out[1] = part.reshape(2, 2, 2)(1, 1, 0);
        out[2] = part.column(0).reshape(2, 1)(1, 0);
    }};
    Buffer<int> out{device(), 3};
    device().launch(read, Range{1}, pairs.as<int>(), out);
    CHECK(out.to_vector() == std::vector{18, 17, 15});
}

TEST_CASE("as refuses rows that are not whole, contiguous and aligned") {
    using Two = Vec<int, 2>;
    auto m = numbered(4, 6);
    CHECK_THROWS_AS(m.transposed().as<Two>(), Error);
    CHECK_THROWS_AS(m.flipped(1).as<Two>(), Error);
    CHECK_THROWS_AS(m.column(0).as<std::int16_t>(), Error);
    CHECK_THROWS_AS(m.slice(1, 0, 3).as<Two>(), Error);
    CHECK_THROWS_AS(m.slice(1, 1, 5).as<Two>(), Error);
    // The first row is aligned, and the second is not.
    CHECK_THROWS_AS(numbered(2, 5).slice(1, 0, 4).as<Two>(), Error);
}
