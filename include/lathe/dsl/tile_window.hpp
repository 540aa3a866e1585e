// Where tiles are loaded from and stored to, and the loop that moves such places along.
#pragma once

#include <lathe/dsl/span.hpp>
#include <lathe/dsl/tile.hpp>

namespace lathe {

namespace detail {

struct Corner {
    IndexAt top;
    IndexAt left;
};

template <ScalarElement T>
struct MovingWindow {
    WindowHandle handle;
};

} // namespace detail

/// A tile's place on a matrix. It may reach past any edge, where loads give zeros and stores do nothing.
template <MaybeConstElement T>
class TileWindow {
    using Stored = std::remove_const_t<T>;
    static_assert(ScalarElement<Stored>, "lathe: a tile holds numbers; write view.member(&Struct::name)");

public:
    /// From its top left corner, with that many rows and columns.
    TileWindow(const Span<T, 2>& view, detail::Corner corner, std::array<int, 2> shape,
               detail::Where where = detail::Where::current())
        : handle_{detail::trace::copy_view(view.lathe_view()),
                  corner.top.handle,
                  corner.left.handle,
                  shape[0],
                  shape[1],
                  detail::scalar_of<Stored>,
                  where} {}

    [[nodiscard]] Tile<Stored> load() const { return Tile<Stored>{detail::trace::load_tile(handle_)}; }

    /// The tile is broadcast to the window.
    template <ScalarElement U>
    void store(const Tile<U>& tile) const {
        static_assert(!std::is_const_v<T>,
                      "lathe: this window's view is const; take Span<T, 2> to store through it");
        static_assert(std::same_as<U, Stored>,
                      "lathe: the tile and the view differ in type; write cast<T>(tile)");
        detail::trace::store_tile(handle_, tile.lathe_tile());
    }

    /// A tile of `f(row, column, elements...)`, with the view's own row and column. Past the view's edges `f`
    /// has no effect, not even a failed check, and the tile's elements are unspecified.
    template <std::copy_constructible F, detail::TileOrScalar... A>
    [[nodiscard]] auto map(F f, const A&... operands) const {
        using namespace detail;
        return tiles_from(shape_of_tiles(handle_.rows, handle_.columns, operands...), &handle_, [&] {
            const Value<Index> row{trace::place_in_view(0)};
            const Value<Index> column{trace::place_in_view(1)};
            return f(row, column, element_of(operands)...);
        });
    }

    /// For `tile_steps`: at each step it moves by its own height, or width.
    [[nodiscard]] detail::MovingWindow<Stored> going_down() const { return moving(0); }
    [[nodiscard]] detail::MovingWindow<Stored> going_right() const { return moving(1); }

private:
    [[nodiscard]] detail::MovingWindow<Stored> moving(int axis) const {
        detail::MovingWindow<Stored> window{handle_};
        window.handle.moving_axis = axis;
        return window;
    }

    detail::WindowHandle handle_;
};

namespace detail {

/// Its one iteration on the host traces the loop's body.
template <ScalarElement... T>
class TileSteps {
public:
    TileSteps(Handle count, const MovingWindow<T>&... windows) : count_{count}, windows_{windows.handle...} {}
    TileSteps(const TileSteps&) = delete;
    TileSteps& operator=(const TileSteps&) = delete;
    ~TileSteps() {
        if (is_open_) trace::abandon_range(counter_);
    }

    struct Iterator {
        TileSteps& steps;

        std::tuple<Value<Index>, Tile<T>...> operator*() const {
            return std::apply([&](auto... tile) {
                return std::tuple<Value<Index>, Tile<T>...>{steps.counter_, tile...};
            }, steps.tiles_);
        }
        void operator++() const {
            steps.is_open_ = false;
            trace::end_tile_steps(steps.counter_);
        }
        bool operator==(std::default_sentinel_t) const { return !steps.is_open_; }
    };

    Iterator begin() {
        counter_ = trace::begin_tile_steps(count_, windows_, tiles_);
        is_open_ = true;
        return {*this};
    }
    static std::default_sentinel_t end() { return {}; }

private:
    Handle count_;
    std::array<WindowHandle, sizeof...(T)> windows_;
    std::array<TileHandle, sizeof...(T)> tiles_ = {};
    Handle counter_ = {};
    bool is_open_ = false;
};

} // namespace detail

/// `for (const auto& [step, x, y] : tile_steps(count, first, second))` gives the windows' tiles at each step.
/// Those of later steps are loaded while the body runs.
template <ScalarElement... T>
    requires(sizeof...(T) > 0)
detail::TileSteps<T...> tile_steps(detail::IndexAt count, const detail::MovingWindow<T>&... windows) {
    return {count.handle, windows...};
}

} // namespace lathe
