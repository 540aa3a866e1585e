// Reads Intel's machine code. The compiler's comments give each block's successors, and describe each
// message.
#include "listings/listing.hpp"

#include <algorithm>
#include <regex>
#include <span>
#include <sstream>

namespace lathe::bench {
namespace {

bool holds(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

/// pvc, and dg2 at times, spell an access as "store.ugm.d32x4.a64": four elements of 32 bits for each lane.
void classify_access(Instruction& made, const std::string& opcode, int lanes) {
    static const std::regex shape(R"(\.d(\d+)(?:u32)?(?:x(\d+))?)");
    std::smatch match;
    made.accesses_memory = true;
    made.reports = opcode.starts_with("atomic_store");
    made.retries = holds(opcode, "cas.");
    if (opcode.starts_with("atomic") && !made.reports && !opcode.starts_with("atomic_load"))
        made.work[Unit::atomics] = lanes;
    // Scratch memory, which holds spills, is reached through a surface state.
    if (opcode.starts_with("store.ugm") && !holds(made.text, "ss[") &&
        std::regex_search(opcode, match, shape))
        made.work[Unit::stored_bytes] =
            lanes * std::stoi(match[1]) / 8 * (match[2].matched ? std::stoi(match[2]) : 1);
}

/// dg2's older messages. A descriptor that ends in FE names shared memory.
void classify_message(Instruction& made, int lanes) {
    static const std::regex shared(R"(0x[0-9A-F]{6}FE\b)");
    static const std::regex bytes(R"(byte scattering write (\d+)b)");
    static const std::regex payload(R"(wr:\d+h?\+(\d+),.* write)");
    constexpr int register_bytes = 32;
    const std::string& text = made.text;
    std::smatch match;
    made.accesses_memory = true;
    if (holds(text, "atomic")) {
        made.retries = holds(text, "compare");
        made.reports = !made.retries && holds(text, "store");
        if (!made.reports) made.work[Unit::atomics] = lanes;
    } else if (std::regex_search(text, shared)) {
        return;
    } else if (std::regex_search(text, match, bytes)) {
        made.work[Unit::stored_bytes] = lanes * std::stoi(match[1]) / 8;
    } else if (std::regex_search(text, match, payload)) {
        made.work[Unit::stored_bytes] = register_bytes * std::stoi(match[1]);
    }
}

/// The compiler may merge the paths of checks that fail and hold, so that a report seems to need no claim. It
/// is then known by its constants, which one lane writes for all.
bool writes_for_all_lanes(const Instruction& made) {
    return made.work.contains(Unit::stored_bytes) && made.text.starts_with("(W");
}

/// The compiler guards each integer division, and gives -1 for a zero divisor in a block that does nothing
/// else.
void mark_zero_divisor(std::span<Instruction> block) {
    static const std::regex result(R"(mov .* -1:w)");
    const auto gives_result = [](const Instruction& each) { return std::regex_search(each.text, result); };
    const auto belongs = [&](const Instruction& each) {
        return each.cost == 0 || gives_result(each) || holds(each.text, "jmpi") || holds(each.text, "goto") ||
               holds(each.text, "join");
    };
    block.front().is_slow_path =
        std::ranges::any_of(block, gives_result) && std::ranges::all_of(block, belongs);
}

void classify_arithmetic(Instruction& made, const std::string& opcode, int lanes) {
    static const std::regex float_operand(R"(>:f\b)");
    if (!std::regex_search(made.text, float_operand)) return;
    if (opcode == "mul" || opcode == "mad" || opcode == "mac") made.work[Unit::multiplications] = lanes;
    if (opcode == "add") made.work[Unit::additions] = lanes;
    if (opcode == "cmp") made.work[Unit::comparisons] = lanes;
    if (opcode == "math.exp") made.work[Unit::exponentials] = lanes;
    if (opcode.starts_with("math.rsqt")) made.work[Unit::inverse_roots] = lanes;
}

} // namespace

Listing read_intel_isa(const std::string& text, int lanes) {
    static const std::regex block(R"(^// B(\d+):.*Succs:\{(.*)\})");
    static const std::regex instruction(R"(^(?:\(\S+\))?\s+([a-z]\S*)(?:\s+\((\d+)\|M)?)");
    static const std::regex number(R"(\d+)");
    static const std::regex spaces(R"(\s+)");
    Listing listing;
    std::map<int, std::size_t> starts;
    std::map<int, std::string> successors;
    std::istringstream lines(text);
    std::smatch match;
    for (std::string line; std::getline(lines, line);) {
        // Each block opens with a node that costs nothing, so that none is empty.
        if (std::regex_search(line, match, block)) {
            starts[std::stoi(match[1])] = listing.size();
            successors[std::stoi(match[1])] = match[2];
            listing.push_back({.text = line, .cost = 0});
        } else if (!listing.empty() && std::regex_search(line, match, instruction)) {
            const std::string opcode = match[1];
            const int width = match[2].matched ? std::stoi(match[2]) : 1;
            Instruction made{.text = std::regex_replace(line, spaces, " ")};
            // As in the compiler's own count, waits on the scoreboard are not instructions.
            made.cost = opcode != "nop" && (!opcode.starts_with("sync.") || opcode == "sync.bar");
            made.may_end = holds(line, "EOT");
            if (opcode == "sync.bar") made.work[Unit::barriers] = lanes;
            if (opcode.starts_with("math.inv")) made.work[Unit::reciprocals] = width;
            if (opcode.starts_with("load") || opcode.starts_with("store") || opcode.starts_with("atomic"))
                classify_access(made, opcode, width);
            else if (opcode.starts_with("send.dc"))
                classify_message(made, width);
            else
                classify_arithmetic(made, opcode, width);
            made.reports |= writes_for_all_lanes(made);
            listing.back().successors = {listing.size()};
            listing.push_back(std::move(made));
        }
    }
    for (const auto& [id, start] : starts) {
        std::size_t last = start;
        while (!listing[last].successors.empty()) ++last;
        mark_zero_divisor(std::span(listing).subspan(start, last + 1 - start));
        const std::string& names = successors[id];
        for (std::sregex_iterator name(names.begin(), names.end(), number), end; name != end; ++name)
            listing[last].successors.push_back(starts.at(std::stoi(name->str())));
    }
    return listing;
}

} // namespace lathe::bench
