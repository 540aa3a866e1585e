// Settings from the environment, read afresh each time, as people type them.
#pragma once

#include <initializer_list>
#include <string>

namespace lathe::detail {

/// 0 or 1. Anything else but nothing is an `Error`.
bool flag_setting(const char* variable, bool otherwise);

/// The place of the word among `choices`. Anything else but nothing is an `Error`.
std::size_t choice_setting(const char* variable, std::initializer_list<const char*> choices,
                           std::size_t otherwise);

/// A path, which may start with ~. Empty if it is not set.
std::string path_setting(const char* variable);

} // namespace lathe::detail
