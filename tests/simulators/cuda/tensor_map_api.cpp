// The stand-in's tensor maps, held to the rules in cuda.h.
#include "simulators/cuda/context.hpp"
#include "simulators/cuda/tensor_map.hpp"

#include <cstring>

using namespace lathe::simulator;

namespace {

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

/// For what a driver accepts, but the interpreter would get wrong.
void require_modelled(bool condition, const std::string& feature) {
    if (!condition) stop("a tensor map with " + feature + " is not modelled");
}

Word bytes_of(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_INT32:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32: return 4;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64: return 8;
    default: stop("a tensor map with elements of type " + std::to_string(type) + " is not modelled");
    }
}

TensorMap describe(Word element_bytes, unsigned rank, Word address, const cuuint64_t* extents,
                   const cuuint64_t* strides, const cuuint32_t* box, CUtensorMapSwizzle swizzle) {
    require(address % 16 == 0);
    require(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B);
    TensorMap map{.signature = TensorMap::valid_signature,
                  .rank = static_cast<std::uint8_t>(rank),
                  .swizzle =
                      static_cast<std::uint8_t>(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle),
                  .address = address,
                  .strides = {element_bytes}};
    map.extents.fill(1);
    map.box.fill(1);
    for (unsigned i = 0; i < rank; ++i) {
        require(extents[i] > 0 && extents[i] <= Word{1} << 32);
        require(box[i] > 0 && box[i] <= 256);
        map.extents[i] = extents[i];
        map.box[i] = static_cast<std::uint16_t>(box[i]);
    }
    for (unsigned i = 1; i < rank; ++i) {
        map.strides[i] = strides[i - 1];
        require(map.strides[i] % 16 == 0 && map.strides[i] < Word{1} << 40);
    }
    const Word row_bytes = box[0] * element_bytes;
    require(row_bytes % 16 == 0 && (map.swizzle == 0 || row_bytes <= map.swizzle));
    return map;
}

} // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
    LATHE_SIM_CALL(context, {
        require(capability() >= 90, CUDA_ERROR_NOT_SUPPORTED);
        require(map && reinterpret_cast<Word>(map) % TensorMap::alignment == 0);
        require(rank > 0 && rank <= TensorMap::most_dimensions);
        require(extents && (strides || rank == 1) && box && steps);
        require(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
        for (unsigned i = 0; i < rank; ++i) {
            require(steps[i] > 0 && steps[i] <= 8);
            require_modelled(i == 0 || steps[i] == 1, "element strides");
        }
        require_modelled(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, "interleaving");
        require_modelled(fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, "a fill of NaN");
        const TensorMap described =
            describe(bytes_of(type), rank, reinterpret_cast<Word>(address), extents, strides, box, swizzle);
        std::memset(map, 0, sizeof *map);
        std::memcpy(map, &described, sizeof described);
    });
}
