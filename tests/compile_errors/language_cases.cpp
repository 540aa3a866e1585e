// More spellings that must not compile, of structs, enums and vectors. The format is that of cases.cpp.
#include <lathe/lathe.hpp>

#include <vector>

using namespace lathe;

struct Undescribed {
    float a, b;
};
struct Spans {
    Span<float> a, b;
};
enum class Cell { wall, fluid };

void mistakes([[maybe_unused]] const Device& device, [[maybe_unused]] const AnyKernel& untyped,
              [[maybe_unused]] const Kernel<void(Spans)>& of_spans, [[maybe_unused]] Buffer<float>& floats,
              [[maybe_unused]] Var<Cell> cell) {
#if CASE == 200 // LATHE_STRUCT
    Buffer buffer{device, std::vector<Undescribed>(4)};
#elif CASE == 201 // LATHE_STRUCT
    Kernel kernel{"kernel", [](Span<const Undescribed>) {}};
#elif CASE == 202 // LATHE_STRUCT
    device.launch(untyped, Range{1}, Undescribed{});
#elif CASE == 203 // one argument for each member
    device.launch(of_spans, Range{1}, std::tie(floats));
#elif CASE == 204 // write equal(a, b)
    any(Vec{1, 2} == Vec{1, 3});
#elif CASE == 205 // write cast<E>(x)
    cell = 1;
#endif
}
