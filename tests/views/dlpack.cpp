// Strided tensors through DLPack, in and out.
#include "chains.hpp"

#include <lathe/dlpack.hpp>

using namespace lathe;
using namespace lathe::test;

TEST_CASE("a chain of views leaves through DLPack with its strides, and comes back") {
    constexpr Triple extents{4, 5, 6};
    for (int seed = 0; seed < rounds(3); ++seed) {
        Dice dice{seed};
        Mirrored memory{extents};
        const Chain chain = random_chain(dice, extents);
        INFO(text_of(chain));
        if (device().info().id.starts_with("opencl")) {
            CHECK_THROWS_WITH(to_dlpack(memory.view(chain)), contains("OpenCL"));
            continue;
        }
        const Model model = memory.whole.after(chain);
        DLManagedTensor* managed = to_dlpack(memory.view(chain));
        const DLTensor& tensor = managed->dl_tensor;
        REQUIRE(Triple{tensor.shape[0], tensor.shape[1], tensor.shape[2]} == model.extents);
        REQUIRE(tensor.byte_offset == 0);
        const Index offset = static_cast<const int*>(tensor.data) - memory.buffer.native();
        for (const Triple& at : indices_of(model.extents))
            REQUIRE(std::inner_product(at.begin(), at.end(), tensor.strides, offset) == model.place(at));

        auto view = from_dlpack<int, 3>(device(), managed);
        CHECK(view.to_vector() == model.read(memory.expected));
        view.copy_from(counting(std::ssize(model.places), -500));
        model.write(memory.expected, counting(std::ssize(model.places), -500));
        CHECK(memory.buffer.to_vector() == memory.expected);
    }
}

TEST_CASE("a tensor of rank 0, and one that repeats its elements, come in through DLPack") {
    auto m = numbered(2, 3);
    if (device().info().id.starts_with("opencl")) {
        CHECK_THROWS_WITH(to_dlpack(m.row(1).pick(0, 1)), contains("OpenCL"));
        return;
    }
    DLManagedTensor* scalar = to_dlpack(m.row(1).pick(0, 1));
    CHECK(scalar->dl_tensor.ndim == 0);
    CHECK(from_dlpack<int, 0>(device(), scalar).value() == 5);

    DLManagedTensor* expanded = to_dlpack(m);
    expanded->dl_tensor.strides[0] = 0;
    auto view = from_dlpack<int, 2>(device(), expanded);
    CHECK(view.to_vector() == std::vector{1, 2, 3, 1, 2, 3});
    CHECK_THAT(message_of<Error>([&] { view.copy_from(counting(6)); }), contains("repeat"));
    view.row(1).copy_from({7, 8, 9});
    CHECK(m.to_vector() == std::vector{7, 8, 9, 4, 5, 6});
}
