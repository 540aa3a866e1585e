// Saving and loading. Each version-N.lathe was written by the hidden test below, and must open for ever.
#include "support/kernels.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

struct Scale {
    std::int8_t factor;
    Index offset;
};
LATHE_STRUCT(Scale, factor, offset);

using Signature = void(Constant<int>, Var<Scale>, Span<const int, 2>, Span<int>, PipeWriter<int>);

/// It uses each thing that saved code expects of the runtime.
Kernel<Signature> everything() {
#line 100 "everything.cpp"
    return {
        "everything(bias, scale, in, out, done)",
        [](Constant<int> bias, Var<Scale> scale, Span<const int, 2> in, Span<int> out, PipeWriter<int> done) {
        SharedArray<int> tile{local_size()};
        tile[local_id()] = in(0, global_id());
        barrier();
        out[global_id()] =
            tile[local_size() - 1 - local_id()] * scale.factor + cast<int>(scale.offset) + bias;
        if_(local_id() == 0, [&] { done.try_push(1); });
    }};
}
#line 28 "saved.cpp"

void save_everything(const std::string& path) {
    save(everything(), path, {Target::cpu("x86-64"), Target::nvptx("sm_75"), Target::spirv()}, 100);
}

void check_everything(const std::string& path) {
    const Kernel<Signature> kernel = load<Signature>(path);
    for (const int size : {3, 40}) {
        const int count = 2 * size;
        Buffer data{device(), tabulate(count, [](int i) { return i; })};
        Buffer<int> out{device(), count};
        Pipe<int> done{device(), 8};
        const auto expected =
            tabulate(count, [&](int i) { return 2 * (i / size * size + size - 1 - i % size) + 110; });
        device().launch(kernel, Grid{2, size}, 100, Scale{2, 10}, data.reshape(1, 2 * size), out, done);
        device().launch(kernel, Grid{2, size}, 100, Scale{2, 10}, data.reshape(1, 2 * size), data, done);
        CHECK(out.to_vector() == expected);
        CHECK(data.to_vector() == expected);
        CHECK(done.size() == 4);

        device().launch(kernel, Grid{2, size}, 100, Scale{}, data.reshape(1, 2 * size),
                        out.subspan(0, 2 * size - 1), done);
        Graph graph{device()};
        graph.launch(kernel, Grid{2, size}, 100, Scale{}, out.reshape(1, 2 * size), data, done);
        graph.replay();
        CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }),
                   contains("everything.cpp:") && contains("argument 'out'") && contains("skipped"));
        CHECK(data.to_vector() == expected);
        CHECK_THAT(message_of<LaunchError>([&] {
            device().launch(kernel, Grid{1, 1}, 7, Scale{}, data.reshape(1, 2 * size), out, done);
        }),
                   contains("'bias' as 100, not 7"));
    }
}

} // namespace

TEST_CASE("write the sample of this version", "[.]") { save_everything(LATHE_SAVED_FOLDER "/new.lathe"); }

TEST_CASE("a saved kernel runs at any size and overlap, and generates nothing", "[any]") {
    const TemporaryFile file;
    save_everything(file.path());
    const Setting dump("LATHE_DUMP", file.folder() + "/dump");
    check_everything(file.path());
    CHECK_FALSE(std::filesystem::exists(file.folder() + "/dump"));
}

TEST_CASE("a kernel saved in format version 1 runs", "[any]") {
    check_everything(LATHE_SAVED_FOLDER "/version-1.lathe");
}

TEST_CASE("a device takes the best code that it can run, or says what it lacks", "[any]") {
    const TemporaryFile file;
    const Kernel kernel{"k(a)", [](Span<int> a) { a[global_id()] = 3; }};
    Buffer<int> a{device(), 77};
    save(kernel, file.path(),
         {Target::cpu("x86-64-v4"), Target::cpu("x86-64"), Target::nvptx("sm_120"), Target::nvptx("sm_70"),
          Target::spirv()});
    device().launch(load(file.path()), Range{77}, a);
    CHECK(a.to_vector() == std::vector(77, 3));
    save(kernel, file.path(), {Target::nvptx("sm_100a")});
    CHECK_THAT(message_of<CompileError>([&] { device().launch(load(file.path()), Range{77}, a); }),
               contains("sm_100a") && contains(device().info().id));
}

TEST_CASE("a wrong signature, or a damaged or foreign file, is named") {
    const std::string path = LATHE_SAVED_FOLDER "/version-1.lathe";
    CHECK(load(path).arguments("spir64-unknown-unknown") == everything().arguments("spir64-unknown-unknown"));
    CHECK_THAT(message_of<Error>([&] { load<void(Span<float>)>(path); }),
               contains("(Span<float>)") && contains("Span<const int, 2>"));
    CHECK_THAT(message_of<CompileError>([&] { compile(load(path), Target::host(), 100); }),
               contains("loaded from a file"));

    const auto refusal = [](const std::string& bytes) {
        return message_of<Error>([&] { load(TemporaryFile(bytes).path()); });
    };
    const std::string whole = read_file(path);
    CHECK_THAT(refusal(""), contains("not a saved Lathe kernel"));
    CHECK_THAT(refusal("\177ELF"), contains("not a saved Lathe kernel"));
    CHECK_THAT(refusal("LATHE KERNEL 99\n"), contains("version 99"));
    CHECK_THAT(refusal(std::string(whole).insert(whole.find('\n'), "\r")), contains("copied as text"));
    for (std::size_t at = 15; at < whole.size(); at += whole.size() / 20) {
        CHECK_THAT(refusal(whole.substr(0, at)), contains("damaged"));
        std::string flipped = whole;
        flipped[at] ^= 4;
        CHECK_THAT(refusal(flipped), contains("damaged"));
    }
    CHECK_THAT(message_of<Error>([&] { load(path + ".missing"); }),
               contains(path) && contains("No such file"));
    CHECK_THAT(message_of<Error>([&] { save_everything(path + "/below"); }), contains("Not a directory"));
}

namespace later {
struct Scale {
    Index offset;
    std::int8_t factor;
};
LATHE_STRUCT(Scale, factor, offset);
} // namespace later

TEST_CASE("a struct whose members have moved is another type") {
    using Later = void(Constant<int>, Var<later::Scale>, Span<const int, 2>, Span<int>, PipeWriter<int>);
    CHECK_THAT(message_of<Error>([] { load<Later>(LATHE_SAVED_FOLDER "/version-1.lathe"); }),
               contains("its Scale has other members"));
    const AnyKernel kernel = Kernel{"k(scale)", [](Var<Scale>) {}};
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(kernel, Range{1}, later::Scale{}); }),
               contains("another struct of that name"));
}

TEST_CASE("PoCL refuses saved loops, some of which it would run twice", "[.pocl]") {
    const TemporaryFile file;
    save(Kernel{"k(a)",
                [](Span<int> a) {
        for (auto i : range(a.size())) a[i] += 1;
    }},
         file.path(), {Target::spirv()});
    Buffer<int> a{device(), 3};
    CHECK_THAT(message_of<CompileError>([&] { device().launch(load(file.path()), Range{1}, a); }),
               contains("loops that are not written for PoCL"));
}
