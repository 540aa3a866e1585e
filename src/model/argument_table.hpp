// The size, alignment and offset of each lowered parameter on one target.
#pragma once

#include "model/signature.hpp"
#include "model/variant.hpp"

#include <lathe/argument_info.hpp>

#include <algorithm>
#include <string_view>

namespace lathe::detail {

struct ArgumentTable {
    struct Row {
        Slot slot;
        ArgumentInfo info;
        std::string base_type_name; ///< OpenCL's `kernel_arg_base_type`.
    };
    std::vector<Row> rows;
    std::size_t bytes = 0; ///< The end of the last row.

    /// The number of rows if there is none.
    [[nodiscard]] std::size_t row_of(Slot slot) const {
        return static_cast<std::size_t>(std::ranges::find(rows, slot, &Row::slot) - rows.begin());
    }
    [[nodiscard]] bool is_gated() const { return row_of({Slot::Role::gate}) < rows.size(); }

    [[nodiscard]] std::vector<ArgumentInfo> infos() const {
        std::vector<ArgumentInfo> result;
        result.reserve(rows.size());
        for (const Row& row : rows) result.push_back(row.info);
        return result;
    }
};

/// Lays the signature out by the triple's `DataLayout`. An unknown triple is a `CompileError`.
ArgumentTable argument_table(const Signature& signature, std::string_view triple, const Variant& variant);

} // namespace lathe::detail
