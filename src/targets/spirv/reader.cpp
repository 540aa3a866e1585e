// Cuts a SPIR-V module into its instructions, and follows their operands.
#include "targets/spirv/reader.hpp"

#include <cstdint>
#include <cstring>
#include <map>
#include <set>

namespace lathe::detail::spirv {
namespace {

using Word = std::uint32_t;

/// SPIR-V's own numbers.
enum class Op : std::uint16_t {
    undef = 1,
    extended = 12,
    type_float = 22,
    constant_null = 46,
    constant_expression = 52,
    function = 54,
    parameter = 55,
    function_call = 57,
    variable = 59,
    access_chain = 65,
    in_bounds_access_chain = 66,
    pointer_access_chain = 67,
    in_bounds_pointer_access_chain = 70,
    decorate = 71,
    copy = 83,
    bitcast = 124,
    float_divide = 136,
    select = 169,
    atomic_load = 227,
    atomic_store = 228,
    atomic_xor = 242,
    phi = 245,
    atomic_float_min = 5614,
    atomic_float_max = 5615,
    atomic_float_add = 6035,
};

/// One that gives a value starts with its type and its id.
struct Operation {
    Op op;
    std::vector<Word> operands;

    /// Past the end it gives 0, which is no id, so a damaged module is safe to read.
    Word operator[](std::size_t place) const { return place < operands.size() ? operands[place] : 0; }
};

std::vector<Operation> instructions_of(std::string_view module) {
    constexpr std::size_t header_words = 5;
    std::vector<Word> words(module.size() / sizeof(Word));
    if (!words.empty()) std::memcpy(words.data(), module.data(), words.size() * sizeof(Word));
    std::vector<Operation> instructions;
    for (std::size_t at = header_words; at < words.size();) {
        const std::size_t length = words[at] >> 16;
        if (length == 0 || length > words.size() - at) break;
        const Word* first = &words[at];
        instructions.push_back({static_cast<Op>(*first & 0xFFFF), {first + 1, first + length}});
        at += length;
    }
    return instructions;
}

bool is_atomic(Op op) {
    return (op >= Op::atomic_load && op <= Op::atomic_xor) || op == Op::atomic_float_min ||
           op == Op::atomic_float_max || op == Op::atomic_float_add;
}

/// For each id that is known to be derived from others, those others. A variable or a constant has none.
std::map<Word, std::vector<Word>> pointer_sources(const std::vector<Operation>& instructions) {
    std::map<Word, std::vector<Word>> sources;
    for (const Operation& instruction : instructions) {
        const Word id = instruction[1];
        switch (instruction.op) {
        case Op::undef:
        case Op::constant_null:
        case Op::constant_expression:
        case Op::variable: sources[id] = {}; break;
        case Op::access_chain:
        case Op::in_bounds_access_chain:
        case Op::pointer_access_chain:
        case Op::in_bounds_pointer_access_chain:
        case Op::copy:
        case Op::bitcast: sources[id] = {instruction[2]}; break;
        case Op::select: sources[id] = {instruction[3], instruction[4]}; break;
        case Op::phi:
            for (std::size_t place = 2; place < instruction.operands.size(); place += 2)
                sources[id].push_back(instruction[place]);
            break;
        default: break;
        }
    }
    return sources;
}

} // namespace

/// Walks back from each atomic's pointer to the parameters. A pointer of unknown origin may be any of them.
std::vector<bool> atomic_arguments(std::string_view module, std::size_t count) {
    const std::vector<Operation> instructions = instructions_of(module);
    std::map<Word, std::size_t> parameters;
    std::vector<Word> pending;
    for (std::size_t next = 0; const Operation& instruction : instructions) {
        if (instruction.op == Op::function) next = 0;
        if (instruction.op == Op::parameter && next < count) parameters[instruction[1]] = next++;
        if (is_atomic(instruction.op))
            pending.push_back(instruction[instruction.op == Op::atomic_store ? 0 : 2]);
    }
    const std::map<Word, std::vector<Word>> sources = pointer_sources(instructions);
    std::vector<bool> reached(count);
    std::set<Word> seen;
    while (!pending.empty()) {
        const Word id = pending.back();
        pending.pop_back();
        if (!seen.insert(id).second) continue;
        if (const auto parameter = parameters.find(id); parameter != parameters.end())
            reached[parameter->second] = true;
        else if (const auto known = sources.find(id); known != sources.end())
            pending.insert(pending.end(), known->second.begin(), known->second.end());
        else
            reached.assign(count, true);
    }
    return reached;
}

bool divides_floats(std::string_view module) {
    constexpr Word opencl_sqrt = 61;
    Word float_type = 0;
    for (const Operation& instruction : instructions_of(module)) {
        if (instruction.op == Op::type_float && instruction[1] == 32) float_type = instruction[0];
        const bool is_root = instruction.op == Op::extended && instruction[3] == opencl_sqrt;
        if ((is_root || instruction.op == Op::float_divide) && instruction[0] == float_type) return true;
    }
    return false;
}

std::vector<std::string> imported_functions(std::string_view module) {
    constexpr Word linkage = 41;
    constexpr Word imported = 1;
    std::map<Word, std::string> imports;
    std::vector<std::string> called;
    for (const Operation& instruction : instructions_of(module)) {
        if (instruction.op == Op::decorate && instruction[1] == linkage &&
            instruction.operands.back() == imported) {
            const std::string_view name(reinterpret_cast<const char*>(instruction.operands.data() + 2),
                                        sizeof(Word) * (instruction.operands.size() - 2));
            imports[instruction[0]] = name.substr(0, name.find('\0'));
        }
        if (instruction.op != Op::function_call) continue;
        if (auto import = imports.extract(instruction[2])) called.push_back(std::move(import.mapped()));
    }
    return called;
}

} // namespace lathe::detail::spirv
