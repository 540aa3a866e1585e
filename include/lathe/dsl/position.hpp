// Where a work-item is in its launch, and the barriers.
#pragma once

#include <lathe/dsl/value.hpp>

namespace lathe {

#define LATHE_POSITION(name)                                                                                 \
    inline Value<Index> name(int dimension = 0, detail::Where where = detail::Where::current()) {            \
        return Value<Index>{detail::trace::position(detail::Position::name, dimension, where)};              \
    }
#define LATHE_SUBGROUP_POSITION(name)                                                                        \
    inline Value<Index> name(detail::Where where = detail::Where::current()) {                               \
        return Value<Index>{detail::trace::position(detail::Position::name, 0, where)};                      \
    }
LATHE_POSITION(global_id)
LATHE_POSITION(local_id)
LATHE_POSITION(group_id)
LATHE_POSITION(global_size)
LATHE_POSITION(local_size)
LATHE_POSITION(group_count)
LATHE_SUBGROUP_POSITION(subgroup_size)
LATHE_SUBGROUP_POSITION(subgroup_id)
LATHE_SUBGROUP_POSITION(lane_id)
#undef LATHE_POSITION
#undef LATHE_SUBGROUP_POSITION

/// Waits for the whole group, and makes its writes to shared and global memory visible within it.
inline void barrier(detail::Where where = detail::Where::current()) { detail::trace::barrier(where); }

/// The same, for one subgroup.
inline void subgroup_barrier(detail::Where where = detail::Where::current()) {
    detail::trace::locate(where);
    detail::trace::subgroup_barrier();
}

} // namespace lathe
