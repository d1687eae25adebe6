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

TEST_CASE("source as editors save it, and a virtual architecture") {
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

}  // namespace
