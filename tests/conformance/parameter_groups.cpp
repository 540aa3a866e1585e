// A struct of spans and values as one parameter of a kernel.
#include "support/kernels.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Ints = std::vector<int>;

struct Inputs {
    std::array<Span<const int>, 2> terms;
    Constant<int> scale;
};

struct Fields {
    Inputs in;
    Span<int> out;
    Var<Vec<int, 2>> bias;
};

struct HostInputs {
    std::array<BufferView<const int>, 2> terms;
    int scale;
};

struct HostFields {
    HostInputs in;
    Buffer<int>& out;
    Vec<int, 2> bias;
};

void combine(Var<int> last, const Fields& f, Var<Index> shift) {
    const auto i = global_id();
    f.out[i] = f.in.scale * f.in.terms[0][i] + f.in.terms[1][i + shift] + f.bias.y + last;
}

struct Problem {
    Kernel<void(Var<int>, Fields, Var<Index>)> kernel{"combine(last, fields, shift)", combine};
    Buffer<int> a{device(), Ints{1, 2}};
    Buffer<int> b{device(), Ints{10, 20}};
    Buffer<int> out{device(), 2};
    HostFields fields{{{a, b}, 2}, out, {0, 100}};
};

} // namespace

TEST_CASE("a struct of spans takes a tuple, or a struct of buffers") {
    Problem p;
    device().launch(p.kernel, Range{2}, 1000, std::as_const(p.fields), 0);
    CHECK(p.out.to_vector() == Ints{1112, 1124});
    device().launch(p.kernel, Range{1}, 0,
                    std::forward_as_tuple(std::tuple{std::tie(p.b, p.a), 3}, p.out.subspan(1, 1), Vec{0, 0}),
                    1);
    CHECK(p.out.to_vector() == Ints{1112, 32});

    struct Pair {
        Span<const int> from;
        Span<int> to;
    };
    struct Owned {
        const Buffer<int>& from;
        Buffer<int> to;
    } owned{p.a, {device(), 2}};
    const Kernel copy{"copy", [](Pair pair) { pair.to[global_id()] = pair.from[global_id()]; }};
    device().launch(copy, Range{2}, owned);
    CHECK(owned.to.to_vector() == Ints{1, 2});
}

TEST_CASE("messages name a struct's members") {
    Problem p;
    const auto overrun = [&](const auto& kernel) {
        return message_of<KernelError>([&] {
            device().launch(kernel, Range{2}, 0, p.fields, 1);
            device().synchronize();
        });
    };
    CHECK_THAT(overrun(p.kernel), contains("'fields.1'"));
    CHECK_THAT(overrun(Kernel{"combine(last, a, b, scale, out, bias, shift)", combine}), contains("'b'"));
}

TEST_CASE("a struct of spans goes through streams, graphs and autotune") {
    Problem p;
    const Stream stream{device()};
    stream.launch(p.kernel, Range{2}, 1, p.fields, 0);
    CHECK(p.out.to_vector() == Ints{113, 125});

    Graph graph{device()};
    GraphScalar bias{Vec{0, 0}};
    graph.launch(p.kernel, Range{2}, 0, std::tie(p.fields.in, p.out, bias), 0);
    bias = Vec{0, 5};
    graph.replay();
    CHECK(p.out.to_vector() == Ints{17, 29});

    const auto make = [&](int size) { return Candidate{p.kernel, Grid{2 / size, size}}; };
    autotune(device(), Ints{1, 2}, make, 3, p.fields, 0).launch(device(), 3, p.fields, 0);
    CHECK(p.out.to_vector() == Ints{115, 127});
}

TEST_CASE("a kernel that takes a struct of spans can be saved") {
    const Setting unwatched("LATHE_SANITIZE", "0"); // It cannot watch a saved kernel.
    Problem p;
    const TemporaryFile file;
    save(p.kernel, file.path(), {Target::cpu(least_level)}, 2);
    const Device cpu{"cpu"};
    Buffer<int> a{cpu, Ints{1, 2}};
    Buffer<int> out{cpu, 2};
    const HostFields fields{{{a, a}, 2}, out, {0, 100}};
    cpu.launch(load<void(Var<int>, Fields, Var<Index>)>(file.path()), Range{2}, 0, fields, 0);
    CHECK(out.to_vector() == Ints{103, 106});
    cpu.launch(load(file.path()), Range{2}, 1, fields, 0);
    CHECK(out.to_vector() == Ints{104, 107});
}
