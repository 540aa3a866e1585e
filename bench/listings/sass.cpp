// Reads NVIDIA's machine code.
#include "listings/listing.hpp"

#include <deque>
#include <regex>
#include <set>
#include <sstream>

namespace lathe::bench {
namespace {

/// "LDG.E.64" has the name LDG, and the modifiers E and 64.
class Opcode {
public:
    explicit Opcode(const std::string& whole)
        : name{whole.substr(0, whole.find('.'))}, dotted_{whole + '.'} {}

    [[nodiscard]] bool has(const std::string& modifier) const {
        return dotted_.find('.' + modifier + '.') != std::string::npos;
    }
    [[nodiscard]] int bytes() const {
        if (has("U8") || has("S8")) return 1;
        if (has("U16") || has("S16")) return 2;
        return has("128") ? 16 : has("64") ? 8 : 4;
    }

    std::string name;

private:
    std::string dotted_;
};

/// Strong accesses are atomic or volatile. The kernels make none, so they belong to the checks.
void classify(Instruction& made, const Opcode& opcode, bool predicated) {
    const std::string& name = opcode.name;
    const bool is_plain = !opcode.has("STRONG");
    const bool is_atomic = name.starts_with("ATOM") || name == "RED" || name == "REDG";
    made.cost = name != "NOP";
    made.is_slow_path = name == "CALL";
    made.reports = is_atomic && opcode.has("EXCH") && !predicated;
    made.retries = is_atomic && (opcode.has("CAS") || opcode.has("CAST"));
    if (is_plain && (name == "LDG" || name == "LD")) made.loaded_bytes = opcode.bytes();
    if (is_plain && (name == "STG" || name == "ST")) made.work[Unit::stored_bytes] = opcode.bytes();
    if (is_atomic && !opcode.has("EXCH")) made.work[Unit::atomics] = 1;
    made.accesses_memory = made.loaded_bytes > 0 || !made.work.empty() || name == "LDS" || name == "STS" ||
                           name == "LDL" || name == "STL";
    if (name == "FFMA" || name == "FMUL") made.work[Unit::multiplications] = 1;
    if (name == "FADD") made.work[Unit::additions] = 1;
    if (name == "FSETP" || name == "FSET") made.work[Unit::comparisons] = 1;
    if (name == "MUFU" && opcode.has("EX2")) made.work[Unit::exponentials] = 1;
    if (name == "MUFU" && opcode.has("RCP")) made.work[Unit::reciprocals] = 1;
    if (name == "MUFU" && opcode.has("RSQ")) made.work[Unit::inverse_roots] = 1;
    if (name == "BAR") made.work[Unit::barriers] = 1;
}

std::vector<int> registers_in(const std::string& operands) {
    static const std::regex name(R"(\bR(\d+)(\.64)?)");
    std::vector<int> numbers;
    for (std::sregex_iterator at(operands.begin(), operands.end(), name), end; at != end; ++at) {
        numbers.push_back(std::stoi((*at)[1]));
        if ((*at)[2].matched) numbers.push_back(numbers.back() + 1);
    }
    return numbers;
}

/// The instructions on the shortest way from `start` to a return.
int shortest_run(const Listing& listing, std::size_t start) {
    std::set<std::size_t> seen{start};
    for (std::deque<std::pair<std::size_t, int>> next{{start, 1}}; !next.empty(); next.pop_front()) {
        const auto [place, length] = next.front();
        if (listing[place].may_end) return length;
        for (const std::size_t successor : listing[place].successors)
            if (seen.insert(successor).second) next.emplace_back(successor, length + 1);
    }
    return 0;
}

} // namespace

Listing read_sass(const std::string& text) {
    static const std::regex label(R"(^(\S+):\s*$)");
    static const std::regex instruction(R"(^\s*(/\*[0-9a-f]+\*/)\s+((@\S+ )?([^ ;]+)([^;]*));)");
    static const std::regex target(R"(`\((\S+)\))");
    static const std::regex condition(R"(\bU?P\d)");
    Listing listing;
    std::map<std::string, std::size_t> labels;
    std::map<std::size_t, std::string> jumps;
    std::istringstream lines(text);
    std::smatch match;
    for (std::string line; std::getline(lines, line);) {
        if (std::regex_search(line, match, label)) labels[match[1]] = listing.size();
        if (!std::regex_search(line, match, instruction)) continue;
        const Opcode opcode(match[4]);
        const std::string operands = match[5];
        const bool predicated = match[3].matched;
        if (opcode.name == "BRX") throw std::runtime_error("a table of jumps cannot be followed");
        Instruction made{.text = match.str(1) + ' ' + match.str(2), .registers = registers_in(operands)};
        classify(made, opcode, predicated);
        if (made.loaded_bytes > 0 && !made.registers.empty()) made.first_result = made.registers.front();
        made.may_end = opcode.name == "EXIT" || opcode.name == "RET";
        const bool branches = opcode.name == "BRA";
        const bool is_conditional = predicated || opcode.has("DIV") || std::regex_search(operands, condition);
        if (is_conditional || !(branches || made.may_end)) made.successors.push_back(listing.size() + 1);
        if ((branches || made.is_slow_path) && std::regex_search(operands, match, target))
            jumps[listing.size()] = match[1];
        listing.push_back(std::move(made));
    }
    if (!listing.empty()) listing.back().successors.clear();

    // ptxas also spells a far branch as a call that is predicated, and whose target is a plain label.
    for (const auto& [place, name] : jumps) {
        listing[place].is_slow_path &= !name.starts_with(".L");
        if (!listing[place].is_slow_path) listing[place].successors.push_back(labels.at(name));
    }
    for (const auto& [place, name] : jumps)
        if (listing[place].is_slow_path) listing[place].cost += shortest_run(listing, labels.at(name));
    return listing;
}

} // namespace lathe::bench
