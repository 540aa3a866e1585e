// Rewrites right PTX that ptxas 13.0, and the driver's copy of it, turn into wrong machine code.
//
// It works on the text, since LLVM's back end makes these instructions itself, as from a division by a
// constant, and would turn any other spelling in the IR back into them. The user's inline PTX is left alone.
//
// | Instruction | What ptxas does | Written instead |
// |---|---|---|
// | `abs` of an integer | Takes the result not to be negative, though that of the least number is | `sad`, or
// a select | | `neg.s16` | Negates in 32 bits, and does not wrap the result | A product with -1 | | `neg.s32`
// that `min` or `max` reads | Joins two of those as `VIMNMX3`, which has no minus sign | `not`, and then `add
// 1` | | `mul.hi` that is widened | Joins a subtraction from it as an addition, whose carry is wrong for 0 |
// Half of `mul.wide` |
//
// Up to sm_100, each takes as many machine instructions as right code for the original would.
//
// Its loop unroller is wrong too: it takes `end - 3` not to wrap, and drops the minus sign of a negated
// bound. `forbid_unrolling` turns that off, as Lathe has unrolled already.
#include "targets/nvptx/assembler_faults.hpp"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <vector>

namespace lathe::detail::nvptx {
namespace {

using llvm::StringRef;

/// A line as LLVM prints it. Unless it is an instruction of LLVM's own, it has no opcode.
struct Line {
    StringRef text;
    StringRef opcode = {};
    StringRef operands = {};

    [[nodiscard]] StringRef operand(std::size_t n) const {
        StringRef rest = operands;
        for (; n > 0; --n) rest = rest.split(',').second;
        return rest.split(',').first.trim(" \t;");
    }
    [[nodiscard]] StringRef sources() const { return operands.split(',').second; }
};

std::vector<Line> lines_of(StringRef ptx) {
    std::vector<Line> lines;
    bool is_inline = false;
    for (const StringRef text : llvm::split(ptx.drop_back(ptx.ends_with("\n")), '\n')) {
        const StringRef trimmed = text.ltrim();
        if (trimmed.starts_with("// begin inline asm")) is_inline = true;
        const auto [opcode, operands] = llvm::getToken(trimmed);
        lines.push_back({text, is_inline ? "" : opcode, is_inline ? trimmed : operands});
        if (trimmed.starts_with("// end inline asm")) is_inline = false;
    }
    return lines;
}

/// Calls `use` with each register that is named in the text.
template <std::invocable<StringRef> Use>
void for_each_register(StringRef text, Use use) {
    for (std::size_t at = text.find('%'); at != StringRef::npos; at = text.find('%', at + 1))
        use(text.substr(at, 1 + text.substr(at + 1).take_while(llvm::isAlnum).size()));
}

/// The registers whose values may reach one of these opcodes, or inline PTX, directly or through moves. Two
/// functions may use one name, which costs at most a needless rewrite.
llvm::StringSet<> registers_reaching(const std::vector<Line>& lines,
                                     std::initializer_list<StringRef> opcodes) {
    llvm::StringSet<> reaching;
    llvm::StringMap<llvm::SmallVector<StringRef, 2>> moved_from;
    std::vector<StringRef> pending;
    const auto reach = [&](StringRef name) {
        if (reaching.insert(name).second) pending.push_back(name);
    };
    for (const Line& line : lines) {
        if (line.opcode.empty())
            for_each_register(line.operands, reach);
        else if (llvm::any_of(opcodes, [&](StringRef start) { return line.opcode.starts_with(start); }))
            for_each_register(line.sources(), reach);
        else if (line.opcode.starts_with("mov."))
            for_each_register(line.sources(),
                              [&](StringRef name) { moved_from[line.operand(0)].push_back(name); });
    }
    while (!pending.empty()) {
        const StringRef name = pending.back();
        pending.pop_back();
        llvm::for_each(moved_from[name], reach);
    }
    return reaching;
}

class Rewriter {
public:
    explicit Rewriter(const std::vector<Line>& lines)
        : compared_{registers_reaching(lines, {"min.s32", "max.s32"})},
          widened_{registers_reaching(lines, {"cvt.u64.", "cvt.s64.", "mov.b64", "mul.wide.", "mad.wide."})} {
    }

    /// Empty if the line may stay.
    [[nodiscard]] std::string replacement(const Line& line) const {
        const StringRef opcode = line.opcode;
        if (!opcode.starts_with("abs.s") && !opcode.starts_with("neg.s") && !opcode.starts_with("mul.hi."))
            return {};
        const std::string_view type = opcode.rsplit('.').second;
        const std::string_view to = line.operand(0);
        const std::string_view x = line.operand(1);
        if (opcode == "abs.s16" || opcode == "abs.s32")
            return fmt::format("sad.{} {}, {}, 0, 0;", type, to, x);
        if (opcode == "abs.s64")
            return fmt::format("{{ .reg .b64 %negated; .reg .pred %below; neg.s64 %negated, {1}; "
                               "setp.lt.s64 %below, {1}, 0; selp.b64 {0}, %negated, {1}, %below; }}",
                               to, x);
        if (opcode == "neg.s16") return fmt::format("mul.lo.s16 {}, {}, -1;", to, x);
        if (opcode == "neg.s32" && compared_.contains(to))
            return fmt::format("not.b32 {0}, {1}; add.s32 {0}, {0}, 1;", to, x);
        if ((opcode == "mul.hi.s32" || opcode == "mul.hi.u32") && widened_.contains(to))
            return fmt::format(
                "{{ .reg .b64 %whole; mul.wide.{} %whole, {}, {}; mov.b64 {{_, {}}}, %whole; }}", type, x,
                std::string_view(line.operand(2)), to);
        return {};
    }

private:
    llvm::StringSet<> compared_;
    llvm::StringSet<> widened_;
};

} // namespace

std::string avoid_assembler_faults(std::string_view ptx) {
    const StringRef text = ptx;
    if (!text.contains("abs.s") && !text.contains("neg.s") && !text.contains("mul.hi."))
        return std::string(ptx);
    const std::vector<Line> lines = lines_of(text);
    const Rewriter rewriter(lines);
    std::string rewritten;
    for (const Line& line : lines) {
        if (const std::string replacement = rewriter.replacement(line); replacement.empty())
            rewritten += line.text;
        else
            rewritten += '\t' + replacement;
        rewritten += '\n';
    }
    return rewritten;
}

} // namespace lathe::detail::nvptx
