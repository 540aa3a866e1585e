// Exponentials, logarithms and sines as straight vector code.
#pragma once

#include "targets/cpu/vector_builder.hpp"

namespace lathe::detail {

/// A call to a library spills every live vector register, and runs one register at a time. These functions
/// reduce the argument to a short interval, evaluate a polynomial there, and undo the reduction, all in line.
class Elementary {
public:
    using Value = llvm::Value;

    /// For a vector of `float` or `double`.
    Elementary(VectorBuilder& builder, llvm::Type* type)
        : b_{builder}, type_{type}, is_float_{type->getScalarType()->isFloatTy()} {}

    Value* exp(Value* x);
    Value* exp2(Value* x);
    Value* tanh(Value* x);
    Value* log(Value* x);
    Value* log2(Value* x);
    Value* log10(Value* x);

    /// These two need fused multiply-add, and a magnitude below `sine_limit`.
    Value* sin(Value* x);
    Value* cos(Value* x);
    static constexpr double sine_limit = 0x1p17;

private:
    /// `whole * ln 2 + rest`, or `2 ^ whole * (1 + rest)`.
    struct Parts {
        Value* whole;
        Value* rest;
    };

    Value* number(double value) const { return llvm::ConstantFP::get(type_, value); }
    Value* multiply_add(Value* a, Value* b, Value* c);
    Value* polynomial(Value* x, llvm::ArrayRef<double> for_float, llvm::ArrayRef<double> for_double);
    Value* clamp(Value* x, double low, double high);
    Value* rounder() const { return number(is_float_ ? 0x1.8p23 : 0x1.8p52); }
    Value* bits_of(Value* x);
    Value* power_of_two(Value* whole);
    Value* scale(Value* x, Value* whole);
    Parts in_multiples_of_ln2(Value* x);
    Value* small_expm1(Value* x);
    Parts split(Value* x);
    Parts split_by_bits(Value* x);
    Value* small_log1p(Value* x);
    Value* scaled_log(Value* x, long double per_octave);
    Value* turned_sine(Value* size, int quarters);

    VectorBuilder& b_;
    llvm::Type* type_;
    bool is_float_;
};

} // namespace lathe::detail
