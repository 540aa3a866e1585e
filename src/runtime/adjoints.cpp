// Checks an adjoint's arguments, and gives each gradient the layout of its value.
#include "runtime/adjoints.hpp"

#include "runtime/copies.hpp"
#include "runtime/kernel_state.hpp"
#include "runtime/replicas.hpp"
#include "trace/adjoint.hpp"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace lathe::detail {
namespace {

[[noreturn]] void refuse(const Call& call, std::string_view problem) {
    throw LaunchError(
        fmt::format("cannot launch the adjoint of kernel '{}': {}", call.kernel.name(), problem));
}

const std::string& name_of(const Call& call, std::size_t parameter) {
    return call.kernel.state().traced->signature.parameters[parameter].name;
}

bool overlaps(const Region* a, const Region* b) {
    return a && b && &device_of(*a) == &device_of(*b) && share_memory(*a, *b);
}

bool same_strides(const Region& a, const Region& b) {
    for (int axis = 0; axis < a.rank; ++axis)
        if (a.extents[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
    return true;
}

bool gradient_overlaps(const Call& call, const Argument& own) {
    return is_broadcast(*own.gradient) || std::ranges::any_of(call.arguments, [&](const Argument& other) {
        return &other != &own && overlaps(own.gradient, other.gradient);
    });
}

/// Whether the adjoint of some store reads this argument's gradient.
bool is_gradient_of_output(const Call& call, const Argument& own) {
    const std::vector<Parameter>& parameters = call.kernel.state().traced->signature.parameters;
    return llvm::any_of(llvm::zip(parameters, call.arguments), [&](const auto& pair) {
        const auto& [parameter, other] = pair;
        return &other != &own && parameter.writable && overlaps(own.gradient, other.gradient);
    });
}

/// Whether a gradient that is written through one is read through the other, as a value is.
bool gradients_overlap_alike(const Argument& a, const Argument& b) {
    return a.gradient && b.gradient && same_strides(*a.region, *a.gradient) &&
           same_strides(*b.region, *b.gradient) &&
           address_of(*a.gradient) - address_of(*b.gradient) == address_of(*a.region) - address_of(*b.region);
}

void require_overlaps_harmless(const Call& call, const std::vector<ParameterUse>& uses) {
    for (const auto& [read, use] : llvm::enumerate(uses))
        for (const auto& [written, other] : llvm::enumerate(uses)) {
            const Argument& in = call.arguments[read];
            const Argument& out = call.arguments[written];
            if (!other.is_written || read == written || !overlaps(in.region, out.region)) continue;
            const bool sees_write = use.read_after.contains(written);
            if (use.is_needed && (sees_write || !call.adjoint->inputs_restored))
                refuse(call, fmt::format("the derivative needs argument '{}', which the kernel overwrites "
                                         "through '{}'; pass separate buffers",
                                         name_of(call, read), name_of(call, written)));
            if (sees_write && (in.type->scalars & floating_scalars) != 0 && !gradients_overlap_alike(in, out))
                refuse(call, fmt::format("the kernel reads through '{}' what it writes through '{}', so "
                                         "their gradients must overlap as they do",
                                         name_of(call, read), name_of(call, written)));
        }
}

void require_gradients_fit(const Call& call) {
    const std::size_t count = call.kernel.state().traced->signature.parameters.size();
    if (call.arguments.size() != count)
        refuse(call, fmt::format("it takes {} arguments, but {} were given", count, call.arguments.size()));
    if (std::ranges::none_of(call.arguments, &Argument::gradient))
        refuse(call, "no argument has a gradient; write WithGradient{x, dx} for an input and for an output");
    for (const auto& [number, argument] : llvm::enumerate(call.arguments)) {
        if (!argument.gradient) continue;
        const std::string& name = name_of(call, number);
        if (call.kernel.state().traced->signature.parameters[number].kind != ParameterKind::span)
            refuse(call, fmt::format("'{}' is no span, so it has no gradient", name));
        if (!same_extents(*argument.region, *argument.gradient))
            refuse(call, fmt::format("argument '{}' is {}, but its gradient is {}", name,
                                     shape_of(*argument.region), shape_of(*argument.gradient)));
        for (const auto& [other, value] : llvm::enumerate(call.arguments))
            if (overlaps(argument.gradient, value.region))
                refuse(call, fmt::format("the gradient of '{}' overlaps argument '{}'", name,
                                         name_of(call, other)));
        if (!same_strides(*argument.region, *argument.gradient) && gradient_overlaps(call, argument))
            refuse(call,
                   fmt::format("the gradient of '{}' overlaps another, so it needs the strides of its value",
                               name));
    }
}

} // namespace

const AdjointKernel& Adjoints::find(const KernelState& primal, const AdjointRequest& request) {
    {
        const std::lock_guard guard(mutex_);
        if (const auto found = kernels_.find(request); found != kernels_.end()) return found->second;
    }
    TracedAdjoint traced = trace_adjoint(
        primal.source->with_module("so it has no adjoint; differentiate the kernel that was saved"), request);
    const AnyKernel kernel{traced.kernel};
    kernel.state().keeps_devices_open = primal.keeps_devices_open;
    const std::lock_guard guard(mutex_);
    return kernels_.try_emplace(request, AdjointKernel{kernel, std::move(traced.uses), request})
        .first->second;
}

const std::vector<bool>& Adjoints::written_by(const KernelState& primal) {
    const std::lock_guard guard(mutex_);
    if (!written_) written_ = written_parameters(*primal.traced);
    return *written_;
}

const AdjointKernel& adjoint_for(const Call& call) {
    AdjointRequest request{.options = *call.adjoint};
    for (std::size_t d = 0; d < 3; ++d)
        request.spreads[d] =
            call.count.values[d] > 1 || (call.is_grid && call.group_size && call.group_size->values[d] > 1);
    for (const Argument& argument : call.arguments) {
        AdjointRequest::Wanted& wanted = request.gradients.emplace_back();
        if (!argument.gradient) continue;
        wanted.kind = gradient_overlaps(call, argument) ? Gradient::overlapping : Gradient::apart;
        // Where the strides differ, the launch gets dense copies.
        const bool is_staged = !same_strides(*argument.region, *argument.gradient);
        const Region& value = *argument.region;
        if (!is_gradient_of_output(call, argument))
            ask_for_replicas(
                wanted, call,
                is_staged ? with_layout(value, row_major<Index>(value, footprint_of(value).width())) : value);
        wanted.has_bfloats = (argument.type->scalars & only(Scalar::bf16)) != 0;
    }
    KernelState& primal = call.kernel.state();
    const AdjointKernel& adjoint = primal.adjoints.find(primal, request);
    require_overlaps_harmless(call, adjoint.uses);
    return adjoint;
}

Region copy_with_layout(const Region& region) {
    if (region.is_dense) return dense_copy_of(region);
    // The copy starts as far past a multiple of 16 bytes as the elements do.
    const Access reach = access_to(region, false);
    const std::size_t before = address_of(region) - reach.begin;
    const std::size_t lead = reach.begin % 16;
    const TypeInfo& byte = ElementTraits<std::uint8_t>::info;
    const auto bytes = static_cast<Index>(reach.end - reach.begin);
    const Region memory = region::allocate(region::device(region), byte, std::array{Size{bytes + lead}});
    const Region source{{1, {bytes}, {1}}, region.allocation, region.offset - before, &byte};
    region::copy(region::subspan(memory, static_cast<Index>(lead), bytes), source);
    Region copy = region;
    copy.allocation = memory.allocation;
    copy.offset = lead + before;
    return copy;
}

void with_adjoint_call(const Call& call, llvm::function_ref<void(const Call&)> use) {
    require_gradients_fit(call);
    const AdjointKernel& adjoint = adjoint_for(call);
    llvm::SmallVector<Region, 16> regions;
    regions.reserve(2 * call.arguments.size());
    llvm::SmallVector<Argument, 16> arguments(call.arguments.begin(), call.arguments.end());
    llvm::SmallVector<std::function<void()>, 2> afterwards;
    for (const auto& [number, given] : llvm::enumerate(call.arguments)) {
        const bool needs_staging = given.gradient && !same_strides(*given.region, *given.gradient);
        if (needs_staging && (!given.region->is_dense || adjoint.uses[number].is_written_again))
            arguments[number].region = &regions.emplace_back(dense_copy_of(*given.region));
        else if (adjoint.uses[number].is_written_again)
            arguments[number].region = &regions.emplace_back(copy_with_layout(*given.region));
        arguments[number].writable = adjoint.uses[number].is_written_again;
        arguments[number].gradient = nullptr;
        if (!given.gradient) continue;
        Region& gradient = regions.emplace_back(*given.gradient);
        if (needs_staging && !gradient.is_dense) {
            gradient = dense_copy_of(gradient);
            afterwards.emplace_back([to = given.gradient, gradient] { region::copy(*to, gradient); });
        }
        const AdjointRequest::Wanted& wanted = adjoint.request.gradients[number];
        if (adjoint.uses[number].has_replicas) {
            const ReplicaSet replicas(call, gradient, wanted.is_for_threads, adjoint.uses[number].is_wide);
            gradient = replicas.parameter();
            afterwards.emplace_back([replicas] { replicas.add_to_gradient(); });
        } else if (wanted.replicas != Replicas::never) {
            gradient = as_only_replica(gradient);
        }
        // Where it repeats, the adjoint adds atomically.
        gradient.repeats = false;
        arguments.push_back({ParameterKind::span, given.type, nullptr, &gradient, true});
    }
    use({adjoint.kernel, call.count, call.group_size, call.is_grid, arguments, call.origin});
    for (const std::function<void()>& step : llvm::reverse(afterwards)) step();
}

} // namespace lathe::detail
