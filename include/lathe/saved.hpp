// Kernels that are compiled ahead of time.
#pragma once

#include <lathe/compile.hpp>
#include <lathe/error.hpp>
#include <lathe/kernel.hpp>
#include <lathe/runtime/call.hpp>

namespace lathe {

namespace detail {

LATHE_API void save(const AnyKernel& kernel, const std::string& path, std::span<const Target> targets,
                    std::span<const Argument> constants);
LATHE_API void export_code(const AnyKernel& kernel, const std::string& stem, const Target& target,
                           std::span<const Argument> constants);
LATHE_API void require_signature(const AnyKernel& kernel, const std::string& path,
                                 std::span<const ParameterInfo> expected);

} // namespace detail

/// Writes one file with the kernel's code for each target, for any launch. It takes a value for each
/// `Constant`.
template <class... A>
    requires(ScalarElement<detail::HostType<A>> && ...)
void save(const AnyKernel& kernel, const std::string& path, const std::vector<Target>& targets,
          const A&... constants) {
    detail::save(kernel, path, targets, detail::arguments_for(kernel, constants...));
}

/// A saved kernel is a program: load only files that you would run. A damaged or foreign one is an `Error`.
LATHE_API AnyKernel load(const std::string& path);

/// The same, for a signature such as `void(Var<float>, Span<float>)`. Any other is an `Error`.
template <class Signature>
    requires std::is_function_v<Signature>
Kernel<Signature> load(const std::string& path) {
    const AnyKernel kernel = load(path);
    detail::require_signature(kernel, path, Kernel<Signature>::lathe_parameters);
    return Kernel<Signature>{detail::Checked{}, kernel};
}

/// For other runtimes: writes `stem`.ptx or `stem`.spv, and its argument table under that name plus ".json".
template <class... A>
    requires(ScalarElement<detail::HostType<A>> && ...)
void export_code(const AnyKernel& kernel, const std::string& stem, const Target& target,
                 const A&... constants) {
    detail::export_code(kernel, stem, target, detail::arguments_for(kernel, constants...));
}

} // namespace lathe
