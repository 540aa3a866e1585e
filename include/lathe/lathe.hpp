// All of Lathe.
#pragma once

// First, since a compiler lists each include that led to a message of the language.
#include <lathe/dsl/var.hpp>

#include <lathe/algorithms/attention.hpp>
#include <lathe/algorithms/autotune.hpp>
#include <lathe/algorithms/compaction.hpp>
#include <lathe/algorithms/histogram.hpp>
#include <lathe/algorithms/matmul.hpp>
#include <lathe/algorithms/scatter_add.hpp>
#include <lathe/algorithms/search.hpp>
#include <lathe/algorithms/segments.hpp>
#include <lathe/algorithms/softmax.hpp>
#include <lathe/algorithms/sort.hpp>
#include <lathe/cache.hpp>
#include <lathe/compile.hpp>
#include <lathe/dsl/collectives.hpp>
#include <lathe/dsl/copy_async.hpp>
#include <lathe/dsl/debug.hpp>
#include <lathe/dsl/function.hpp>
#include <lathe/dsl/group_items.hpp>
#include <lathe/dsl/inline_ptx.hpp>
#include <lathe/dsl/philox.hpp>
#include <lathe/dsl/scans.hpp>
#include <lathe/dsl/subgroup_matrix.hpp>
#include <lathe/dsl/switch.hpp>
#include <lathe/dsl/tile_window.hpp>
#include <lathe/dsl/vec_logic.hpp>
#include <lathe/error.hpp>
#include <lathe/kernel.hpp>
#include <lathe/runtime/buffer.hpp>
#include <lathe/runtime/device.hpp>
#include <lathe/runtime/graph.hpp>
#include <lathe/runtime/host_memory.hpp>
#include <lathe/runtime/pipe.hpp>
#include <lathe/runtime/tape.hpp>
#include <lathe/saved.hpp>
