// Runs the vendors' tools, and keeps their listings for a reader.
#pragma once

#include <string>
#include <vector>

namespace lathe::bench {

/// The output of a judge's program. Throws `Skipped` if it is not installed, and its output if it fails.
std::string run_judge(const std::string& judge, std::vector<std::string> arguments);

/// Writes `file` in the kernel's own folder under LATHE_LISTINGS, if that is set.
void keep(const std::string& kernel, const std::string& file, const std::string& contents);

/// The files in `folder` whose names end so, from the oldest.
std::vector<std::string> files_ending(const std::string& folder, const std::string& ending);

/// The number that `pattern` captures in `text`, or 0 if it does not match.
int number_in(const std::string& text, const char* pattern);

} // namespace lathe::bench
