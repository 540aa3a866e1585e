// Parses PTX that ptxas has accepted.
#include "simulators/cuda/memory.hpp"
#include "simulators/cuda/ptx.hpp"
#include "simulators/cuda/tokens.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

namespace lathe::simulator {
namespace {

std::optional<Type> parse_type(std::string_view word) {
    if (word == "pred") return Type{'b', 1};
    if (word == "bf16" || word == "bf16x2" || word == "f16x2")
        return Type{'f', 16, word[0] == 'b', word.ends_with("x2")};
    for (const int bits : {8, 16, 32, 64})
        if (word.find_first_of("busf") == 0 && word.substr(1) == std::to_string(bits))
            return Type{word[0], bits};
    return {};
}

const std::map<std::string_view, Action> actions{{"mov", Action::move},
                                                 {"cvta", Action::convert_address},
                                                 {"ld", Action::load},
                                                 {"st", Action::store},
                                                 {"atom", Action::atomic},
                                                 {"red", Action::reduce},
                                                 {"bra", Action::branch},
                                                 {"call", Action::call},
                                                 {"ret", Action::leave},
                                                 {"exit", Action::exit},
                                                 {"trap", Action::trap},
                                                 {"bar", Action::barrier},
                                                 {"barrier", Action::barrier},
                                                 {"shfl", Action::shuffle},
                                                 {"vote", Action::vote},
                                                 {"redux", Action::reduce_warp},
                                                 {"fence", Action::fence},
                                                 {"membar", Action::fence},
                                                 {"nanosleep", Action::fence},
                                                 {"mma", Action::multiply_matrices},
                                                 {"ldmatrix", Action::load_matrices},
                                                 {"cp", Action::copy_async}};

#define LATHE_NAME(name) {#name, Modifier::name},
const std::map<std::string, Modifier> modifiers {
    {"const", Modifier::global}, LATHE_PTX_MODIFIERS(LATHE_NAME)
};
#undef LATHE_NAME

/// These change nothing when one thread runs at a time, and approximations are exact.
const std::set<std::string_view> idle_modifiers{
    "rn",  "approx",   "full",    "noftz",    "wrap",    "uni",     "sync",  "aligned",
    "nc",  "volatile", "relaxed", "acquire",  "release", "acq_rel", "sc",    "cta",
    "gpu", "sys",      "gl",      "v2",       "v4",      "v8",      "async", "ca",
    "cg",  "row",      "col",     "m16n8k16", "m16n8k8", "m8n8",    "x4",    "rna"};

struct Declaration {
    std::string name;
    Word alignment = 1;
    Word element = 0;
    Word bytes = 0;
};

class Parser {
public:
    Parser(std::string_view text, Module& module, Memory& memory)
        : in_{text}, module_{module}, memory_{memory} {}

    void parse() {
        while (!in_.peek().empty()) {
            const std::string_view word = in_.next();
            if (word == ".version")
                module_.version = static_cast<int>(std::lround(std::stod(std::string(in_.next())) * 10));
            else if (word == ".target" || word == ".address_size")
                in_.next();
            else if (word == ".file")
                in_.number(), in_.next();
            else if (word == ".section")
                while (in_.next() != "}") continue;
            else if (word == ".entry" || word == ".func")
                function(word == ".entry");
            else if (word == ".global" || word == ".const" || word == ".shared")
                variable(word);
            else if (word != ".visible" && word != ".extern" && word != ".weak")
                in_.fail("unknown directive " + std::string(word));
        }
    }

private:
    Declaration declaration() {
        Declaration result;
        for (bool of_pointee = false; in_.peek().starts_with('.');) {
            const std::string_view word = in_.next().substr(1);
            of_pointee |= word == "ptr";
            const Word asked = word == "align" ? in_.number() : 1;
            if (const auto type = parse_type(word)) result.element = type->bits / 8;
            result.alignment = std::max({result.alignment, result.element, of_pointee ? 1 : asked});
        }
        result.name = in_.next();
        result.bytes = result.element;
        if (in_.accept("[")) {
            result.bytes *= in_.at_number() ? in_.number() : 0;
            in_.expect("]");
        }
        return result;
    }

    Operand place(const Declaration& declared, Word& end, bool in_frame) {
        const Word offset = (end + declared.alignment - 1) / declared.alignment * declared.alignment;
        end = offset + declared.bytes;
        return scopes_.back()[declared.name] = {.offset = offset,
                                                .in_frame = in_frame,
                                                .bytes = static_cast<std::uint32_t>(declared.bytes)};
    }

    void variable(std::string_view space) {
        const Declaration declared = declaration();
        if (space == ".shared" && declared.bytes == 0) {
            scopes_.back()[declared.name] = {.offset = dynamic_shared_start};
        } else if (space == ".shared") {
            place(declared, module_.shared_bytes, false);
        } else if (space == ".local" || space == ".param") {
            place(declared, function_->frame_bytes, true);
        } else {
            const Word address = module_.globals.emplace_back(memory_.allocate(declared.bytes));
            scopes_.back()[declared.name] = {.offset = address};
            std::byte* data = memory_.at(address, declared.bytes);
            std::memset(data, 0, declared.bytes);
            if (in_.accept("=")) {
                const bool list = in_.accept("{");
                do {
                    const Word value = in_.number();
                    std::memcpy(std::exchange(data, data + declared.element), &value, declared.element);
                } while (in_.accept(","));
                if (list) in_.expect("}");
            }
        }
        in_.expect(";");
    }

    std::vector<Operand> parameters() {
        std::vector<Operand> list;
        if (!in_.accept("(")) return list;
        while (in_.accept(".param")) {
            list.push_back(place(declaration(), function_->frame_bytes, true));
            in_.accept(",");
        }
        in_.expect(")");
        return list;
    }

    void function(bool is_kernel) {
        Function parsed{is_kernel};
        function_ = &parsed;
        scopes_.emplace_back();
        for (int reg = 0; const char* name : special_registers) scopes_.back()[name] = {reg++};
        parsed.results = parameters();
        const std::string name(in_.next());
        parsed.parameters = parameters();
        while (in_.peek().starts_with('.')) {
            const std::string_view word = in_.next();
            std::vector<Word> sizes;
            for (; in_.at_number(); in_.accept(",")) sizes.push_back(in_.number());
            sizes.resize(3, 1);
            if (word == ".maxntid" || word == ".reqntid") parsed.max_threads = sizes[0] * sizes[1] * sizes[2];
            if (word == ".reqntid") parsed.required_block = sizes;
        }
        if (!in_.accept(";")) {
            labels_.clear();
            in_.expect("{");
            block();
            parsed.code.push_back({Action::leave});
            for (Instruction& instruction : parsed.code)
                if (instruction.action == Action::branch)
                    instruction.destination = labels_.at(instruction.target);
            module_.functions[name] = std::move(parsed);
        }
        scopes_.pop_back();
    }

    void block() {
        scopes_.emplace_back();
        while (!in_.accept("}")) {
            const std::string_view word = in_.next();
            if (word == "{")
                block();
            else if (word.starts_with(".reg"))
                registers();
            else if (word == ".local" || word == ".param" || word == ".shared")
                variable(word);
            else if (word == ".loc")
                in_.number(), in_.number(), in_.number();
            else if (word == ".pragma")
                in_.next(), in_.expect(";");
            else if (in_.accept(":"))
                labels_[std::string(word)] = function_->code.size();
            else
                function_->code.push_back(instruction(word));
        }
        scopes_.pop_back();
    }

    void registers() {
        while (in_.peek().starts_with('.')) in_.next();
        do {
            const std::string name(in_.next());
            if (!in_.accept("<")) {
                scopes_.back()[name] = {function_->registers++};
                continue;
            }
            for (Word i = 0, count = in_.number(); i < count; ++i)
                scopes_.back()[name + std::to_string(i)] = {function_->registers++};
            in_.expect(">");
        } while (in_.accept(","));
        in_.expect(";");
    }

    Operand operand(Instruction& owner) {
        if (in_.at_number()) return {.offset = in_.number()};
        Operand result;
        if (in_.peek() == "{" || in_.peek() == "(") {
            for (const char* close = in_.next() == "{" ? "}" : ")"; !in_.accept(close); in_.accept(","))
                result.parts.push_back(operand(owner));
            return result;
        }
        if (in_.accept("[")) {
            result = operand(owner);
            if (in_.accept("+")) result.offset += in_.number();
            in_.expect("]");
            return result;
        }
        const bool negated = in_.accept("!");
        const std::string name(in_.next());
        auto scope = std::find_if(scopes_.rbegin(), scopes_.rend(),
                                  [&](const auto& names) { return names.contains(name); });
        if (scope != scopes_.rend())
            result = scope->at(name);
        else if (owner.action == Action::branch || owner.action == Action::call)
            owner.target = name;
        else
            in_.fail("unknown name " + name);
        result.negated = negated;
        if (in_.accept("|")) return {.parts = {result, operand(owner)}};
        return result;
    }

    Instruction instruction(std::string_view word) {
        Instruction result{.guard = {.offset = 1}, .line = in_.line()};
        if (word == "@") {
            result.guard = operand(result);
            word = in_.next();
        }
        const std::string_view opcode = word.substr(0, word.find('.'));
        result.arithmetic = find_arithmetic(opcode);
        if (actions.contains(opcode))
            result.action = actions.at(opcode);
        else if (!result.arithmetic)
            in_.fail("unknown opcode " + std::string(word));
        for (std::string_view rest = word.substr(opcode.size()); !rest.empty();) {
            const std::string part(rest.substr(1, rest.find('.', 1) - 1));
            rest.remove_prefix(part.size() + 1);
            if (const auto type = parse_type(part)) {
                result.source = *type;
                if (result.type.bits == 0)
                    result.type = *type;
                else if (result.factor.bits == 0)
                    result.factor = *type;
            } else if (const auto known = modifiers.find(modifiers.contains(part) ? part : part + '_');
                       known != modifiers.end()) {
                result.modifiers |= Word{1} << static_cast<int>(known->second);
            } else if (!idle_modifiers.contains(part)) {
                in_.fail("unknown modifier ." + part + " in " + std::string(word));
            }
        }
        if (opcode == "cvt" && result.has(Modifier::tf32)) result.action = Action::round_to_tf32;
        for (; !in_.accept(";"); in_.accept(",")) result.operands.push_back(operand(result));
        return result;
    }

    Tokens in_;
    Module& module_;
    Memory& memory_;
    Function* function_ = nullptr;
    std::vector<std::map<std::string, Operand>> scopes_{1};
    std::map<std::string, std::size_t> labels_;
};

} // namespace

Module::Module(std::string_view text, Memory& memory) { Parser(text, *this, memory).parse(); }

} // namespace lathe::simulator
