// The cache on disk, between processes, and in memory.
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <future>
#include <map>
#include <sys/stat.h>

using namespace lathe;
using namespace lathe::test;
namespace fs = std::filesystem;

namespace {

using Words = std::vector<std::string>;
const Words usual{"1", "16", "1", "1"};

/// A cache folder that does not exist yet.
class Cache {
public:
    [[nodiscard]] fs::path folder() const { return place_.folder() + "/new cache"; }

    [[nodiscard]] Outcome run(const Words& arguments = usual, const Words& before = {}) const {
        Words command{"env", "LATHE_CACHE_DIR=" + folder().string()};
        command.insert(command.end(), before.begin(), before.end());
        command.emplace_back(LATHE_CACHE_CHILD);
        command.insert(command.end(), arguments.begin(), arguments.end());
        return run_program(command);
    }

    /// A write makes a new file, so it shows in these.
    [[nodiscard]] std::map<fs::path, ino_t> entries() const {
        std::map<fs::path, ino_t> found;
        std::error_code missing;
        for (const auto& file : fs::recursive_directory_iterator(folder(), missing))
            if (struct stat facts = {}; file.is_regular_file() && stat(file.path().c_str(), &facts) == 0)
                found[file.path()] = facts.st_ino;
        return found;
    }

    [[nodiscard]] bool compiles(const Words& arguments = usual, const Words& before = {}) const {
        const auto earlier = entries();
        const Outcome outcome = run(arguments, before);
        INFO(outcome.output);
        REQUIRE(outcome.status == 0);
        return entries() != earlier;
    }

private:
    TemporaryFile place_;
};

} // namespace

TEST_CASE("a new process hits, and each change misses", "[any]") {
    const Cache cache;
    CHECK(cache.compiles());
    CHECK_FALSE(cache.compiles());
    for (const Words& changed :
         {Words{"2", "16", "1", "1"}, {"1", "32", "1", "1"}, {"1", "16", "0", "1"}, {"1", "16", "1", "3"}})
        CHECK(cache.compiles(changed));
    if (device().info().id == "cpu") CHECK(cache.compiles(usual, {std::string("LATHE_CPU=") + least_level}));
    if (device().info().id == "cuda:0") CHECK(cache.compiles(usual, {"LATHE_SIM_DRIVER=12090"}));
    CHECK_FALSE(cache.compiles());
}

TEST_CASE("eight cold processes at once leave one private entry") {
    const Cache cache;
    for (auto& result :
         tabulate(8, [&](int) { return std::async(std::launch::async, [&] { return cache.run().status; }); }))
        CHECK(result.get() == 0);
    REQUIRE(cache.entries().size() == 1);
    CHECK(fs::status(cache.folder()).permissions() == fs::perms::owner_all);
    CHECK(fs::status(cache.entries().begin()->first).permissions() ==
          (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a damaged entry, or one that others could write, is replaced") {
    const Cache cache;
    REQUIRE(cache.compiles());
    const fs::path entry = cache.entries().begin()->first;
    const std::string whole = read_file(entry);
    const auto flipped = [&](std::size_t at) {
        return std::string(whole).replace(at, 1, 1, static_cast<char>(whole[at] ^ 4));
    };
    for (const std::string& damaged : {std::string(), whole.substr(0, 10), whole.substr(0, whole.size() / 2),
                                       flipped(0), flipped(200), flipped(whole.size() - 1)}) {
        std::ofstream(entry, std::ios::binary) << damaged;
        CHECK(cache.compiles());
        CHECK(read_file(entry) == whole);
    }
    fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
    CHECK(cache.compiles());
}

TEST_CASE("a folder that cannot be written costs nothing") {
    const Cache cache;
    CHECK_FALSE(cache.compiles(usual, {"LATHE_CACHE_DIR=/proc/no/such/folder"}));
    CHECK_FALSE(cache.compiles(usual, {"prlimit", "--fsize=100"}));
}

TEST_CASE("LATHE_CACHE turns it off, or says what to write") {
    const Cache cache;
    CHECK_FALSE(cache.compiles(usual, {"LATHE_CACHE=0\r"}));
    CHECK_THAT(cache.run(usual, {"LATHE_CACHE=never"}).output, contains("'never'") && contains("write 0"));
}

TEST_CASE("old entries are evicted, and other files are left alone") {
    const Cache cache;
    REQUIRE(cache.compiles());
    const fs::path entry = cache.entries().begin()->first;
    fs::remove(entry);
    for (const char* name : {"a.lathe", "b.lathe", "c.lathe", "notes.txt"})
        std::ofstream(entry.parent_path() / name) << std::string(900'000, 'x');
    fs::last_write_time(entry.parent_path() / "b.lathe",
                        fs::file_time_type::clock::now() - std::chrono::hours(1));
    REQUIRE(cache.compiles());
    CHECK(cache.entries().size() == 4);
    CHECK_FALSE(fs::exists(entry.parent_path() / "b.lathe"));
}

TEST_CASE("equal kernels that many threads trace apart share one compilation") {
    const Cache cache;
    setenv("LATHE_CACHE_DIR", cache.folder().c_str(), 1);
    const auto use = [] { return each<int>(5, [](auto i) { return i * 77; }); };
    for (auto& result : tabulate(4, [&](int) { return std::async(std::launch::async, use); }))
        CHECK(result.get()[4] == 308);
    CHECK(cache.entries().size() == 1);
    fs::remove_all(cache.folder());
    CHECK(use()[4] == 308);
    CHECK(cache.entries().empty());
}
