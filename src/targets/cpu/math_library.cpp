// Finds and calls libmvec's and libm's functions.
#include "targets/cpu/math_library.hpp"

#include "targets/cpu/host.hpp"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using Operands = llvm::ArrayRef<Value*>;

Value* call(VectorBuilder& b, const std::string& name, Operands operands) {
    llvm::SmallVector<llvm::Type*, 2> types;
    for (const Value* operand : operands) types.push_back(operand->getType());
    auto* type = llvm::FunctionType::get(types.front(), types, false);
    llvm::CallInst* made =
        b.CreateCall(b.GetInsertBlock()->getModule()->getOrInsertFunction(name, type), operands);
    made->setMemoryEffects(llvm::MemoryEffects::argMemOnly(
        types.back()->isPointerTy() ? llvm::ModRefInfo::Mod : llvm::ModRefInfo::NoModRef));
    made->setDoesNotThrow();
    made->addFnAttr(llvm::Attribute::WillReturn);
    return made;
}

} // namespace

Value* call_library(VectorBuilder& b, llvm::StringRef name, Operands operands, Value* mask) {
    llvm::Type* type = operands.front()->getType();
    const std::string scalar_name = name.str() + (type->getScalarType()->isFloatTy() ? "f" : "");
    // The x86-64 vector function ABI. On Arm no such name is found, so each lane has a call.
    const unsigned bits = b.host.vector_bits;
    const unsigned lanes = bits / type->getScalarSizeInBits();
    const std::string vector_name = fmt::format("_ZGV{}N{}{}_{}",
                                                bits == 512   ? 'e'
                                                : bits == 256 ? 'd'
                                                              : 'b',
                                                lanes, std::string(operands.size(), 'v'), scalar_name);
    if (!host_function(vector_name.c_str())) {
        // `lgamma` itself writes a global variable.
        Value* sign = name == "lgamma" ? b.variable(b.getInt32Ty()) : nullptr;
        return b.for_each_lane(mask, operands, [&](Operands lane) {
            return sign ? call(b, scalar_name + "_r", {lane[0], sign}) : call(b, scalar_name, lane);
        });
    }
    // An odd value in an idle lane would send the library down its slow path.
    llvm::SmallVector<Value*> tame;
    for (Value* operand : operands)
        tame.push_back(b.blend(mask, operand, llvm::ConstantFP::get(type, name == "acosh" ? 2 : 0.5)));
    return b.in_pieces(lanes, tame, [&](Operands piece) { return call(b, vector_name, piece); });
}

} // namespace lathe::detail
