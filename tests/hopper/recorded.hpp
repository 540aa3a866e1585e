// The launches in recorded/, each with the output that an H100 gave for it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace lathe::test {

/// A case's file has lines of `key value...`, and then the output buffer, printed as its `format` says. The
/// kernel takes that buffer, the `map` if there is one, the `u64` values and the `u32` values.
class Recorded {
public:
    explicit Recorded(const std::string& name);

    /// Replaces the first `from` in the PTX.
    Recorded& edit(const std::string& from, const std::string& to);

    /// Changes a value that the file gives as `name=value`.
    Recorded& set(const std::string& name, std::int64_t value);

    /// The message of the fault, or nothing.
    [[nodiscard]] std::string fault() const { return run().fault; }

    /// The launch must not fault.
    [[nodiscard]] std::vector<std::uint8_t> output() const;
    [[nodiscard]] bool reproduces() const;

    [[nodiscard]] const std::string& ptx() const { return ptx_; }

private:
    struct Result {
        std::string fault;
        std::vector<std::uint8_t> output;
    };

    [[nodiscard]] Result run() const;
    [[nodiscard]] std::vector<std::uint64_t> numbers(const std::string& key) const;

    std::map<std::string, std::vector<std::string>> lines_;
    std::string ptx_;
    std::vector<std::string> expected_;
};

} // namespace lathe::test
