// Tiles on NVIDIA's tensor cores, and the copies that feed them.
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::nvptx {

using tiles::Value;
using tiles::Values;

/// Volatile and convergent PTX that may touch memory. Its operands are `$0` and on: the results, which start
/// as `updated`, and then the inputs. A pointer to shared memory is passed in 32 bits.
Values inline_instruction(tiles::Builder& builder, const std::string& text,
                          llvm::ArrayRef<Value*> inputs = {}, llvm::ArrayRef<Value*> updated = {});

/// The four registers of mma's and wgmma's left operand, from the 16-bit tile's block of 16 by 16.
Values left_words_from_registers(tiles::Group& group, const tiles::Product& product, int down, int across);

void multiply_by_warps(tiles::Group& group, const tiles::Product& product);

void multiply_by_warpgroups(tiles::Group& group, const tiles::Product& product);
void wait_for_warpgroups(tiles::Group& group, int sums, int pending);

std::unique_ptr<tiles::BulkCopies> tensor_copies(tiles::Group& group);

/// Each work-item's writes to shared memory become visible to wgmma and to tensor copies.
void fence_async_proxy(tiles::Builder& builder);

} // namespace lathe::detail::nvptx
