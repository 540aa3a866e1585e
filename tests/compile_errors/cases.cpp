// Each spelling that must not compile. A case is `#if CASE == n // part of the first error's message`.
// The thirty likeliest mistakes have `likely:` before the message, and their output must also be short.
#include <lathe/dlpack.hpp>
#include <lathe/lathe.hpp>

#include <optional>
#include <vector>

using namespace lathe;

struct Pair {
    int first, second;
};

void in_a_kernel([[maybe_unused]] Var<int> i, [[maybe_unused]] Var<unsigned> u, [[maybe_unused]] Var<float> f,
                 [[maybe_unused]] Var<double> d, [[maybe_unused]] Span<int> a,
                 [[maybe_unused]] Span<const int> in, [[maybe_unused]] Span<int, 2> m) {
#if CASE == 1 // likely: write if_, while_, range or select
    if (i > 0) a[0] = 1;
#elif CASE == 2  // write if_, while_, range or select
    while (i < 3) ++i;
#elif CASE == 3  // likely: write if_, while_, range or select
    a[0] = i > 0 ? 1 : 2;
#elif CASE == 4  // likely: declare it with Var
    auto sum = i + 1;
    sum = 2;
#elif CASE == 5  // declare it with Var
    auto id = global_id();
    id += 1;
#elif CASE == 6  // a host value on the left
    a[0] = true && i > 0;
#elif CASE == 7  // likely: write a float constant
    f = f * 0.5;
#elif CASE == 8  // float and double kernel values do not mix
    d = d + f;
#elif CASE == 9  // signed and unsigned do not mix
    u = min(i, u);
#elif CASE == 10 // signed and unsigned do not mix
    u = select(i > 0, i, u);
#elif CASE == 11 // signed and unsigned do not mix
    range(i, u);
#elif CASE == 12 // likely: narrower type needs cast
    i = global_id();
#elif CASE == 13 // narrower type needs cast
    f = d;
#elif CASE == 14 // in an integer needs cast
    i = f;
#elif CASE == 15 // in an integer needs cast
    i += f;
#elif CASE == 16 // a span cannot be reassigned
    a = a.subspan(0, 1);
#elif CASE == 17 // an array cannot be copied
    SharedArray<int> tile{4};
    auto copy = tile;
#elif CASE == 18 // likely: rather than Span<const T>
    in[0] = 1;
#elif CASE == 19 // rather than Span<const T>
    atomic_add(in[0], 1);
#elif CASE == 20 // write m(row, column)
    m[0] = 1;
#elif CASE == 21 // one index for each
    m(0, 0, 0) = 1;
#elif CASE == 22 // must be an integer
    a[f] = 1;
#elif CASE == 23 // write fmod
    f = f % f;
#elif CASE == 24 // would give a double
    f = sqrt(i);
#elif CASE == 25 // not known on the host
    a[0] = static_cast<int>(f);
#elif CASE == 26 // likely: so it must be a lambda
    while_(i < 3, [&] { ++i; });
#elif CASE == 27 // a native return leaves only this lambda
    if_(i > 0, [&] { return i; });
#elif CASE == 28 // lathe_print_needs_one_value_for_each_field
    print("{} {}", i);
#elif CASE == 29 // lathe_print_has_an_unmatched_brace
    print("{", i);
#elif CASE == 30 // bitwise operator needs integers
    f = f & f;
#elif CASE == 31 // a shift needs integers
    i = f << 1;
#elif CASE == 32 // bit_cast needs a type of the same size
    d = bit_cast<double>(f);
#elif CASE == 33 // atomics work on 32- and 64-bit integers
    atomic_add(a.as<short>()[0], 1);
#elif CASE == 34 // range counts in integers
    range(f);
#elif CASE == 35 // these vectors differ in length
    Vec{f, f} + Vec{f, f, f};
#elif CASE == 36 // rank is 0 to 5
    a.reshape(1, 1, 1, 1, 1, 1);
#elif CASE == 37 // one extent for each
    PrivateArray<int, 2> flat{4};
#elif CASE == 38 // PTX has no registers of one byte
    inline_ptx<int>("", [](auto) { return 0; }, i > 0);
#elif CASE == 51 // likely: write if_, while_, range or select
    for (int n = 0; n < a.size(); ++n) a[n] = 0;
#elif CASE == 52 // likely: declare it with Var
    int total = 0;
    total += a[0];
#elif CASE == 80 // What select or a Function gives is a copy
    Var<Vec<int, 2>> p, q;
    select(i > 0, p, q).x = 9;
#elif CASE == 81 // What select or a Function gives is a copy
    auto&& first = Function{"first", [](Span<int> s) -> Var<int>& { return s[0]; }}(a);
    first = 9;
#elif CASE == 82 // the store would be lost
    [&] { return a[0]; }() = 9;
#elif CASE == 83 // the store would be lost
    shuffle(Vec{i, i}, 0).y += 1;
#elif CASE == 84 // was not read atomically
    atomic_load(Function{"first", [](Span<int> s) -> Var<int>& { return s[0]; }}(a));
#elif CASE == 85 // write swap(a, b) without std::
    std::swap(a, a);
#endif
}

void on_the_host([[maybe_unused]] const Device& device,
                 [[maybe_unused]] const Kernel<void(Var<int>, Span<float>)>& k,
                 [[maybe_unused]] Buffer<float>& floats) {
#if CASE == 39 // likely: one argument for each
    device.launch(k, Range{1}, 1);
#elif CASE == 40 // likely: element type is not the parameter's
    device.launch(k, Range{1}, 1, floats.as<int>());
#elif CASE == 41 // likely: rank is not the span's
    device.launch(k, Range{1}, 1, floats.reshape(1, 1));
#elif CASE == 42 // likely: make the parameter a Span<const T>
    device.launch(k, Range{1}, 1, std::as_const(floats));
#elif CASE == 43 // this parameter takes an integer
    device.launch(k, Range{1}, 1.5f, floats);
#elif CASE == 44 // likely: pass a Buffer
    device.launch(k, Range{1}, 1, std::vector<float>{});
#elif CASE == 45 // takes a host value
    device.launch(k, Range{1}, floats, floats);
#elif CASE == 46 // followed by its shape
    device.launch(k, 1, 1, floats);
#elif CASE == 47 // likely: for a float, write Var<float>
    Kernel plain{"plain", [](float) {}};
#elif CASE == 48 // rather than auto
    Kernel generic{"generic", [](auto) {}};
#elif CASE == 49 // a kernel returns nothing
    Kernel gives{"gives", [](Var<int> i) { return i; }};
#elif CASE == 53 // write view.copy_from(other)
    std::vector views{floats.subspan(0, 1), floats.subspan(1, 1)};
    views.erase(views.begin());
#elif CASE == 90 // write view.copy_from(other)
    std::optional<BufferView<float>> view = floats;
    view = floats;
#elif CASE == 91 // write view.copy_from(other)
    BufferView<float> view = floats;
    view = std::as_const(floats).subspan(0, 1);
#elif CASE == 92 // a DLManagedTensor is always writable
    to_dlpack(std::as_const(floats));
#elif CASE == 54 // likely: write fill(buffer, value)
    floats = 0.f;
#elif CASE == 55 // would be combined as integers
    reduce(floats, 0, [](auto a, auto b) { return a + b; });
#elif CASE == 70 // combined in a narrower type
    reduce(floats.as<std::int64_t>(), 0, [](auto a, auto b) { return max(a, b); });
#elif CASE == 71 // combined in a narrower type
    inclusive_scan(floats, floats.as<Half>());
#elif CASE == 72 // combined in a narrower type
    reduce(floats, 0.f, [](auto a, auto b) { return cast<double>(a) + cast<double>(b); });
#endif
}

#if CASE == 50 // only 1 name
LATHE_STRUCT(Pair, first);
#endif
