// The floating-point environment in which kernels are compiled and run.
#pragma once

#include <cstdint>

namespace lathe::detail {

/// While one lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever the host
/// has set. LLVM folds constants with the host's own arithmetic, so compiling needs this as running does.
class DefaultFloatingPoint {
public:
    DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
    DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

#ifdef __aarch64__
    DefaultFloatingPoint() {
        asm volatile("mrs %0, fpcr" : "=r"(control_));
        if (control_ != 0) set_control(0);
    }
    ~DefaultFloatingPoint() {
        if (control_ != 0) set_control(control_);
    }

private:
    static void set_control(std::uint64_t control) {
        asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
    }

    std::uint64_t control_ = 0;
#else
    /// `long double` has a control word of its own, on the x87 unit.
    DefaultFloatingPoint() : sse_{__builtin_ia32_stmxcsr()} {
        __builtin_ia32_ldmxcsr(default_sse | (sse_ & sse_flags));
        asm volatile("fnstcw %0" : "=m"(x87_));
        if (x87_ != default_x87) set_x87(default_x87);
    }
    ~DefaultFloatingPoint() {
        if (x87_ != default_x87) set_x87(x87_);
        __builtin_ia32_ldmxcsr(sse_);
    }

private:
    static constexpr unsigned default_sse = 0x1F80;
    static constexpr unsigned sse_flags = 0x3F;
    static constexpr std::uint16_t default_x87 = 0x37F;

    /// The flags are cleared first, since one that is raised would trap as soon as it was unmasked.
    static void set_x87(std::uint16_t control) {
        asm volatile("fnclex\n\tfldcw %0" : : "m"(control) : "memory");
    }

    unsigned sse_;
    std::uint16_t x87_ = 0;
#endif
};

} // namespace lathe::detail
