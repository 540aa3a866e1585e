// Saving and loading. Each version-N.lathe was written by the hidden test below, and must open for ever.
#include "fields.hpp"
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <set>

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
#line 36 "saved.cpp"

void save_everything(const std::string& path) {
    save(everything(), path, {Target::cpu(least_level), Target::nvptx("sm_75"), Target::spirv()}, 100);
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

/// Reads every other element of a row, and writes a column.
void check_strided(const std::string& path) {
    const Kernel<Signature> kernel = load<Signature>(path);
    Buffer data{device(), tabulate(8, [](int i) { return i; })};
    Buffer out{device(), std::vector(8, -1)};
    Pipe<int> done{device(), 8};
    device().launch(kernel, Grid{1, 4}, 100, Scale{1, 0}, data.reshape(1, 8).slice(1, 0, 8, 2),
                    out.reshape(4, 2).column(1), done);
    CHECK(out.to_vector() == std::vector{-1, 106, -1, 104, -1, 102, -1, 100});
}

std::string everything_file() {
    const TemporaryFile file;
    save_everything(file.path());
    return read_file(file.path());
}

std::string refusal(const std::string& bytes) {
    return message_of<Error>([&] { load(TemporaryFile(bytes).path()); });
}

/// Why the device has no code in a file of `everything`.
std::string unfit(const std::string& bytes) {
    const Kernel<Signature> kernel = load<Signature>(TemporaryFile(bytes).path());
    Buffer<int> data{device(), 1};
    Pipe<int> done{device(), 8};
    return message_of<CompileError>(
        [&] { device().launch(kernel, Grid{1, 1}, 100, Scale{}, data.reshape(1, 1), data, done); });
}

// Tags of format 2.
constexpr unsigned code_tag = 7;
constexpr unsigned needs_tag = 2;
constexpr unsigned traits_tag = 4;
constexpr unsigned row_tag = 6;

/// Gives the field of this tag a number. Of two fields, a reader keeps the later.
Edit set_number(unsigned tag, std::uint64_t number) {
    return [=](Record& record) { record.push_back({tag, leb128(number)}); };
}

} // namespace

TEST_CASE("write the sample of this version", "[.]") { save_everything(LATHE_SAVED_FOLDER "/new.lathe"); }

TEST_CASE("a saved kernel runs at any size and overlap, and generates nothing", "[any]") {
    const TemporaryFile file;
    save_everything(file.path());
    const Setting dump("LATHE_DUMP", file.folder() + "/dump");
    check_everything(file.path());
    check_strided(file.path());
    CHECK_FALSE(std::filesystem::exists(file.folder() + "/dump"));
}

TEST_CASE("a kernel saved in format version 1 runs", "[any]") {
    check_everything(LATHE_SAVED_FOLDER "/version-1.lathe");
}

TEST_CASE("a kernel saved in format version 2 runs", "[any]") {
    check_everything(LATHE_SAVED_FOLDER "/version-2.lathe");
    check_strided(LATHE_SAVED_FOLDER "/version-2.lathe");
}

TEST_CASE("a saved kernel takes strided views and an origin, alone or together", "[any]") {
    const TemporaryFile file;
    save(Kernel{"k(in, bias, out)",
                [](Span<const int, 2> in, Span<const int> bias, Span<int, 2> out) {
        const auto x = global_id(0);
        const auto y = global_id(1);
        out(y, x) = in(y, x) + bias.reshape(2, 2)(y & 1, x & 1);
    }},
         file.path(), {Target::cpu(least_level), Target::nvptx("sm_75"), Target::spirv()});
    const AnyKernel kernel = load(file.path());
    Buffer in{device(), tabulate(16, [](int i) { return i; })};
    Buffer bias{device(), std::vector{100, 200, 300, 400}};
    for (const bool turned : {false, true})
        for (const int first : {0, 1}) {
            CAPTURE(turned, first);
            Buffer out{device(), std::vector(16, -1)};
            const BufferView<int, 2> square = in.reshape(4, 4);
            device().launch(kernel, first == 0 ? Range{4, 4} : Range{3, 3}.from(1, 1),
                            turned ? square.transposed().flipped(0) : square, bias, out.reshape(4, 4));
            CHECK(out.to_vector() == tabulate(16, [&](int i) {
                const int x = i % 4;
                const int y = i / 4;
                if (x < first || y < first) return -1;
                return (turned ? 4 * x + 3 - y : i) + 100 * (1 + y % 2 * 2 + x % 2);
            }));
        }
    device().launch(kernel, Range{4, 1}.from(1), in.reshape(4, 4), bias,
                    Buffer<int>{device(), 16}.reshape(4, 4));
    CHECK_THAT(message_of<KernelError>([] { device().synchronize(); }), contains("argument '"));
}

TEST_CASE("format 1 refuses a strided view, and says what to do", "[any]") {
    CHECK_THAT(message_of<LaunchError>([] { check_strided(LATHE_SAVED_FOLDER "/version-1.lathe"); }),
               contains("argument 'in' is a strided view") && contains("save it again"));
}

// The sample of format 1 needs a Grid, which has no origin.
TEST_CASE("a file without strided code refuses an origin") {
    const TemporaryFile file;
    save(Kernel{"k(a)", [](Span<int> a) { a[global_id()] = 3; }}, file.path(), {Target::cpu(least_level)});
    const TemporaryFile dense(edited(read_file(file.path()), {}, [](Record& kernel) { kernel.pop_back(); }));
    Buffer<int> a{device(), 4};
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(load(dense.path()), Range{3}.from(1), a); }),
               contains("its Range has an origin") && contains("save it again"));
}

TEST_CASE("the phrases of format 1 are still needs", "[any]") {
    const auto text = [](const std::string& phrase) { return eight_bytes(phrase.size()) + phrase; };
    const std::string matrices =
        device().info().matrix_subgroup_size == 8 ? "matrix units of 16" : "matrix units of 8";
    const std::string file =
        with_fields(read_file(LATHE_SAVED_FOLDER "/version-1.lathe"), [&](std::string fields) {
        for (const auto& [from, to] : {std::pair{text("cmov"), text("sse9")},
                                       {text("PTX 70"), text("PTX 990")},
                                       {text("barriers that are not written for PoCL"), text(matrices)}})
            for (std::size_t at = 0; (at = fields.find(from)) != std::string::npos;)
                fields.replace(at, from.size(), to);
        return fields;
    });
    const std::string id = device().info().id;
    const std::string need = id == "cpu" ? "sse9" : id.starts_with("cuda") ? "PTX 990" : matrices;
    CHECK_THAT(unfit(file), contains("(which needs " + need + ")"));
}

TEST_CASE("a reader of format 2 skips unknown fields, fills in absent ones, and takes rows in any order") {
    std::string file = everything_file();
    for (const std::vector<unsigned>& path : {std::vector<unsigned>{}, {code_tag}, {code_tag, row_tag}})
        file = edited(file, path,
                      [](Record& record) { record.insert(record.begin(), {1000, "from a later Lathe"}); });
    // Each of a row's numbers is 0 by default.
    const std::size_t before = file.size();
    file = edited(file, {code_tag, row_tag}, [](Record& row) {
        std::erase_if(row, [](const Tagged& field) { return field.bytes == leb128(0); });
    });
    REQUIRE(file.size() < before);
    // On the CPU only a row's offset matters.
    file = edited(file, {code_tag}, [](Record& code) { std::ranges::reverse(code); });
    check_everything(TemporaryFile(file).path());
}

TEST_CASE("code that needs what only a later Lathe knows is not run", "[any]") {
    constexpr unsigned set_tag = 2;
    CHECK_THAT(
        unfit(edited(everything_file(), {code_tag, needs_tag}, set_number(set_tag, std::uint64_t{1} << 63))),
        contains("needs a later Lathe"));
}

TEST_CASE("a table that a launch could not fill is refused") {
    const std::string file = everything_file();
    constexpr unsigned role = 1;
    constexpr unsigned owner = 2;
    constexpr unsigned dimension = 3;
    constexpr unsigned offset = 11;
    for (const auto& [tag, number] : {std::pair{role, 200U}, {owner, 5U}, {owner, 0U}, {dimension, 3U}})
        CHECK_THAT(refusal(edited(file, {code_tag, row_tag}, set_number(tag, number))),
                   contains("does not match the signature"));
    CHECK_THAT(refusal(edited(file, {code_tag, row_tag}, set_number(offset, 4096))),
               contains("outside its table"));
    CHECK_THAT(
        refusal(with_fields(
            file, [](const std::string& fields) { return std::string(11, '\x80') + '\0' + '\0' + fields; })),
        contains("too long"));
    CHECK_THAT(refusal(edited(file, {code_tag, row_tag}, set_number(role, 256))), contains("out of range"));
    CHECK_THAT(refusal(with_fields(
                   file, [](const std::string& fields) { return fields.substr(0, fields.size() - 1); })),
               contains("ends too soon"));
}

TEST_CASE("a file says whether each of its codes can fail") {
    const auto verdicts = [](const AnyKernel& kernel) {
        const TemporaryFile file;
        save(kernel, file.path(), {Target::cpu(least_level)});
        std::set<std::string> found;
        edited(read_file(file.path()), {code_tag, traits_tag},
               [&](Record& traits) { found.insert(traits.front().bytes); });
        return found;
    };
    CHECK(verdicts(Kernel{"k(a)", [](Span<int> a) { a[global_id()] = 1; }}) == std::set{leb128(1)});
    CHECK(verdicts(Kernel{"k(a)", [](Span<int> a) {
        for (auto i : range(a.size())) a[i] = 1;
    }}) == std::set{leb128(0)});
}

TEST_CASE("a device takes the best code that it can run, or says what it lacks", "[any]") {
    const TemporaryFile file;
    const Kernel kernel{"k(a)", [](Span<int> a) { a[global_id()] = 3; }};
    Buffer<int> a{device(), 77};
    save(kernel, file.path(),
         {Target::cpu(greatest_level), Target::cpu(least_level), Target::nvptx("sm_120"),
          Target::nvptx("sm_70"), Target::spirv()});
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
