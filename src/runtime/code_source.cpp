// Generates the code of a traced kernel.
#include "runtime/code_source.hpp"

#include "model/arrangement.hpp"
#include "support/files.hpp"
#include "support/floating_point.hpp"
#include "support/fork_and_exit.hpp"
#include "support/settings.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <filesystem>

namespace lathe::detail {
namespace {

void dump(const std::filesystem::path& folder, const Code& code, std::string_view extension) {
    std::error_code ignored; // A folder that cannot be made is reported when its first file fails.
    std::filesystem::create_directories(folder, ignored);
    const std::size_t hash = std::hash<std::string>{}(code.bytes);
    for (const auto& [suffix, contents] :
         {std::pair{std::string_view("ll"), &code.llvm_ir}, {extension, &code.bytes}}) {
        const std::filesystem::path path = folder / fmt::format("{}-{:016x}.{}", code.entry, hash, suffix);
        if (const std::error_code error = replace_file(path, *contents))
            throw CompileError(
                fmt::format("LATHE_DUMP: cannot write {}: {}", path.string(), error.message()));
    }
}

/// A kernel with tiles gets its group and its subgroups from the target.
Code generate_arranged(const Generator& generator, const TracedKernel& kernel, const Variant& variant,
                       bool keep_llvm_ir) {
    if (kernel.signature.tiles.empty()) return generator.generate(kernel, variant, keep_llvm_ir);
    const Arrangement group = arrange(kernel.signature.tiles, generator.capabilities);
    TracedKernel arranged = kernel;
    Signature& signature = arranged.signature;
    signature.features.subgroups = group.lanes() > 1;
    signature.options.subgroup_size = group.lanes() > 1 ? group.lanes() : 0;
    signature.options.launch_bounds.max_group_size = group.group_size();
    Variant sized = variant;
    sized.group_size = {static_cast<std::uint32_t>(group.group_size()), 1, 1};
    sized.windows.resize(signature.tiles.accesses.size());
    return generator.generate(arranged, sized, keep_llvm_ir);
}

class TracedSource final : public CodeSource {
public:
    using CodeSource::CodeSource;

    void fit(Plan& /*plan*/) const override {}
    [[nodiscard]] bool can_fix_arguments() const override { return true; }

    [[nodiscard]] Code outline(const Driver& driver, const Variant& variant) const override {
        return {.entry = entry_name(kernel->signature),
                .arguments = argument_table(kernel->signature, driver.generator().triple(), variant)};
    }
    [[nodiscard]] Code code(const Driver& driver, const Variant& variant) const override {
        return generate(driver.generator(), *kernel, variant, false);
    }
    [[nodiscard]] std::string identity() const override { return {}; }
    [[nodiscard]] const TracedKernel& with_module(std::string_view /*so*/) const override { return *kernel; }
};

} // namespace

std::shared_ptr<const CodeSource> traced_source(std::shared_ptr<const TracedKernel> kernel) {
    return std::make_shared<TracedSource>(std::move(kernel));
}

Code generate(const Generator& generator, const TracedKernel& kernel, const Variant& variant,
              bool keep_llvm_ir) {
    const Compiling compiling;
    const DefaultFloatingPoint environment;
    const std::string folder = path_setting("LATHE_DUMP");
    Code code = generate_arranged(generator, kernel, variant, keep_llvm_ir || !folder.empty());
    if (!folder.empty()) dump(folder, code, generator.file_extension());
    return code;
}

} // namespace lathe::detail
