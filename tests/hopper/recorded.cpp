// Reads and runs the recorded cases, all of which must come out as they did on the card.
#include "hopper/recorded.hpp"

#include "hopper/gpu.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

#include <bit>
#include <iterator>

namespace lathe::test {
namespace {

std::filesystem::path folder() { return LATHE_HOPPER_FOLDER "/recorded"; }

std::vector<std::string> words_of(std::istream&& text) {
    return {std::istream_iterator<std::string>(text), std::istream_iterator<std::string>()};
}

std::uint32_t crc32(const std::vector<std::uint8_t>& bytes) {
    std::uint32_t remainder = ~0U;
    for (const std::uint8_t byte : bytes) {
        remainder ^= byte;
        for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320 : 0);
    }
    return ~remainder;
}

/// What the loads read: 256 (r + 1) + c at (r, c), in the padding too.
std::vector<std::uint16_t> numbered(const Matrix& matrix) {
    std::vector<std::uint16_t> elements;
    for (std::size_t row = 0; row < matrix.rows; ++row)
        for (std::size_t column = 0; column < matrix.row_bytes / 2; ++column)
            elements.push_back(static_cast<std::uint16_t>(256 * (row + 1) + column));
    return elements;
}

} // namespace

Recorded::Recorded(const std::string& name) {
    std::ifstream file(folder() / (name + ".txt"));
    for (std::string line; std::getline(file, line) && line != "output";) {
        const std::vector<std::string> words = words_of(std::istringstream(line));
        if (words.at(0) != "#") lines_[words[0]].assign(words.begin() + 1, words.end());
    }
    expected_ = words_of(std::move(file));
    ptx_ = read_file(folder() / lines_.at("ptx").at(0));
}

Recorded& Recorded::edit(const std::string& from, const std::string& to) {
    const std::size_t place = ptx_.find(from);
    REQUIRE(place != std::string::npos);
    ptx_.replace(place, from.size(), to);
    return *this;
}

Recorded& Recorded::set(const std::string& name, std::int64_t value) {
    for (auto& [key, words] : lines_)
        for (std::string& word : words) {
            if (!word.starts_with(name + '=')) continue;
            word = name + '=' + std::to_string(value);
            return *this;
        }
    throw std::runtime_error("the case has no " + name);
}

std::vector<std::uint64_t> Recorded::numbers(const std::string& key) const {
    std::vector<std::uint64_t> values;
    if (!lines_.contains(key)) return values;
    for (const std::string& word : lines_.at(key))
        values.push_back(std::stoull(word.substr(word.find('=') + 1), nullptr, 0));
    return values;
}

Recorded::Result Recorded::run() const {
    Gpu gpu;
    const std::string& program = lines_.at("ptx").at(0);
    const std::size_t bytes = numbers("bytes").at(0);
    CUdeviceptr out = gpu.upload(std::vector<std::uint8_t>(bytes, 0xFF));
    std::vector<void*> arguments{&out};
    CUtensorMap map;
    CUdeviceptr map_address = 0;
    if (const std::vector<std::uint64_t> given = numbers("map"); !given.empty()) {
        const Matrix matrix{given[0],
                            given[1],
                            given[2],
                            static_cast<cuuint32_t>(given[3]),
                            static_cast<cuuint32_t>(given[4]),
                            static_cast<unsigned>(given[5])};
        map = gpu.map(program == "tma_store.ptx" ? out : gpu.upload(numbered(matrix)), matrix);
        map_address = gpu.upload_bytes(&map, sizeof map);
        arguments.push_back(program == "tma_load_global_map.ptx" ? static_cast<void*>(&map_address) : &map);
    }
    std::vector<std::uint64_t> values = numbers("u64");
    for (const std::uint64_t value : numbers("u32")) values.push_back(value);
    for (std::uint64_t& value : values) arguments.push_back(&value);
    const auto threads = static_cast<unsigned>(numbers("threads").at(0));
    return {gpu.run(gpu.load(ptx_, "golden"), {threads}, arguments), gpu.download<std::uint8_t>(out, bytes)};
}

std::vector<std::uint8_t> Recorded::output() const {
    const Result result = run();
    INFO(result.fault);
    REQUIRE(result.fault.empty());
    return result.output;
}

bool Recorded::reproduces() const {
    const std::string& format = lines_.at("format").at(0);
    if (format == "crc32") return crc32(output()) == std::stoul(expected_.at(0), nullptr, 16);
    std::vector<std::uint8_t> bytes;
    for (const std::string& word : expected_) {
        const std::uint64_t bits = format == "f32" ? std::bit_cast<std::uint32_t>(std::stof(word))
                                                   : std::stoul(word, nullptr, format == "u32" ? 10 : 16);
        for (int i = 0; i < (format == "hex16" ? 2 : 4); ++i)
            bytes.push_back(static_cast<std::uint8_t>(bits >> 8 * i));
    }
    return output() == bytes;
}

TEST_CASE("every recorded case comes out as on the card", "[hopper]") {
    int cases = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder())) {
        if (entry.path().extension() != ".txt") continue;
        const std::string name = entry.path().stem();
        CAPTURE(name);
        const Setting allowed("LATHE_SIM_AS_RECORDED", name == "tma_store_128_ragged" ? "1" : "0");
        CHECK(Recorded(name).reproduces());
        ++cases;
    }
    CHECK(cases == 26);
}

} // namespace lathe::test
