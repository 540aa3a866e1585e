// Saves a kernel's code in a file, and loads it.
#include "runtime/compile.hpp"
#include "runtime/kernel_state.hpp"
#include "saved/format.hpp"
#include "saved/saved_source.hpp"
#include "support/files.hpp"
#include "support/settings.hpp"

#include <lathe/saved.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/MemoryBuffer.h>

namespace lathe {
namespace detail {
namespace {

/// As it is written in a lambda.
std::string spelling(const Parameter& p) {
    if (p.kind == ParameterKind::span)
        return fmt::format("Span<{}{}{}>", p.writable ? "" : "const ", p.type.name,
                           p.rank == 1 ? "" : fmt::format(", {}", p.rank));
    return fmt::format("{}<{}>",
                       p.kind == ParameterKind::value      ? "Var"
                       : p.kind == ParameterKind::constant ? "Constant"
                       : p.writable                        ? "PipeWriter"
                                                           : "PipeReader",
                       p.type.name);
}

} // namespace

void save(const AnyKernel& kernel, const std::string& path, std::span<const Target> targets,
          std::span<const Argument> constants) {
    const TracedKernel& traced = *kernel.state().traced;
    require_no_tiles(traced, "saved");
    if (targets.empty())
        throw CompileError(fmt::format("kernel '{}' cannot be saved for no target", kernel.name()));
    const Variant general = variant_for_any_launch(kernel, constants);
    SavedKernel saved{traced, general.constants};
    for (const Target& target : targets)
        for (Variant variant : saved_variants(traced.signature)) {
            variant.constants = general.constants;
            variant.private_bytes = general.private_bytes;
            const Generator& generator = target.generator();
            Code code = generate(generator, traced, variant, false);
            saved.codes.push_back(
                {generator.name(), variant.narrow, variant.rank, std::move(code), variant.has_origin});
        }
    if (const std::error_code error = replace_file(path, encode(saved)))
        throw Error(fmt::format("cannot save kernel '{}' in {}: {}", kernel.name(), path, error.message()));
}

void require_signature(const AnyKernel& kernel, const std::string& path,
                       std::span<const ParameterInfo> expected) {
    const std::vector<Parameter>& parameters = kernel.state().traced->signature.parameters;
    std::vector<std::string> has;
    std::vector<std::string> asked;
    std::string difference;
    std::ranges::transform(parameters, std::back_inserter(has), spelling);
    for (std::size_t i = 0; i < expected.size(); ++i) {
        const TypeInfo& type = expected[i].type;
        asked.push_back(
            spelling({"", expected[i].kind, ElementType::of(type), expected[i].rank, expected[i].writable}));
        if (i < has.size() && has[i] == asked[i] &&
            (parameters[i].type.size != type.size || parameters[i].type.alignment != type.alignment))
            difference =
                fmt::format("; its {} has {} bytes aligned to {}, and this one {} aligned to {}", type.name,
                            parameters[i].type.size, parameters[i].type.alignment, type.size, type.alignment);
        else if (i < has.size() && has[i] == asked[i] && parameters[i].type.layout != type.layout)
            difference = fmt::format("; its {} has other members than this one", type.name);
    }
    if (has != asked || !difference.empty())
        throw Error(fmt::format("cannot load {} as a kernel of ({}): '{}' takes ({}){}", path,
                                fmt::join(asked, ", "), kernel.name(), fmt::join(has, ", "), difference));
}

} // namespace detail

AnyKernel load(const std::string& path) {
    try {
        const auto file = llvm::MemoryBuffer::getFile(path, false, false);
        if (!file) throw Error(file.getError().message());
        const llvm::StringRef bytes = (*file)->getBuffer();
        detail::SavedKernel saved = detail::decode(bytes);
        saved.kernel.sanitized = detail::flag_setting("LATHE_SANITIZE", false);
        std::string digest = llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes)));
        return AnyKernel{detail::saved_source(std::move(saved), std::move(digest))};
    } catch (const Error& error) {
        throw Error(fmt::format("cannot load {}: {}", path, error.what()));
    }
}

} // namespace lathe
