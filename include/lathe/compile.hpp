// Compiles a kernel for a target, with no device.
#pragma once

#include <lathe/any_kernel.hpp>
#include <lathe/runtime/argument.hpp>

#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace lathe {

namespace detail {
class Generator;
} // namespace detail

/// What code is generated for. A cheap shared handle.
class LATHE_API Target {
public:
    /// PTX for an architecture such as "sm_90". An unknown one is a `CompileError`.
    static Target nvptx(std::string_view architecture);
    /// SPIR-V for Level Zero and OpenCL. For "dg2" or "pvc" it uses the matrix units of those Intel GPUs.
    static Target spirv(std::string_view family = "");
    /// An object file for the processor that this process runs on.
    static Target host();
    /// An object file for any processor of a level: "x86-64", "x86-64-v2", "x86-64-v3" or "x86-64-v4". On
    /// aarch64 they are "armv8-a" and "armv8.1-a".
    static Target cpu(std::string_view level);

    explicit Target(std::shared_ptr<const detail::Generator> generator) : generator_{std::move(generator)} {}

    [[nodiscard]] const detail::Generator& generator() const { return *generator_; }

private:
    std::shared_ptr<const detail::Generator> generator_;
};

/// A compiled kernel, which assumes nothing of its launches.
class Binary {
public:
    Binary(std::string entry, std::string code, std::string llvm_ir, std::vector<ArgumentInfo> arguments)
        : entry_{std::move(entry)}, code_{std::move(code)}, llvm_ir_{std::move(llvm_ir)},
          arguments_{std::move(arguments)} {}

    /// The kernel's symbol in `code()`.
    [[nodiscard]] std::string entry() const { return entry_; }
    /// PTX, SPIR-V or an object file.
    [[nodiscard]] std::string code() const { return code_; }
    /// The lowered module, with its metadata.
    [[nodiscard]] std::string llvm_ir() const { return llvm_ir_; }
    [[nodiscard]] std::vector<ArgumentInfo> arguments() const { return arguments_; }

private:
    std::string entry_, code_, llvm_ir_;
    std::vector<ArgumentInfo> arguments_;
};

namespace detail {
LATHE_API Binary compile(const AnyKernel& kernel, const Target& target, std::span<const Argument> constants);
} // namespace detail

/// Takes a value for each `Constant` parameter, in order.
template <class... A>
    requires(ScalarElement<detail::HostType<A>> && ...)
Binary compile(const AnyKernel& kernel, const Target& target, const A&... constants) {
    const std::array<detail::Argument, sizeof...(A)> erased{detail::argument(constants)...};
    return detail::compile(kernel, target, erased);
}

} // namespace lathe
