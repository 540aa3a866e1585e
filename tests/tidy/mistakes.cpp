// Each line that ends in a comment must get that message from Lathe's clang-tidy check, and no other line
// any.
#include <lathe/dsl/switch.hpp>

#include <optional>
#include <vector>

using namespace lathe;

struct Tally {
    int count = 0;
    std::array<int, 2> parts = {};

    void add() { ++count; }
    [[nodiscard]] int twice() const { return 2 * count; }
    void add_if(Value<bool> c) {
        if_(c, [&] { count += 1; }); // changes a host variable
    }
};

struct Ray {
    Var<float> length;
    void grow() { length += 1; }
};

void bump(int& n) { ++n; }

void host_variables(Span<int> a, Span<int> b, Value<bool> c) {
    bool found = false;
    int n = 0;
    Tally tally;
    std::vector<int> numbers(4);
    std::optional<int> last;
    if_(c, [&] { found = true; });                     // changes a host variable
    if_(c, [&] { a[0] = 1; }).else_([&] { n += 2; });  // changes a host variable
    switch_(a[0]).case_(1, [&] { n = 1; });            // changes a host variable
    switch_(a[0]).default_([&] { n = 2; });            // changes a host variable
    while_([&] { return a[n++] > 0; }, [] {});         // changes a host variable
    while_([&] { return c; }, [n]() mutable { ++n; }); // changes a host variable
    a[0] = select(c, [&] { return ++n; }, 0);          // changes a host variable
    a[0] = c && a[--n] > 0;                            // changes a host variable
    const auto named = [&] { tally.parts[1] = 3; };    // changes a host variable
    if_(c, named);
    const auto mark = [&](int value) { last = value; }; // changes a host variable
    for (auto i : range(4)) a[i] = n++;                 // changes a host variable
    for (auto i : range(4)) {
        mark(1);
        tally.add();                   // changes a host variable
        tally = Tally{};               // changes a host variable
        bump(n);                       // changes a host variable
        numbers.push_back(1);          // changes a host variable
        for (int& x : numbers) x *= 2; // changes a host variable
        a[i] = 0;
    }

    Span<int>* from = &a;
    Span<int>* to = &b;
    std::vector<Var<int>> now(2);
    std::vector<Var<int>> next(2);
    for (auto i : range(4)) {
        (*to)[i] = (*from)[i];
        std::swap(from, to);          // changes a host variable
        std::swap(now, next);         // changes a host variable
        std::ranges::swap(now, next); // changes a host variable
        now.swap(next);               // changes a host variable
        now = std::move(next);        // changes a host variable
    }
}

template <class T>
void jumps(Span<T> a) {
    if_(a[0] > 0, [&] {
        a[0] = 1;
        return; // leaves only this lambda
    });
    for (auto i : range(4))
        for (int k = 0; k < 4; ++k) if_(a[i + k] > 0, [] { break_(); }); // not on the native loop
    while_([&] { return a[0] > 0; }, [&] {
        for (const int k : {1, 2}) if_(a[k] > 0, [] { continue_(); }); // not on the native loop
    });
}
template void jumps(Span<int>);

void right_code(Span<int> a, Span<int> b, Value<bool> c, const Tally& tally) {
    int stride = 8;
    Var total = 0;
    Ray ray;
    std::array<Var<int>, 2> pair;
    std::array<Var<int>, 2> other;
    std::vector<Var<int>> now(2);
    std::vector<Var<int>> next(2);
    Var<int>* pointer = &total;
    const auto sum_to = [](int last) {
        int sum = 0;
        for (; last > 0; --last) sum += last;
        return sum;
    };
    for (; stride > 0; stride /= 2)
        for (auto i : range(4)) {
            int own[16] = {};
            for (int k = 0; k < 4; ++k) own[stride] += k;
            const int* cursor = &tally.count;
            ++cursor;
            if_(c, [&] {
                const auto twice = [&] { return tally.twice(); };
                total += own[stride] + twice() + sum_to(stride) + select(c, stride, 0);
                break_();
            });
            swap(a, b);
            std::swap(pair, other);
            std::swap(now[0], next[0]);
            swap(now, next);
            now = next;
            *pointer = ++now[1];
            ray = Ray{};
            ray.grow();
            a[i] = 0;
        }
}
