// The instructions that only compute, as the PTX ISA defines them.
#include "simulators/cuda/ptx.hpp"
#include "support/native_half.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <concepts>

namespace lathe::simulator {
namespace {

using enum Modifier;
using In = const Instruction&;
using Words = const Word*;
__extension__ using Wide = __int128;

Wide integer(Type type, Word bits) {
    return type.kind == 's' ? Wide{static_cast<std::int64_t>(type.extend(bits))} : Wide{type.extend(bits)};
}

Word saturate(Type type, Wide value) {
    const Wide top = (Wide{1} << (type.bits - (type.kind == 's'))) - 1;
    return static_cast<Word>(std::clamp(value, type.kind == 's' ? -top - 1 : 0, top));
}

template <std::floating_point T>
T flushed(In in, T value) {
    return in.has(ftz) && std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(T{0}, value) : value;
}

double real(In in, Type type, Word bits) {
    if (type.brain) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    if (type.bits == 16)
        return static_cast<float>(std::bit_cast<NativeHalf>(static_cast<std::uint16_t>(bits)));
    return type.bits == 32 ? flushed(in, std::bit_cast<float>(static_cast<std::uint32_t>(bits)))
                           : flushed(in, std::bit_cast<double>(bits));
}

/// Rounds to a multiple of the last place, in the current mode. Its exponents are those of a float.
Word brain_bits(long double value) {
    constexpr int fraction_bits = 7;
    constexpr int least_exponent = -126;
    if (std::isfinite(value) && value != 0) {
        const int last_place = std::max(std::ilogb(value), least_exponent) - fraction_bits;
        value = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
    }
    return std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> 16;
}

/// Rounds once, in the current mode.
template <std::floating_point T>
Word bits_of(In in, T value) {
    if (in.has(sat)) value = value > 0 ? std::min(value, T{1}) : 0;
    if (in.type.brain) return brain_bits(value);
    if (in.type.bits == 16) return std::bit_cast<std::uint16_t>(static_cast<NativeHalf>(value));
    return in.type.bits == 32 ? std::bit_cast<std::uint32_t>(flushed(in, static_cast<float>(value)))
                              : std::bit_cast<Word>(flushed(in, static_cast<double>(value)));
}

template <std::invocable Compute>
Word rounding(In in, Compute compute) {
    const int mode = in.has(rz)   ? FE_TOWARDZERO
                     : in.has(rm) ? FE_DOWNWARD
                     : in.has(rp) ? FE_UPWARD
                                  : FE_TONEAREST;
    if (mode == FE_TONEAREST) return compute();
    std::fesetround(mode);
    const volatile Word result = compute();
    std::fesetround(FE_TONEAREST);
    return result;
}

template <std::invocable<float, float, float> F>
Word floating(In in, Words x, F f) {
    // In mixed precision, as in fma.f32.bf16, all operands but the last are of the narrow type.
    const Type second = in.operands.size() == 4 ? in.source : in.type;
    return rounding(in, [&] {
        const volatile double a = real(in, in.source, x[0]);
        const volatile double b = real(in, second, x[1]);
        const volatile double c = real(in, in.type, x[2]);
        return in.type.bits == 32
                   ? bits_of(in, f(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)))
                   : bits_of(in, f(a, b, c));
    });
}

Word sum(In in, Word a, Word b, bool carry_in, bool& carry) {
    const Type type{'u', in.has(wide) ? 2 * in.type.bits : in.type.bits};
    const Wide total = integer(type, a) + integer(type, b) + carry_in;
    if (in.has(cc)) carry = total >> type.bits;
    return static_cast<Word>(total);
}

Word difference(In in, Words x, bool borrow_in, bool& borrow) {
    const Type type{'u', in.type.bits};
    const Wide total = integer(type, x[0]) - integer(type, x[1]) - borrow_in;
    if (in.has(cc)) borrow = total < 0;
    return static_cast<Word>(total);
}

Word product(In in, Words x) {
    __extension__ const auto whole = static_cast<unsigned __int128>(integer(in.type, x[0])) *
                                     static_cast<unsigned __int128>(integer(in.type, x[1]));
    return static_cast<Word>(in.has(hi) ? whole >> in.type.bits : whole);
}

template <std::floating_point T>
T extreme(In in, T a, T b, bool highest) {
    if (std::isnan(a) || std::isnan(b)) return in.has(NaN) ? a + b : std::isnan(a) ? b : a;
    return (a == b ? std::signbit(a) : a < b) == highest ? b : a;
}

/// For a 16-bit result it rounds to odd, so that rounding again is harmless. Such a product is exact.
template <std::floating_point T>
T fused(In in, T a, T b, T c) {
    const T total = std::fma(a, b, c);
    if (in.type.bits != 16 || !std::isfinite(total)) return total;
    const T product = a * b;
    const T lost = std::abs(product) > std::abs(c) ? c - (total - product) : product - (total - c);
    const bool is_odd = std::bit_cast<Word>(static_cast<double>(total)) & 1;
    return lost == 0 || is_odd ? total : std::nextafter(total, lost * std::numeric_limits<T>::infinity());
}

Word compare(In in, Words x, bool&) {
    const std::partial_ordering order = in.type.kind == 'f'
                                            ? real(in, in.type, x[0]) <=> real(in, in.type, x[1])
                                            : integer(in.type, x[0]) <=> integer(in.type, x[1]);
    const auto any_of = [&](auto... modifier) { return (in.has(modifier) || ...); };
    const bool holds = order < 0    ? any_of(lt, le, ne, lo, ls, ltu, leu, neu, num)
                       : order == 0 ? any_of(eq, le, ge, ls, hs, equ, leu, geu, num)
                       : order > 0  ? any_of(gt, ge, ne, hi, hs, gtu, geu, neu, num)
                                    : any_of(equ, neu, ltu, leu, gtu, geu, Modifier::nan);
    const bool other = x[2] & 1;
    return in.has(and_)   ? holds && other
           : in.has(or_)  ? holds || other
           : in.has(xor_) ? holds != other
                          : holds;
}

Word convert(In in, Words x, bool&) {
    if (in.source.kind != 'f') {
        const Wide value = integer(in.source, x[0]);
        if (in.type.kind == 'f')
            return rounding(in, [&] { return bits_of(in, static_cast<long double>(value)); });
        return in.type.extend(in.has(sat) ? saturate(in.type, value) : static_cast<Word>(value));
    }
    double value = real(in, in.source, x[0]);
    value = in.has(rni)   ? std::nearbyint(value)
            : in.has(rzi) ? std::trunc(value)
            : in.has(rmi) ? std::floor(value)
            : in.has(rpi) ? std::ceil(value)
                          : value;
    if (in.type.kind == 'f') return rounding(in, [&] { return bits_of(in, value); });
    if (std::isnan(value))
        return in.source.bits == 64 || in.type.bits == 64 ? Word{1} << (in.type.bits - 1) : 0;
    return saturate(in.type, static_cast<Wide>(std::clamp(value, -0x1p100, 0x1p100)));
}

Wide rectified(In in, Wide value) { return in.has(relu) && value < 0 ? 0 : value; }

Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

Word extract_field(In in, Words x, bool&) {
    const Word length = x[2] & 0xFF;
    const auto field = static_cast<Word>(integer(in.type, x[0]) >> std::min<Word>(x[1] & 0xFF, 64));
    return length == 0 ? 0 : Type{in.type.kind, static_cast<int>(std::min<Word>(length, 64))}.extend(field);
}

Word permute(In, Words x, bool&) {
    const Word bytes = x[1] << 32 | static_cast<std::uint32_t>(x[0]);
    Word result = 0;
    for (int i = 0; i < 4; ++i) {
        const Word choice = x[2] >> 4 * i;
        const Word byte = bytes >> 8 * (choice & 7) & 0xFF;
        result |= (choice & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

Word funnel(In in, Words x, bool&) {
    const Word count =
        in.has(Modifier::clamp) ? std::min<Word>(static_cast<std::uint32_t>(x[2]), 32) : x[2] & 31;
    return (x[1] << 32 | static_cast<std::uint32_t>(x[0])) >> (in.has(l) ? 32 - count : count);
}

Word reverse(In in, Words x, bool&) {
    Word result = 0;
    for (int bit = 0; bit < in.type.bits; ++bit) result = result << 1 | (x[0] >> bit & 1);
    return result;
}

Word find_bit(In in, Words x, bool&) {
    const Wide value = integer(in.type, x[0]);
    const int width = static_cast<int>(std::bit_width(static_cast<Word>(value < 0 ? ~value : value)));
    return width > 0 && in.has(shiftamt) ? in.type.bits - width : width - 1;
}

#define REAL(...)                                                                                            \
    floating(in, x, [&]([[maybe_unused]] auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto c) {         \
        return __VA_ARGS__;                                                                                  \
    })
#define OPCODE(name, ...)                                                                                    \
    {name, []([[maybe_unused]] In in, Words x, [[maybe_unused]] bool& carry) -> Word { return __VA_ARGS__; }}
#define EITHER(name, on_reals, on_integers)                                                                  \
    OPCODE(name, in.type.kind == 'f' ? REAL(on_reals) : static_cast<Word>(on_integers))
#define A integer(in.type, x[0])
#define B integer(in.type, x[1])

const std::map<std::string_view, Arithmetic> opcodes{
    EITHER("add", a + b, sum(in, x[0], x[1], false, carry)),
    EITHER("sub", a - b, difference(in, x, false, carry)),
    EITHER("mul", a* b, product(in, x)),
    EITHER("mad", std::fma(a, b, c), sum(in, product(in, x), x[2], false, carry)),
    EITHER("div", a / b, B == 0 ? -1 : A / B),
    EITHER("abs", std::abs(a), A < 0 ? -A : A),
    EITHER("neg", -a, -A),
    EITHER("min", extreme(in, a, b, false), rectified(in, std::min(A, B))),
    EITHER("max", extreme(in, a, b, true), rectified(in, std::max(A, B))),
    OPCODE("sad", static_cast<Word>(A < B ? B - A : A - B) + x[2]),
    OPCODE("addc", sum(in, x[0], x[1], carry, carry)),
    OPCODE("subc", difference(in, x, carry, carry)),
    OPCODE("madc", sum(in, product(in, x), x[2], carry, carry)),
    OPCODE("rem", static_cast<Word>(B == 0 ? -1 : A % B)),
    OPCODE("fma", REAL(fused(in, a, b, c))),
    OPCODE("rcp", REAL(1 / a)),
    OPCODE("sqrt", REAL(std::sqrt(a))),
    OPCODE("rsqrt", REAL(1 / std::sqrt(static_cast<long double>(a)))),
    OPCODE("sin", REAL(std::sin(a))),
    OPCODE("cos", REAL(std::cos(a))),
    OPCODE("tanh", REAL(std::tanh(a))),
    OPCODE("lg2", REAL(std::log2(a))),
    OPCODE("ex2", REAL(std::exp2(a))),
    OPCODE("copysign", REAL(std::copysign(b, a))),
    OPCODE("and", x[0] & x[1]),
    OPCODE("or", x[0] | x[1]),
    OPCODE("xor", x[0] ^ x[1]),
    OPCODE("not", ~x[0]),
    OPCODE("shl", static_cast<std::uint32_t>(x[1]) < 64 ? x[0] << static_cast<std::uint32_t>(x[1]) : 0),
    OPCODE("shr", static_cast<Word>(A >> std::min(static_cast<std::uint32_t>(x[1]), 64U))),
    OPCODE("popc", std::popcount(in.type.extend(x[0]))),
    OPCODE("clz", in.type.bits - std::bit_width(in.type.extend(x[0]))),
    OPCODE("selp", x[2] & 1 ? x[0] : x[1]),
    OPCODE("bfi", (x[2] & 0xFF) >= 64
                      ? x[1]
                      : x[1] ^ ((x[1] ^ x[0] << (x[2] & 0xFF)) & low_bits(x[3] & 0xFF) << (x[2] & 0xFF))),
    {"setp", compare},
    {"cvt", convert},
    {"bfe", extract_field},
    {"prmt", permute},
    {"shf", funnel},
    {"brev", reverse},
    {"bfind", find_bit},
};

} // namespace

Arithmetic find_arithmetic(std::string_view opcode) {
    const auto found = opcodes.find(opcode);
    return found == opcodes.end() ? nullptr : found->second;
}

Word compute(Arithmetic operation, In in, const std::array<Word, 4>& x, bool& carry) {
    if (!in.type.packed) return operation(in, x.data(), carry);
    const auto half = [&](int shift) {
        // A conversion takes its upper half from its first operand, and its lower half from its second.
        const Word converted = x[shift == 0];
        const Word halves[] = {in.source.packed ? x[0] >> shift : converted, x[1] >> shift, x[2] >> shift};
        return (operation(in, halves, carry) & 0xFFFF) << shift;
    };
    return half(0) | half(16);
}

} // namespace lathe::simulator
