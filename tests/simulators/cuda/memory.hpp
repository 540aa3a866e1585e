// The simulated device's memory, whose addresses mean nothing on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace lathe::simulator {

/// What would poison a real context: a trap, or an address that is illegal or misaligned.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline constexpr std::byte poison{0xCD};

inline std::byte* within(std::vector<std::byte>& bytes, std::uint64_t offset, std::uint64_t count) {
    if (offset > bytes.size() || count > bytes.size() - offset)
        throw Fault("an access of " + std::to_string(count) + " bytes at offset " + std::to_string(offset) +
                    " of " + std::to_string(bytes.size()));
    return bytes.data() + offset;
}

/// Each allocation has a window of its own, which is never reused.
class Memory {
public:
    static constexpr int window_bits = 32;
    static constexpr std::uint64_t shared_window = std::uint64_t{1} << window_bits;
    static constexpr std::uint64_t local_window = std::uint64_t{2} << window_bits;

    /// Above any address of the host's.
    static constexpr std::uint64_t first_window = std::uint64_t{1} << 56;

    std::uint64_t allocate(std::uint64_t bytes) {
        used_ += bytes;
        windows_.emplace_back(bytes, poison);
        return first_window + ((windows_.size() - 1) << window_bits);
    }

    void free(std::uint64_t address) {
        at(address, 1);
        std::vector<std::byte>& window = windows_[(address - first_window) >> window_bits];
        if (address % shared_window != 0) throw Fault("a free of the middle of an allocation");
        used_ -= window.size();
        window = std::vector<std::byte>();
    }

    std::byte* at(std::uint64_t address, std::uint64_t bytes) {
        if (is_mapped(address, bytes)) return reinterpret_cast<std::byte*>(address);
        const std::uint64_t window = (address - first_window) >> window_bits;
        return within(windows_[window < windows_.size() ? window : 0], address % shared_window, bytes);
    }

    [[nodiscard]] bool is_mapped(std::uint64_t address, std::uint64_t bytes) const {
        const auto next = mapped.upper_bound(address);
        return address < first_window && next != mapped.begin() && address + bytes <= std::prev(next)->second;
    }

    [[nodiscard]] std::uint64_t used() const { return used_; }

    /// The start and the end of each piece of the host's memory that kernels can reach.
    std::map<std::uint64_t, std::uint64_t> mapped;
    std::uint64_t bytes_moved = 0; ///< By the latest launch.

private:
    std::vector<std::vector<std::byte>> windows_{1};
    std::uint64_t used_ = 0;
};

} // namespace lathe::simulator
