// Spellings that would silently mean something other than they do in C++. Each means the same, or is refused.
#include "support/kernels.hpp"

#include <functional>

using namespace lathe;
using namespace lathe::test;

namespace {

using Body = std::function<void(Span<int>)>;

/// The message of the `TraceError`, or else the first two elements that one work-item leaves.
std::string outcome(const Body& body) try {
    const std::vector<int> out = run_one<int>(2, body);
    return std::to_string(out[0]) + " " + std::to_string(out[1]);
} catch (const TraceError& error) {
    CHECK_THAT(error.what(), contains(".cpp:"));
    return error.what();
}

Value<bool> set_to_seven(Var<int>& v) {
    v = 7;
    return global_id() == 0;
}

} // namespace

TEST_CASE("a comparison with a constant that the type cannot hold is refused") {
    const auto refused = contains("which it cannot hold");
    CHECK_THAT(outcome([](Span<int> a) { a[0] = cast<unsigned>(a[1]) == -1; }), refused && contains("-1"));
    CHECK_THAT(outcome([](Span<int> a) { a[0] = -2 < cast<std::uint64_t>(a[1]); }), refused);
    CHECK_THAT(outcome([](Span<int> a) { a[0] = cast<std::uint8_t>(a[1]) != -1; }), refused);
    CHECK_THAT(outcome([](Span<int> a) { a[0] = a[1] == 0xFFFFFFFF; }), refused);
    CHECK(outcome([](Span<int> a) {
        a[0] = cast<unsigned>(a[1] - 1) == cast<unsigned>(-1);
        a[1] = cast<std::uint8_t>(a[1]) > -1 && a.size() < SIZE_MAX && cast<unsigned>(a[1]) == 0;
    }) == "1 1");
}

TEST_CASE("a condition comes before the arms, or the call is refused") {
    // Which of the two it is depends on the compiler's order of evaluation.
    const auto gives = [](const std::string& right) {
        return Catch::Matchers::Matches(right + "|.*name the condition first.*");
    };
    CHECK_THAT(outcome([](Span<int> a) {
        Var v = 1;
        a[0] = select(set_to_seven(v), v * 2, -1);
    }),
               gives("14 0"));
    CHECK_THAT(outcome([](Span<int> a) {
        Var k = 0;
        a[1] = 5;
        a[0] = select(k++ == 0, a[k], -1);
    }),
               gives("5 5"));
    CHECK_THAT(outcome([](Span<int> a) {
        Var k = 0;
        a[0] = select(k == 0, k++ + 3, -1);
    }),
               gives("3 0"));
    CHECK_THAT(outcome([](Span<int> a) {
        for ([[maybe_unused]] auto trip : range(a[1] + 1))
            a[0] = select(atomic_add(a[1], 3) == 0, Vec{a[1] + 1, 0}, Vec{0, 0}).x;
    }),
               gives("4 3"));
    CHECK_THAT(outcome([](Span<int> a) {
        Var v = 1;
        if_(set_to_seven(v), [a, v] { a[0] = v; });
    }),
               gives("7 0"));
    // The order does not matter to these.
    CHECK(outcome([](Span<int> a) {
        Var v = 1;
        Var k = 0;
        const auto before = v * 100;
        a[0] = select(set_to_seven(v), v, before);
        a[0] += select(k++ == 0, v * 2, -1);
        a[1] = select(v > 0, k++, -1);
        a[1] = select(atomic_add(a[0], 1) > 0, a[1] + 10, [&] { return a[0] * 2; });
    }) == "22 11");
}

TEST_CASE("a while_ that only a host variable would end is refused") {
    const auto trace = [](const Body& body) {
        return message_of<TraceError>([&] { Kernel{"k", [&](Span<int> a) { body(a); }}; });
    };
    CHECK_THAT(trace([](Span<int> a) {
        Index n = 0;
        while_([&] { return n < a.size(); }, [&] { a[n++] = 1; });
    }),
               contains("never ends"));
    CHECK_THAT(trace([](Span<int> a) {
        bool found = false;
        while_([&] { return !found; }, [&] {
            if_(++a[0] > 3, [&] {
                found = true;
                a[1] = 1;
            });
        });
    }),
               contains("never ends"));
    CHECK(outcome([](Span<int> a) {
        while_([] { return false; }, [&] { a[1] = 9; });
        while_([] { return true; }, [&] { if_(++a[0] > 3, [] { break_(); }); });
    }) == "4 0");
}

TEST_CASE("a swap that cannot be honoured is refused") {
    CHECK_THAT(outcome([](Span<int>) { Function{"f", [](Span<int>& a, Span<int>& b) { swap(a, b); }}; }),
               contains("its caller's spans"));
    CHECK_THAT(outcome([](Span<int> a) {
        Span<int> b = a.unchecked();
        if_(a[0] > 0, [&] { swap(a, b); });
    }),
               contains("unchecked"));
    CHECK_THAT(outcome([](Span<int> a) {
        if_(a[0] > 0, [&] {
            SharedArray<int> inner{2};
            swap(a, inner);
        });
        a[0] = 1;
    }),
               contains("out of the branch"));
    CHECK_THAT(outcome([](Span<int> a) {
        std::vector<Var<int>> one(1);
        std::vector<Var<int>> two(2);
        swap(one, two);
        CHECK(one.size() == 2);
        if_(a[0] > 0, [&] { swap(one, two); });
    }),
               contains("different sizes"));
}

TEST_CASE("a Function treats a span as its caller would") {
    const Function inner{"inner",
                         [](Span<int> a, Var<int> at) { a.subspan(at, 4).reshape(at, 2)(at, 1) = 1; }};
    const Function outer{"outer", [&](Span<int> a, Span<const int> at) { inner(a, at[at[0]]); }};
    const auto subjects = [&](bool checked) {
        const Kernel kernel{"k(a, at)",
                            [&](Span<int> a, Span<const int> at) { outer(checked ? a : a.unchecked(), at); }};
        Buffer<int> a{device(), 8};
        std::string all;
        for (const auto& check : device().remaining_checks(kernel, Range{1}, a, Buffer<int>{device(), 8}))
            all += check.subject + "\n";
        return all;
    };
    CHECK_THAT(subjects(true), contains("argument 'a'") && contains("reshape"));
    CHECK(subjects(false) == "argument 'at'\n");
}

TEST_CASE("a copy in a Function is asynchronous") {
    const Function fetch{"fetch", [](Span<int> to, Span<const int> from) { copy_async(to[0], from[0]); }};
    const auto ptx = [&](bool to_shared) {
        const Kernel kernel{"k", [&](Span<int> a) {
            const SharedArray<int> tile{1};
            fetch(to_shared ? Span<int>{tile} : a.subspan(1, 1), a);
            wait_for_copies();
            a[0] = tile[0];
        }};
        return compile(kernel, Target::nvptx("sm_80")).code();
    };
    CHECK_THAT(ptx(true), contains("cp.async.ca.shared.global"));
    CHECK_THAT(ptx(false), !contains("cp.async.ca"));
}
