#include <preflight/nvrtc.hpp>
#include <support/gpu.hpp>
#include <support/images.hpp>

namespace {

const std::string source = R"(
#ifndef TILE
#define TILE 1
#endif
extern "C" __global__ void tile(int* out) { *out = TILE; }
namespace inner { extern "C" __global__ void nested(float* out) { *out = 1; } }
template <class T, unsigned N> __global__ void scan(T* out) { *out = N; }
__noinline__ __device__ int through(int value) { extern __shared__ int kept[]; kept[threadIdx.x] = value; __syncthreads(); return kept[0]; }
extern "C" __global__ void staged(int* out) { *out = through(6); }
__global__ void spanned(int* out, pf::shared_span<int> span) { span[1] = span.size(); __syncthreads(); *out = span[1]; }
)";

template <class Kernel, class... Options>
int result_of(const Kernel& kernel, const Options&... options) {
  const device_array<int> out;
  kernel.configure(pf::grid(1), pf::block(1), options...)(out.get());
  return out.first();
}

TEST_CASE("flags, templates by name, spans and extern shared memory") {
  pf::compile_options options;
  options.flags = {"-DTILE=16"};
  options.kernels = {"scan<int, 8>"};
  const pf::library library = pf::compile(source, options);
  CHECK(result_of(library.get<void(int*)>("tile")) == 16);
  CHECK(result_of(library.get<void(int*)>("scan<int,8>")) == 8);
  CHECK(result_of(library.get<void(int*, pf::shared_span<int>)>("spanned"), pf::shared<int>(15000)) == 15000);
  CHECK(result_of(library.get<void(int*), pf::extern_shared<int>>("staged"), pf::shared<int>(1)) == 6);

  expect_refusal(thrown_by([&] { library.get<void(int*)>("staged"); }), pf::errc::descriptor,
                 {"pf::extern_shared"});
  expect_refusal(thrown_by([&] { library.get<void(float*)>("tile"); }), pf::errc::signature,
                 {"(int*)", "(float*)"});
  expect_refusal(thrown_by([&] { library.get<void(int*)>("nested"); }), pf::errc::signature,
                 {"(float*)", "(int*)"});
}

TEST_CASE("source in other encodings, and a virtual architecture") {
  pf::compile_options options;
  options.flags = {"-arch=compute_75"};
  const pf::library library = pf::compile("\xEF\xBB\xBF" + with_crlf(source), options);
  CHECK(result_of(library.get<void(int*)>("tile")) == 1);
  expect_refusal(thrown_by([&] { library.get<void(int*)>("staged"); }), pf::errc::descriptor, {});
}

TEST_CASE("machine code for another GPU is refused") {
  pf::compile_options options;
  options.flags = {device_sm() / 10 == 8 ? "-arch=sm_90" : "-arch=sm_80"};
  expect_refusal(thrown_by([&] { pf::compile(source, options); }), pf::errc::image, {"wrong architecture"});
}

TEST_CASE("a relocatable cubin runs, or is reported as needing linking") {
  pf::compile_options options;
  options.flags = {"-rdc=true"};
  int refused = 0;
  for (const std::string body :
       {"*out = 42;", "*out = own();", "*out = foreign();", "*out = foreign_value;",
        "extern __shared__ int s[]; s[0] = own(); __syncthreads(); *out = s[0];",
        "__shared__ int s[4]; s[threadIdx.x] = own(); __syncthreads(); *out = s[0];"}) {
    const std::string code =
        "__device__ int foreign(); extern __device__ int foreign_value;\n"
        "__device__ __noinline__ int own() { return 42; }\n"
        "__global__ void k(int* out) { " +
        body + " }";
    int result = 0;
    const pf::status outcome = thrown_by([&] {
      result = result_of(pf::compile(code, options).get<void(int*), pf::extern_shared<int>>("k"),
                         pf::shared<int>(4));
    });
    INFO(body);
    refused += static_cast<int>(!outcome.ok());
    if (outcome.ok()) CHECK(result == 42);
    if (!outcome.ok()) expect_refusal(outcome, pf::errc::image, {"needs linking"});
  }
  CHECK((refused >= 2 && refused <= 4));
}

TEST_CASE("a symbol over 1,024 characters is found by name, and its types are checked") {
  std::string name = "count<1000";
  for (int i = 1; i < 300; ++i) name += "," + std::to_string(1000 + i);
  pf::compile_options options;
  options.kernels = {name + ">"};
  const pf::library library =
      pf::compile("template <int... N> __global__ void count(int* out) { *out = sizeof...(N); }", options);
  CHECK(result_of(library.get<void(int*)>("count")) == 300);
  expect_refusal(thrown_by([&] { library.get<void(float*)>("count"); }), pf::errc::signature, {"(int*)"});
}

TEST_CASE("an inline assembly register is not mistaken for another kernel's array") {
  const pf::library library = pf::compile(R"(
    __global__ void staged(int* out) { extern __shared__ int h[]; h[threadIdx.x] = 1; __syncthreads(); *out = h[1]; }
    __global__ void plain(int* out) { asm("{ .reg .b32 h; mov.b32 h, 7; mov.b32 %0, h; }" : "=r"(*out)); })");
  CHECK(result_of(library.get<void(int*)>("plain")) == 7);
  expect_refusal(thrown_by([&] { library.get<void(int*)>("staged"); }), pf::errc::descriptor, {"extern"});
}

}  // namespace
