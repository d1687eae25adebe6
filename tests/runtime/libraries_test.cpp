// Tests pf::library from loading to launching, and shared libraries that are loaded and unloaded.
#include <preflight/library.hpp>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>
#include <support/images.hpp>

#include <dlfcn.h>

#ifndef UNLOADED_STUB
#define UNLOADED_STUB ""
#endif

namespace {

fake::kernel required{nullptr, "required"};
fake::kernel open_block{nullptr, "open"};

pf::library load(const std::string& bytes) { return pf::library::from_image(bytes.data(), bytes.size()); }

TEST_CASE("a required block reaches configure, and a plan keeps its library") {
  cudaSetDevice(fake::large);
  auto plan = load(read_image("required.ptx"))
                  .get<void(int*)>("required")
                  .configure(pf::cover(640), pf::auto_block());
  plan(nullptr);
  CHECK((fake::last_launch().config.blockDimY == 2 && fake::last_launch().config.gridDimX == 10));
  CHECK(fake::loaded_libraries() == 1);
  plan = {};
  CHECK(fake::loaded_libraries() == 0);

  const pf::library library = load(read_image("required.ptx"));
  expect_refusal(library.get<void(int*)>("required").configure(pf::grid(1), pf::block(128)).status(),
                 pf::errc::block, {"required at", "64 x 2 x 1"});
  expect_ok(library.get<void(int*)>("open").configure(pf::grid(1), pf::block(128)).try_launch(nullptr));
}

TEST_CASE("a variable is a buffer of its own length") {
  cudaSetDevice(fake::large);
  const pf::library library = load(read_image("required.ptx"));
  const auto table = library.global<float>("ns::table");
  CHECK((reinterpret_cast<CUdeviceptr>(table.data()) == fake::memory_of(fake::large) && table.size() == 10));
  expect_refusal(thrown_by([&] { library.global<float4>("ns::table"); }), pf::errc::signature,
                 {"40 B", "16 B"});
  expect_refusal(thrown_by([&] { library.global<float>("table"); }), pf::errc::image,
                 {"table", "namespaces"});
  expect_refusal(thrown_by([] { pf::library().global<float>("table"); }), pf::errc::image, {"empty"});
}

TEST_CASE("a graph and a variable's buffer each keep their library") {
  cudaSetDevice(fake::large);
  const auto plan_on = [](cudaStream_t stream) {
    return load(read_image("required.ptx"))
        .get<void(int*)>("open")
        .configure(pf::grid(1), pf::block(1), stream);
  };
  const fake::stream captured{&fake::primary_context(fake::large), false, true};
  plan_on(nullptr)(nullptr);
  CHECK(fake::loaded_libraries() == 0);
  plan_on(captured)(nullptr);
  plan_on(nullptr).add_node(fake::graph(), {}, nullptr);
  CHECK(fake::loaded_libraries() == 2);
  fake::end_graphs();
  {
    const auto table = load(read_image("required.ptx")).global<float>("ns::table");
    CHECK(fake::loaded_libraries() == 1);
  }
  CHECK(fake::loaded_libraries() == 0);

  // A plain buffer has no known lifetime, so its library stays loaded.
  const pf::buffer<float> plain = load(read_image("required.ptx")).global<float>("ns::table");
  CHECK((plain.size() == 10 && fake::loaded_libraries() == 1));
}

TEST_CASE("a stored shared_span of version 1 is recognised") {
  static fake::kernel stored{nullptr, "_Z9span_sizeIfEvPiN9preflight11shared_spanIT_Lm16EEE"};
  stored.parameter_bytes = {8, 8};
  expect_ok(load(read_image("span_version_1.ptx"))
                .get<void(int*, pf::shared_span<float>)>("span_size<float>")
                .configure(pf::grid(1), pf::block(1), pf::shared<float>(100))
                .try_launch(nullptr));
  CHECK(fake::last_launch().config.sharedMemBytes == 400);
}

TEST_CASE("a kernel that needs linking is refused, and the image's other kernels are not") {
  required.needs_linking = true;
  const pf::library library = load(read_image("required.cubin"));
  required.needs_linking = false;
  expect_refusal(thrown_by([&] { library.get<void(int*)>("required"); }), pf::errc::image, {"needs linking"});
  expect_refusal(thrown_by([&] { library.get<void()>("required"); }), pf::errc::image, {"needs linking"});
  CHECK(library.get<void(int*)>("open"));
}

TEST_CASE("extern shared memory needs its trait, and the driver's log is shown") {
  const std::string header = ".version 8.0\n.target sm_80\n.extern .shared .b8 s[];\n";
  const pf::library library = load(header + ".entry open() { mov.u32 %r1, s; }");
  expect_refusal(thrown_by([&] { library.get<void(int*)>("open"); }), pf::errc::descriptor,
                 {"extern_shared"});
  CHECK(library.get<void(int*), pf::extern_shared<int>>("open"));
  expect_refusal(thrown_by([&] { load(header + ".entry open() { not_an_instruction; }"); }), pf::errc::image,
                 {"cannot load", "the compiler's log"});
}

TEST_CASE("a kernel_ref does not mistake a new library's kernel for an unloaded one's") {
  static fake::kernel versions[] = {{nullptr, "first version", {16}}, {nullptr, "second version", {200}}};
  for (fake::kernel& version : versions) {
    void* const plugin = dlopen(UNLOADED_STUB, RTLD_NOW);
    REQUIRE(plugin);
    void* const stub = dlsym(plugin, "stub");
    version.stub = stub;
    const auto plan =
        pf::kernel_ref{reinterpret_cast<void (*)(int*)>(stub)}.configure(pf::grid(1), pf::block(1));
    plan(nullptr);
    CHECK((version.launches == 1 && plan.registers() == version.facts.registers));
    version.stub = nullptr;
    REQUIRE(dlclose(plugin) == 0);
  }
}

}  // namespace
