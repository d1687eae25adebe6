// launch_ptx FILE.ptx KERNEL LAUNCH, where tools/print/launch_text.hpp has the syntax of the last.
#include <cuda.h>
#include <preflight/binary/ptx.hpp>
#include <print/launch_text.hpp>

int main(int argc, char** argv) {
  namespace detail = preflight::detail;
  std::string ptx;
  if (argc != 4 || detail::append_file(argv[1], ptx) != 0) return 2;
  detail::tools::text_launch launch =
      detail::tools::parse_launch(argv[3], detail::read_ptx(ptx).functions.at(argv[2]).parameters);
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, ptx.c_str());
  cuModuleGetFunction(&kernel, module, argv[2]);
  cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     static_cast<int>(launch.shared_bytes));
  std::vector<void*> arguments;
  for (detail::tools::text_argument& each : launch.arguments) {
    arguments.push_back(&each.bits);
    CUdeviceptr memory = 0;
    if (each.length <= 0) continue;
    std::string bytes;
    for (long long i = 0; i < each.length; ++i) bytes += static_cast<char>(i * 7919 % 61);
    cuMemAlloc(&memory, bytes.size());
    cuMemcpyHtoD(memory, bytes.data(), bytes.size());
    each.bits += memory;
  }
  const CUresult result =
      cuLaunchKernel(kernel, launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0], launch.block[1],
                     launch.block[2], launch.shared_bytes, nullptr, arguments.data(), nullptr);
  return result == CUDA_SUCCESS && cuCtxSynchronize() == CUDA_SUCCESS ? 0 : 3;
}
