// Reverse mode of a program: launches, expressions, copies, sums and products.
#pragma once

#include <lathe/algorithms/expression.hpp>
#include <lathe/runtime/adjoint.hpp>

namespace lathe {

namespace detail {
class TapeState;
} // namespace detail

/// Records what depends on the buffers that it watches, and then runs the adjoint of each step, last first.
/// It copies what those need before anything can overwrite it. Use it from one thread at a time.
class LATHE_API Tape {
public:
    explicit Tape(const Device& device, int log_bytes = AdjointOptions{}.log_bytes);
    ~Tape();
    Tape(Tape&&) noexcept;
    Tape& operator=(Tape&&) noexcept;

    /// From the next `record` on, it follows the buffer that this is a view of.
    template <AnyBuffer A>
    void watch(const A& buffer) {
        static_assert(
            (detail::ElementTraits<detail::ElementOf<A>>::info.scalars & detail::floating_scalars) != 0,
            "lathe: integers have no gradient, so there is nothing to watch");
        watch_region(buffer.lathe_region());
    }

    /// Calls `body`, whose work runs as usual, and replaces what was recorded before. Work on this thread
    /// that would lose a gradient is an `Error`. If `body` throws, the tape is empty.
    template <std::invocable F>
    void record(F&& body) {
        const auto call = [&] { std::forward<F>(body)(); };
        record_body(call);
    }

    /// Within `record`: calls `body`, whose results are constants, and gives what it returns. An
    /// expression or a view becomes a buffer, since it would otherwise be read after the call.
    template <std::invocable F>
    decltype(auto) as_constants(F&& body) {
        using Result = std::invoke_result_t<F>;
        const Constants within{*this};
        if constexpr (detail::is_expression<std::remove_cvref_t<Result>>) {
            return Buffer{std::forward<F>(body)()};
        } else if constexpr (AnyBuffer<Result> && std::copy_constructible<Result>) {
            const auto& view = std::forward<F>(body)();
            using T = detail::ElementOf<Result>;
            NewBuffer<T, std::remove_cvref_t<Result>::rank> copy{
                detail::allocate_with(view.lathe_region(), view.device(), detail::ElementTraits<T>::info)};
            copy = view;
            return copy;
        } else {
            return std::forward<F>(body)();
        }
    }

    /// Sets the gradients to those of `loss`, which is one number. It waits for nothing.
    template <AnyBuffer A>
    void backward(const A& loss) {
        static_assert(A::rank == 0 && FloatingElement<detail::ElementOf<A>>,
                      "lathe: a loss is one floating-point number; write sum(x, all_axes), or give backward "
                      "the gradient of x too");
        const typename A::Type one = 1.f;
        const Buffer<detail::ElementOf<A>, 0> seed{loss.device(), {}, std::span{&one, 1}};
        backward_from(loss.lathe_region(), seed.lathe_region());
    }

    /// The same for a loss whose gradient by `output` is `seed`.
    template <AnyBuffer A>
    void backward(const A& output, const detail::SourceFor<A>& seed) {
        backward_from(output.lathe_region(), seed.lathe_region());
    }

    /// By what a watched buffer, or a view of one, held when the record began. Each `backward` overwrites it.
    template <AnyBuffer A>
    [[nodiscard]] BufferView<detail::ElementOf<A>, A::rank> gradient(const A& watched) {
        return BufferView<detail::ElementOf<A>, A::rank>{gradient_region(watched.lathe_region())};
    }

private:
    class LATHE_API Constants {
    public:
        explicit Constants(Tape& tape);
        ~Constants();
        Constants(const Constants&) = delete;
        Constants& operator=(const Constants&) = delete;

    private:
        detail::TapeState& state_;
    };

    void watch_region(const detail::Region& region);
    void record_body(detail::Body body);
    void backward_from(const detail::Region& output, const detail::Region& seed);
    detail::Region gradient_region(const detail::Region& region);

    std::unique_ptr<detail::TapeState> state_;
};

} // namespace lathe
