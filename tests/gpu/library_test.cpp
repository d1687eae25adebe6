#include <preflight/library.hpp>
#include <support/gpu.hpp>
#include <support/images.hpp>

namespace {

template <class Signature, class... Arguments>
void run(const pf::library& library, const char* name, Arguments... arguments) {
  library.get<Signature>(name).configure(pf::grid(1), pf::block(1))(arguments...);
}

pf::status load(const std::string& bytes) {
  return thrown_by([&] { pf::library::from_image(bytes.data(), bytes.size()); });
}

TEST_CASE("each format loads, and its kernels are found by any name") {
  const device_array<float> real;
  const device_array<int> whole;
  for (const char* format : {"cubin", "fatbin", "ptx"}) {
    INFO(std::string(format));
    const auto library = pf::library::from_file(image_path(format));
    run<void(float*, float)>(library, "set_c", real.get(), 1.0F);
    CHECK(real.first() == 1);
    run<void(float*, float)>(library, "_Z3setPff", real.get(), 2.0F);
    CHECK(real.first() == 2);
    for (const auto& [name, value] : {std::pair{"right::twin", 2}, {"only_left", 3}, {"scan<8>", 8}}) {
      run<void(int*)>(library, name, whole.get());
      CHECK(whole.first() == value);
    }
    library.get<void(int*, pf::shared_span<float>)>("span_size<float>")
        .configure(pf::grid(1), pf::block(1), pf::shared<float>(15000))(whole.get());
    CHECK(whole.first() == 15000);
  }
}

TEST_CASE("a wrong signature or name is refused, and the message shows the right one") {
  const auto library = pf::library::from_file(image_path("cubin"));
  expect_refusal(thrown_by([&] { library.get<void(double*, double)>("set"); }), pf::errc::signature,
                 {"(float*, float)", "(double*, double)"});
  expect_refusal(thrown_by([&] { library.get<void(double*, float)>("set"); }), pf::errc::signature,
                 {"(double*, float)"});
  expect_refusal(thrown_by([&] { library.get<void(double*, double)>("set_c"); }), pf::errc::signature,
                 {"4 B at 8", "8 B at 8"});
  expect_refusal(thrown_by([&] { library.get<void(float*)>("set_c"); }), pf::errc::signature,
                 {"2 parameters", "1 parameter"});
  expect_refusal(thrown_by([&] { library.get<void(int*)>("twin"); }), pf::errc::image,
                 {"ambiguous", "left::twin", "right::twin"});
  expect_refusal(thrown_by([&] { library.get<void(int*)>("scna"); }), pf::errc::image,
                 {"no such kernel", "scan<4>"});
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("a plan keeps its library loaded, also across a reset and until its launch has ended") {
  {
    const auto plan = pf::library::from_file(image_path("fatbin"))
                          .get<void(int*)>("scan<4>")
                          .configure(pf::grid(1), pf::block(1));
    REQUIRE_CUDA(cudaDeviceReset());
    const device_array<int> out;
    plan(out.get());
    CHECK(out.first() == 4);
  }
  const device_array<int> out;
  const owned_stream stream;
  pf::library::from_file(image_path("cubin"))
      .get<void(int*)>("slow")
      .configure(pf::grid(1), pf::block(1), stream)(out.get());
  CHECK(out.first() == 5);
}

TEST_CASE("PTX loads in any encoding and with any line endings") {
  const std::string ptx = read_image("ptx");
  expect_ok(load(ptx));
  expect_ok(load(ptx + '\0'));
  expect_ok(load("\xEF\xBB\xBF" + with_crlf(ptx)));
  expect_ok(load(as_utf16(with_crlf(ptx))));
}

TEST_CASE("an image that the driver cannot load is refused with the cause") {
  const std::string flag = "code=sm_" + std::to_string(device_sm());
  for (const char* format : {"other.cubin", "other.fatbin"}) {
    expect_refusal(load(read_image(format)), pf::errc::image, {"wrong architecture", "built for sm_", flag});
  }
  const std::string ptx = read_image("ptx");
  expect_refusal(load(with_line(ptx, ".version", ".version 99.0")), pf::errc::image,
                 {"newer than the driver", "99.0"});
  expect_refusal(load(with_line(ptx, "ret;", "nonsense;")), pf::errc::image, {"damaged", "nonsense"});
  if (device_sm() < 100 && CUDART_VERSION >= 12080) {
    expect_refusal(load(with_line(ptx, ".target", ".target sm_100")), pf::errc::image,
                   {"wrong architecture", "sm_100"});
  }
  expect_ok(load(ptx));
}

TEST_CASE("a required block is picked from each format, and another is refused") {
  for (const char* format : {"required.ptx", "required.cubin", "required.fatbin"}) {
    INFO(std::string(format));
    const auto kernel = pf::library::from_file(image_path(format)).get<void(int*)>("required");
    for (const auto& plan :
         {kernel.configure(pf::grid(1), pf::auto_block()), kernel.configure(pf::grid(1), pf::block(1))}) {
      const device_array<int> last(2);
      plan(last.get());
      CHECK(last.read() == std::vector<int>{63, 1});
    }
    expect_refusal(kernel.configure(pf::grid(1), pf::block(128)).status(), pf::errc::block, {"64 x 2 x 1"});
  }
}

TEST_CASE("a stored shared_span of version 1 gets its memory") {
  for (const char* format : {"span_version_1.cubin", "span_version_1.ptx"}) {
    const device_array<int> size;
    pf::library::from_file(image_path(format))
        .get<void(int*, pf::shared_span<float>)>("span_size<float>")
        .configure(pf::grid(1), pf::block(1), pf::shared<float>(15000))(size.get());
    CHECK(size.first() == 15000);
  }
}

TEST_CASE("a graph outlives its library, whether it was captured or built") {
  const device_array<float> out(2);
  const owned_stream stream;
  const auto plan = [&] {
    return pf::library::from_file(image_path("cubin"))
        .get<void(float*, float)>("set")
        .configure(pf::grid(1), pf::block(1), stream);
  };
  owned_graph captured(stream, [&, loaded = plan()] { loaded(out.get(), 1.0F); });
  owned_graph built;
  plan().add_node(built.graph, {}, out.get() + 1, 2.0F);
  static_cast<void>(plan());  // a load releases the libraries of destroyed graphs
  captured.run();
  built.run();
  CHECK(out.read() == std::vector<float>{1, 2});
}

TEST_CASE("PTX with no .address_size is left to the driver") {
  const pf::status loaded = load(with_line(read_image("required.ptx"), ".address_size", ""));
  MESSAGE(std::string(loaded.message()));
  CHECK(std::string(loaded.message()).find("truncated") == std::string::npos);
}

}  // namespace
