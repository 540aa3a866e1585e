// Runs the vendors' tools, and keeps their listings for a reader.
#include "listings/files.hpp"

#include "skipped.hpp"
#include "support/process.hpp"

#include <algorithm>
#include <regex>

namespace lathe::bench {

std::string run_judge(const std::string& judge, std::vector<std::string> arguments) {
    const char* program = std::getenv(("LATHE_JUDGE_" + judge).c_str());
    if (!program) throw Skipped(judge + " is not installed");
    arguments.insert(arguments.begin(), program);
    const test::Outcome outcome = test::run_program(std::move(arguments));
    if (outcome.status != 0) throw std::runtime_error(judge + " failed: " + outcome.output);
    return outcome.output;
}

void keep(const std::string& kernel, const std::string& file, const std::string& contents) {
    const char* root = std::getenv("LATHE_LISTINGS");
    if (!root) return;
    std::string name = kernel;
    std::ranges::replace(name, ' ', '_');
    const std::filesystem::path folder = std::filesystem::path(root) / name;
    std::filesystem::create_directories(folder);
    if (!(std::ofstream(folder / file, std::ios::binary) << contents << std::flush))
        throw std::runtime_error("cannot write in " + folder.string());
}

std::vector<std::string> files_ending(const std::string& folder, const std::string& ending) {
    std::vector<std::string> paths;
    for (const auto& file : std::filesystem::directory_iterator(folder))
        if (file.path().string().ends_with(ending)) paths.push_back(file.path());
    std::ranges::sort(paths, {},
                      [](const std::string& path) { return std::filesystem::last_write_time(path); });
    return paths;
}

int number_in(const std::string& text, const char* pattern) {
    std::smatch match;
    return std::regex_search(text, match, std::regex(pattern)) ? std::stoi(match[1]) : 0;
}

} // namespace lathe::bench
