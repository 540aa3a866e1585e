// Products by Hopper's wgmma. Four warps multiply 64 rows by all the columns, straight from shared memory,
// and go on while it runs. LLVM does not know that its fence and its wait concern the sums, so both take them
// as operands.
#include "targets/nvptx/tile_units.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lathe::detail::nvptx {

using namespace tiles;

namespace {

constexpr int warpgroup_rows = 64;
constexpr int term_bytes = 32; ///< Of one instruction.

/// All of a work-item's sums, block of rows by block, in the order of the instruction's registers.
void for_sums(Group& group, int sums, llvm::function_ref<void(int down, int across)> visit) {
    const TileShape shape = group.program.tiles[sums].shape;
    for (int down = 0; down < group.slots(0, shape); down += 2)
        for (int n = 0; n < 2 * group.slots(1, shape); ++n) visit(down + n / 2 % 2, n / 4 * 2 + n % 2);
}

Values read_sums(Group& group, int sums) {
    Values values;
    for_sums(group, sums, [&](int down, int across) { values.push_back(group.element(sums, down, across)); });
    return values;
}

void write_sums(Group& group, int sums, const Values& values) {
    const auto* next = values.begin();
    for_sums(group, sums, [&](int down, int across) { group.set(sums, down, across, *next++); });
}

/// Bits 0 to 13 are the address, 16 to 29 the step between panels, and 32 to 45 that between eights of lines,
/// all in units of 16 bytes. The top two name the swizzle.
Int descriptor(Builder& b, const Stage& stage, Int offset) {
    constexpr int unit = 16;
    constexpr std::int64_t window = 0x3FFFF;
    const std::int64_t swizzle = 8 - std::countr_zero(static_cast<unsigned>(stage.line_bytes));
    const std::int64_t rest = std::int64_t{stage.panel_bytes() / unit} << 16 |
                              std::int64_t{8 * stage.line_bytes / unit} << 32 | swizzle << 62;
    const Int address = b.integer(b.CreatePtrToInt(stage.start, b.getInt32Ty())) + offset;
    return ((address & window) / unit).wide() | rest;
}

std::string registers(int first, int count) {
    std::vector<std::string> names;
    for (int n = first; n < first + count; ++n) names.push_back(fmt::format("${}", n));
    return fmt::format("{{{}}}", fmt::join(names, ", "));
}

/// Its inputs are the left operand, and then the right's descriptor.
std::string instruction_for(const Product& product) {
    const int columns = product.right.shape.columns;
    const int sums = columns / 2;
    const bool has_registers = product.left_tile >= 0;
    const std::string operands = fmt::format("{}, {}, ${}", registers(0, sums),
                                             has_registers ? registers(sums, 4) : fmt::format("${}", sums),
                                             sums + (has_registers ? 4 : 1));
    std::string form = fmt::format("k32.s32.s8.s8 {}, adds", operands);
    if (product.type != Scalar::i8)
        form = fmt::format(
            "k16.f32.{0}.{0} {1}, adds, 1, 1{2}, {3}", product.type == Scalar::f16 ? "f16" : "bf16", operands,
            has_registers ? "" : fmt::format(", {}", 1 - product.left.inner_axis), product.right.inner_axis);
    return fmt::format(
        "{{ .reg .pred adds; setp.eq.b32 adds, 0, 0;\n\twgmma.mma_async.sync.aligned.m64n{}{}; }}", columns,
        form);
}

} // namespace

void multiply_by_warpgroups(Group& group, const Product& product) {
    Builder& b = group.b;
    constexpr int unit = 16;
    const int cover = group.arrangement.axes[0].cover();
    const int blocks = group.program.tiles[product.sums].shape.rows / cover;
    const int depth = term_bytes / product.right.element_bytes();
    const int slices = product.depth / depth;

    // Registers that an instruction reads must not be written after the fence either.
    Values held = read_sums(group, product.sums);
    const std::size_t count = held.size();
    for (int n = 0; product.left_tile >= 0 && n < blocks * slices; ++n)
        held.append(left_words_from_registers(group, product, n / slices, n % slices));
    const Int right = descriptor(b, product.right, b.number(0));
    Int left{};
    if (product.left_tile < 0)
        left = descriptor(b, product.left, group.subgroup / 4 * product.left.offset_of(warpgroup_rows, 0));
    held = inline_instruction(b, "wgmma.fence.sync.aligned;", {}, held);

    const std::string text = instruction_for(product);
    const std::size_t in_block = count / blocks;
    for (int slice = 0; slice < slices; ++slice)
        for (int block = 0; block < blocks; ++block) {
            Values inputs;
            if (product.left_tile >= 0)
                llvm::append_range(
                    inputs, llvm::ArrayRef(held).slice(count + std::size_t{4} * (block * slices + slice), 4));
            else
                inputs.push_back(left + product.left.offset_of(block * cover, slice * depth) / unit);
            inputs.push_back(right + product.right.offset_of(slice * depth, 0) / unit);
            const auto sums = llvm::MutableArrayRef(held).slice(block * in_block, in_block);
            llvm::copy(inline_instruction(b, text, inputs, sums), sums.begin());
        }
    inline_instruction(b, "wgmma.commit_group.sync.aligned;");
    write_sums(group, product.sums, held);
    if (!product.may_linger) wait_for_warpgroups(group, product.sums, 0);
}

void wait_for_warpgroups(Group& group, int sums, int pending) {
    const std::string text = fmt::format("wgmma.wait_group.sync.aligned {};", pending);
    write_sums(group, sums, inline_instruction(group.b, text, {}, read_sums(group, sums)));
}

} // namespace lathe::detail::nvptx
