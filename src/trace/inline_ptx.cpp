// Inline PTX beside its portable alternative.
#include "trace/tracer.hpp"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>

namespace lathe::detail {
namespace {

/// From CUDA's spelling, with %1 and %%, to LLVM's, with ${1} and $$.
std::string translate(const Tracer& tracer, llvm::StringRef text, std::size_t operands, Where where) {
    std::string result;
    while (!text.empty()) {
        if (text.consume_front("%%")) {
            result += '%';
        } else if (text.size() > 1 && text[0] == '%' && llvm::isDigit(text[1])) {
            text = text.drop_front();
            std::size_t number = 0;
            if (text.consumeInteger(10, number) || number > operands)
                tracer.fail(fmt::format("this PTX names an operand past its last, %{}", operands), where);
            result += fmt::format("${{{}}}", number);
        } else {
            result.append(text[0] == '$' ? 2 : 1, text[0]);
            text = text.drop_front();
        }
    }
    return result;
}

/// A 16-bit float travels in an integer register.
Scalar register_type(Scalar type) { return info_of(type).size == 2 ? Scalar::u16 : type; }

char constraint(Scalar type) {
    const std::uint32_t size = info_of(type).size;
    return size == 2 ? 'h' : is_floating(type) ? (size == 4 ? 'f' : 'd') : (size == 4 ? 'r' : 'l');
}

} // namespace

void trace::inline_ptx(std::string_view text, Place result, Scalar type,
                       std::initializer_list<Handle> operands, Body portable, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    const auto as_ptx = [&] {
        std::string constraints{'=', constraint(type)};
        llvm::SmallVector<llvm::Value*> values;
        llvm::SmallVector<llvm::Type*> types;
        for (const Handle operand : operands) {
            constraints += {',', constraint(operand.type)};
            types.push_back(
                values.emplace_back(tracer.value(reinterpret(operand, register_type(operand.type))))
                    ->getType());
        }
        auto* function_type = llvm::FunctionType::get(tracer.value_type(register_type(type)), types, false);
        llvm::CallInst* call =
            b.CreateCall(llvm::InlineAsm::get(function_type, translate(tracer, text, operands.size(), where),
                                              constraints, true),
                         values);
        call->setConvergent();
        store(result, reinterpret(tracer.handle(call, register_type(type)), type));
    };
    otherwise(branch(target_has(Capability::inline_ptx), as_ptx, nullptr, where), portable, nullptr, where);
}

} // namespace lathe::detail
