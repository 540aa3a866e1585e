// The host's part of the replicas of a gradient, which model/adjoint.hpp describes.
#pragma once

#include "model/adjoint.hpp"

#include <lathe/runtime/call.hpp>

namespace lathe::detail {

/// Sets what the request says of replicas, for a gradient that no store's adjoint reads.
void ask_for_replicas(AdjointRequest::Wanted& wanted, const Call& call, const Region& value);

/// A gradient as the parameter that might have been its replicas. It covers the same memory.
Region as_only_replica(const Region& gradient);

/// Zeros, for one launch.
class ReplicaSet {
public:
    ReplicaSet(const Call& call, const Region& gradient, bool is_for_threads, bool is_wide);

    [[nodiscard]] const Region& parameter() const { return replicas_; }
    void add_to_gradient() const;

private:
    Region gradient_;
    Region replicas_;
    bool is_wide_;
};

} // namespace lathe::detail
