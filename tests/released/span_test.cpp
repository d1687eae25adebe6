// A shared_span in images that were built with the released headers.
#include <preflight/library.hpp>
#include <support/gpu.hpp>
#include <support/images.hpp>

TEST_CASE("a released cubin and released PTX get their span") {
  for (const char* format : {"cubin", "ptx"}) {
    const device_array<int> size;
    pf::library::from_file(image_path(format))
        .get<void(int*, pf::shared_span<float>)>("span_size<float>")
        .configure(pf::grid(1), pf::block(1), pf::shared<float>(15000))(size.get());
    CHECK(size.first() == 15000);
  }
}
