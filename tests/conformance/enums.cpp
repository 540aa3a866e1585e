// Enums as variables, elements, parameters and members, and switch_.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Ints = std::vector<int>;

enum class Cell : std::int8_t { wall = -1, fluid, inlet, outlet };
enum Colour { red, green, blue };

struct Site {
    Cell cell;
    Colour colour;
    Cell around[2];
};
LATHE_STRUCT(Site, cell, colour, around);

template <class A>
concept Adds = requires(A a) { a + 1; };
static_assert(!Adds<Var<Cell>> && Adds<Var<Colour>>);

Value<bool> is_open(Value<Cell> cell) { return cell > Cell::fluid; }

template <std::invocable<Span<int>> F>
std::string refusal(F body) {
    return message_of<TraceError>([&] { Kernel{"broken(a)", [&](Span<int> a) { body(a); }}; });
}

} // namespace

TEST_CASE("a scoped enum is an element, a parameter and a constant") {
    const Kernel kernel{"k(from, to, cells, open)",
                        [](Constant<Cell> from, Var<Cell> to, Span<Cell> cells, Span<int> open) {
        const auto i = global_id();
        Var cell = cells[i];
        if_(cell == from, [&] { cell = to; });
        open[i] = 10 * is_open(cell) + cast<int>(cell);
        const Function next{"next", [](Var<Cell> c) { return cast<Cell>(cast<int>(c) + 1); }};
        cells[i] = select(Cell::outlet != cell, next(cell), Cell::wall);
    }};
    Buffer cells{device(), std::vector{Cell::wall, Cell::fluid, Cell::inlet, Cell::outlet}};
    Buffer<int> open{device(), 4};
    device().launch(kernel, Range{4}, Cell::fluid, Cell::outlet, cells, open);
    CHECK(open.to_vector() == Ints{-1, 12, 11, 12});
    CHECK(cells.to_vector() == std::vector{Cell::fluid, Cell::wall, Cell::outlet, Cell::wall});

    fill(cells.subspan(0, 1), Cell::wall);
    CHECK(sum(cells == Cell::wall) == 3);
}

TEST_CASE("an unscoped enum also serves as a number") {
    CHECK(map<int>([](Var<Colour> colour) {
        Var total = 0U;
        total += colour;
        Var number = blue;
        number += 1;
        colour = select(colour == red, blue, colour);
        return cast<int>(100 * total + 10 * colour + number);
    }, std::vector{red, green}) == Ints{23, 113});
}

TEST_CASE("a member of enum type is a number that also takes its enumerators") {
    const Site start{Cell::inlet, green, {Cell::wall, Cell::fluid}};
    const auto sites = map<Site>([](Var<Site> site) {
        Var<std::int8_t>& number = site.cell;
        number += 1;
        site.cell -= 2;
        site.cell = cast<std::int8_t>(site.cell + 1);
        site.colour = 0;
        site.colour |= blue;
        ++site.around[1];
        const Var<Cell> was = site.cell;
        if_(site.cell == Cell::inlet && site.around[1] == was && site.cell == 1,
            [&] { site.cell = Cell::outlet; });
        site.around[0] = select(site.around[0] == Cell::wall, site.cell, site.around[1]);
        const auto [cell, colour, around] = site;
        return Var<Site>{cell, colour, {around[0], Cell::fluid}};
    }, std::vector{start});
    CHECK(sites[0].cell == Cell::outlet);
    CHECK(sites[0].colour == blue);
    CHECK(sites[0].around[0] == Cell::outlet);
    CHECK(sites[0].around[1] == Cell::fluid);
}

TEST_CASE("switch_ runs one case") {
    CHECK(each<int>(7, [](Var<int> i) {
        Var result = -1;
        switch_(i).case_(0, [&] { i = 1; }).case_({1, 4}, [&] { result = 10 * i; }).case_(2, [] {
        }).case_(3, [&] {
            switch_(i + 1).case_(4U, [&] { result = 7; });
        }).default_([&] { result = i; });
        return result;
    }) == Ints{-1, 10, -1, 7, 40, 5, 6});

    CHECK(map<int>([](auto& cell) {
        Var total = 0;
        for (auto trip : range(3)) {
            switch_(cell).case_(Cell::wall, [&] {
                if_(trip > 0, [&] { continue_(); });
            }).case_({Cell::inlet, Cell::outlet}, [&] {
                while_([&] { return true; }, [&] {
                    total += 10;
                    break_();
                });
            });
            total += 1;
        }
        return total;
    }, std::vector{Cell::wall, Cell::fluid, Cell::outlet}) == Ints{1, 3, 33});
}

TEST_CASE("switch_ refuses what C++ would refuse, or would read another way") {
    CHECK_THAT(refusal([](Span<int> a) {
        switch_(a[0]).case_({1, 2}, [&] { a[1] = 1; }).case_(2L, [&] { a[1] = 2; });
    }),
               contains("already has a case 2") && contains("enums.cpp:"));
    CHECK_THAT(refusal([](Span<int> a) { switch_(cast<unsigned>(a[0])).case_(-1, [&] { a[1] = 1; }); }),
               contains("can never be taken"));
    CHECK_THAT(refusal([](Span<int> a) {
        for (auto i : range(4)) switch_(a[i]).default_([&] { if_(i > 1, [&] { break_(); }); });
    }),
               contains("would leave only the switch"));
    bool found = false;
    CHECK_THAT(refusal([&](Span<int> a) { switch_(a[0]).case_(1, [&] { found = true; }); }),
               contains("traces nothing"));
}
