// Parses PTX that ptxas has accepted.
#include "simulators/cuda/memory.hpp"
#include "simulators/cuda/ptx.hpp"
#include "simulators/cuda/tokens.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <set>
#include <span>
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

/// An opcode is the longest of these that an instruction starts with.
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
                                                 {"stmatrix", Action::store_matrices},
                                                 {"elect", Action::elect},
                                                 {"prefetch.tensormap", Action::fence},
                                                 {"prefetch.param.tensormap", Action::fence},
                                                 {"prefetch.const.tensormap", Action::fence},
                                                 {"setmaxnreg.inc", Action::fence},
                                                 {"setmaxnreg.dec", Action::fence},
                                                 {"fence.mbarrier_init.release.cluster", Action::fence},
                                                 {"fence.proxy.async", Action::fence_async_proxy},
                                                 {"cp.async.ca", Action::copy_async},
                                                 {"cp.async.cg", Action::copy_async},
                                                 {"cp.async.commit_group", Action::commit_copies},
                                                 {"cp.async.wait_group", Action::wait_for_copies},
                                                 {"cp.async.wait_all", Action::wait_for_all_copies},
                                                 {"cp.async.bulk.tensor", Action::copy_tensor},
                                                 {"cp.async.bulk.commit_group", Action::commit_tensor_stores},
                                                 {"cp.async.bulk.wait_group", Action::wait_for_tensor_stores},
                                                 {"mbarrier.init", Action::mbarrier_init},
                                                 {"mbarrier.inval", Action::mbarrier_invalidate},
                                                 {"mbarrier.arrive", Action::mbarrier_arrive},
                                                 {"mbarrier.expect_tx", Action::mbarrier_expect},
                                                 {"mbarrier.complete_tx", Action::mbarrier_complete},
                                                 {"mbarrier.test_wait", Action::mbarrier_wait},
                                                 {"mbarrier.try_wait", Action::mbarrier_wait},
                                                 {"wgmma.fence", Action::fence},
                                                 {"wgmma.mma_async", Action::wgmma},
                                                 {"wgmma.commit_group", Action::commit_wgmmas},
                                                 {"wgmma.wait_group", Action::wait_for_wgmmas}};

std::string_view opcode_of(std::string_view word) {
    while (!actions.contains(word) && word.find('.') != std::string_view::npos)
        word = word.substr(0, word.rfind('.'));
    return word;
}

#define LATHE_NAME(name) {#name, Modifier::name},
const std::map<std::string, Modifier> modifiers {
    {"const", Modifier::global}, LATHE_PTX_MODIFIERS(LATHE_NAME)
};
#undef LATHE_NAME

/// These change nothing when one thread runs at a time, and approximations are exact.
const std::set<std::string_view> idle_modifiers{
    "rn",       "approx",  "full",    "noftz",   "wrap",    "uni", "sync",     "aligned", "nc",
    "volatile", "relaxed", "acquire", "release", "acq_rel", "sc",  "cta",      "gpu",     "sys",
    "gl",       "v2",      "v4",      "v8",      "ca",      "cg",  "row",      "col",     "m16n8k16",
    "m16n8k8",  "m8n8",    "x1",      "x2",      "x4",      "rna", "m16n8k32", "m8n8k4",  "tile",
    "1d",       "2d",      "3d",      "4d",      "5d",      "L1",  "L2",       "mbarrier"};

/// A wgmma's shape follows from its operands, and a block is a cluster of its own.
bool is_idle(std::string_view modifier, Action action) {
    if (action == Action::wgmma && modifier.starts_with("m64n")) return true;
    if (modifier == "cluster") return action != Action::barrier;
    return idle_modifiers.contains(modifier);
}

/// Parameters are aligned by their address in the constant bank, where they follow the driver's own data. So
/// on sm_90 a tensor map that comes first is at offset 48 of a launch's buffer.
Word parameter_start_on(int capability) {
    const Word in_bank = capability < 90 ? 0x160 : capability == 90 ? 0x210 : 0x380;
    return in_bank % 128;
}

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
        const Word offset = round_up(end, declared.alignment);
        end = offset + declared.bytes;
        return scopes_.back()[declared.name] = {.offset = offset,
                                                .in_frame = in_frame,
                                                .bytes = static_cast<std::uint32_t>(declared.bytes)};
    }

    /// It is known only once all the static variables are, so it comes from a register.
    static Operand dynamic_shared_address() {
        const auto found = std::ranges::find(special_registers, std::string_view("%dynamic"));
        return {static_cast<int>(found - special_registers.begin())};
    }

    void variable(std::string_view space) {
        const Declaration declared = declaration();
        if (space == ".shared" && declared.bytes == 0) {
            scopes_.back()[declared.name] = dynamic_shared_address();
            module_.dynamic_shared_alignment = std::max(module_.dynamic_shared_alignment, declared.alignment);
        } else if (space == ".shared") {
            Word end = reserved_shared_bytes + module_.static_shared_bytes;
            place(declared, end, false);
            module_.static_shared_bytes = end - reserved_shared_bytes;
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
        if (is_kernel) parsed.frame_bytes = module_.parameter_start;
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
            in_.expect("{");
            block();
            parsed.code.push_back({.action = Action::leave, .guard = {.offset = 1}});
            for (const Instruction& instruction : parsed.code)
                if (instruction.action == Action::branch && !instruction.target.empty())
                    in_.fail("unknown label " + instruction.target);
            module_.functions[name] = std::move(parsed);
        }
        scopes_.pop_back();
    }

    /// A label is local to its braces, so each block resolves the branches that those within it left.
    void resolve_branches(std::size_t first, const std::map<std::string, std::size_t>& labels) {
        for (Instruction& instruction : std::span(function_->code).subspan(first)) {
            if (instruction.action != Action::branch || !labels.contains(instruction.target)) continue;
            instruction.destination = labels.at(instruction.target);
            instruction.target.clear();
        }
    }

    /// `.loc 1 2 3`, which may go on `, function_name label, inlined_at 1 2 3`.
    void skip_location() {
        do {
            if (!in_.at_number()) in_.next();
            if (!in_.at_number()) in_.next();
            in_.accept("+");
            while (in_.at_number()) in_.number();
        } while (in_.accept(","));
    }

    void block() {
        const std::size_t first = function_->code.size();
        std::map<std::string, std::size_t> labels;
        scopes_.emplace_back();
        while (!in_.accept("}")) {
            const std::string_view word = in_.next();
            if (word == "{")
                block();
            else if (word.starts_with(".reg"))
                registers(word);
            else if (word == ".local" || word == ".param" || word == ".shared")
                variable(word);
            else if (word == ".loc")
                skip_location();
            else if (word == ".pragma")
                in_.next(), in_.expect(";");
            else if (in_.accept(":"))
                labels[std::string(word)] = function_->code.size();
            else
                function_->code.push_back(instruction(word));
        }
        resolve_branches(first, labels);
        scopes_.pop_back();
    }

    void registers(std::string_view type) {
        while (in_.peek().starts_with('.')) type = in_.next();
        const auto fresh = [&] {
            return Operand{.reg = function_->registers++, .is_predicate = type.ends_with(".pred")};
        };
        do {
            const std::string name(in_.next());
            if (!in_.accept("<")) {
                scopes_.back()[name] = fresh();
                continue;
            }
            for (Word i = 0, count = in_.number(); i < count; ++i)
                scopes_.back()[name + std::to_string(i)] = fresh();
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
            if (in_.accept(",")) result.parts = operand(owner).parts;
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
        const std::string_view opcode = opcode_of(word);
        result.arithmetic = find_arithmetic(opcode);
        if (actions.contains(opcode))
            result.action = actions.at(opcode);
        else if (!result.arithmetic)
            in_.fail("unknown opcode " + std::string(word));
        for (std::string_view rest = word.substr(opcode.size()); !rest.empty();) {
            const std::string_view qualified = rest.substr(1, rest.find('.', 1) - 1);
            const std::string part(qualified.substr(0, qualified.find("::")));
            rest.remove_prefix(qualified.size() + 1);
            if (const auto type = parse_type(part)) {
                result.source = *type;
                if (result.type.bits == 0)
                    result.type = *type;
                else if (result.factor.bits == 0)
                    result.factor = *type;
                else if (result.right_factor.bits == 0)
                    result.right_factor = *type;
            } else if (const auto known = modifiers.find(modifiers.contains(part) ? part : part + '_');
                       known != modifiers.end()) {
                result.modifiers |= Word{1} << static_cast<int>(known->second);
            } else if (!is_idle(part, result.action)) {
                in_.fail("unknown modifier ." + part + " in " + std::string(word));
            }
        }
        if (opcode == "cvt" && result.has(Modifier::tf32)) result.action = Action::round_to_tf32;
        for (; !in_.accept(";"); in_.accept(",")) result.operands.push_back(operand(result));
        if (word.find("L2::cache_hint") != std::string_view::npos) result.operands.pop_back();
        module_.has_async_readers |= result.action == Action::wgmma || result.has(Modifier::bulk_group);
        return result;
    }

    Tokens in_;
    Module& module_;
    Memory& memory_;
    Function* function_ = nullptr;
    std::vector<std::map<std::string, Operand>> scopes_{1};
};

} // namespace

Module::Module(std::string_view text, Memory& memory, int capability)
    : parameter_start{parameter_start_on(capability)} {
    Parser(text, *this, memory).parse();
}

} // namespace lathe::simulator
