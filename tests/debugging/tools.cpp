// What outside tools are shown: line tables and the profile. And lathe-info.
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <llvm/Support/JSON.h>

#include <map>

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr int store_line = __LINE__ + 1;
void halve(Span<float> a) { a[global_id()] *= 0.5f; }

auto halving(const char* name = "halve(a)") { return Kernel{name, halve}; }

Kernel<void(Span<float>)> from_an_odd_file();

std::string self() { return std::filesystem::read_symlink("/proc/self/exe"); }

} // namespace

TEST_CASE("a program to watch", "[.]") {
    Buffer a{device(), std::vector(100, 8.f)};
    device().launch(halving("\"halve\\\xff(a)"), Range{100}, a);
    Stream{device()}.launch(halving(), Range{100}, a);
    CHECK(a.to_vector() == std::vector(100, 2.f));
}

TEST_CASE("gdb stops at a line of the lambda", "[gdb]") {
    const TemporaryFile folder;
    const Setting lines("LATHE_LINES", folder.folder() + "/new folder");
    const std::string line = "tools.cpp:" + std::to_string(store_line);
    const Outcome session =
        run_program({judge("GDB"), "-batch", "-nx", "-ex", "set breakpoint pending on", "-ex",
                     "tbreak lathe_halve_groups", "-ex", "run", "--args", self(), "a program to watch"});
    CHECK_THAT(session.output,
               contains("halve () at ") && contains(line) && contains("a[global_id()] *= 0.5f;"));
}

TEST_CASE("the lines reach NVIDIA's machine code, whatever the file is called", "[nvdisasm]") {
    const Setting lines("LATHE_LINES", "unused");
    const TemporaryFile ptx(compile(halving(), Target::nvptx("sm_90")).code());
    const TemporaryFile odd(compile(from_an_odd_file(), Target::nvptx("sm_90")).code());
    const auto listing = [](const TemporaryFile& file) {
        const Outcome assembled = run_program(
            {judge("PTXAS"), "-arch=sm_90", "-lineinfo", file.path(), "-o", file.path() + ".cubin"});
        return assembled.output + run_program({judge("NVDISASM"), "-g", file.path() + ".cubin"}).output;
    };
    CHECK_THAT(listing(ptx), contains("tools.cpp\", line " + std::to_string(store_line)));
    CHECK_THAT(listing(odd), contains("line 7001"));
}

TEST_CASE("a kernel with line tables gives the same results", "[any]") {
    const TemporaryFile folder;
    const Setting lines("LATHE_LINES", folder.folder());
    Buffer a{device(), std::vector{0.f}};
    device().launch(from_an_odd_file(), Grid{1, 1}, a);
    CHECK(a.to_vector() == std::vector{1.f});
}

TEST_CASE("the profile is JSON, with each compile, copy and launch", "[any]") {
    const TemporaryFile file;
    const Setting profile("LATHE_PROFILE", file.path());
    REQUIRE(run_program({self(), "a program to watch"}).status == 0);
    auto trace = llvm::json::parse(read_file(file.path()));
    REQUIRE(static_cast<bool>(trace));
    std::map<std::string, int> counts;
    for (const llvm::json::Value& value : *trace->getAsArray()) {
        const llvm::json::Object& event = *value.getAsObject();
        ++counts[event.getString("cat").value_or("track").str()];
        CHECK(event.getNumber("dur").value_or(0) >= 0);
    }
    CHECK(counts ==
          std::map<std::string, int>{{"compile", 2}, {"copy", 2}, {"launch", 2}, {"trace", 2}, {"track", 3}});

    const Setting nowhere("LATHE_PROFILE", file.path() + "/below");
    CHECK_THAT(run_program({self(), "a program to watch"}).output, contains("LATHE_PROFILE: cannot write"));
}

TEST_CASE("lathe-info lists devices and remedies, and clears the cache alone") {
    const TemporaryFile cache("the user's own");
    const Setting folder("LATHE_CACHE_DIR", cache.folder());
    const Setting on("LATHE_CACHE", "1");
    const Setting no_opencl("OCL_ICD_VENDORS", cache.folder());
    REQUIRE(run_program({self(), "a program to watch"}).status == 0);
    CHECK_THAT(run_program({LATHE_INFO}).output,
               contains("cpu: " + device().info().name) && contains("opencl: unavailable") &&
                   contains("fix: Install OpenCL") && contains("Cache: 2 entries"));
    CHECK_THAT(run_program({LATHE_INFO, "--clear-cache"}).output, contains("Cache: 0 entries"));
    CHECK(read_file(cache.path()) == "the user's own");
    CHECK(run_program({LATHE_INFO, "--clear"}).status != 0);
}

namespace {

Kernel<void(Span<float>)> from_an_odd_file() {
#line 7000 "an \"odd\" %s \\ caf\xc3\xa9; }.cpp"
    return {"odd(a)", [](Span<float> a) {
        a[0] = Function{"f", [](Var<float> x) { return cos(x); }}(group_sum(a[0]));
    }};
}

} // namespace
