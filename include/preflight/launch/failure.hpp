// Turns CUDA's error codes into a status with a cause and a fix.
#pragma once

#include <preflight/check/messages.hpp>
#include <preflight/launch/refusal.hpp>
#include <preflight/watch/fault.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Appends the error for a driver that lacks a function. `feature` names what needs it.
PREFLIGHT_COLD inline void add_missing_function(text& out, const driver_table& table,
                                                const char* feature) noexcept {
  out.add("%s needs a driver for CUDA %d.%d or later, and this one does not give %s. Update the driver.",
          feature, table.missing_since / 1000, table.missing_since % 1000 / 10, table.missing);
}

// Appends the likely cause and the fix, and returns the matching errc. `device` may be null.
PREFLIGHT_COLD inline errc add_cause(text& out, cudaError_t code, const device_facts* device) noexcept {
  if (cause_of_fault(code)) {
    explain_fault(out, code);
    return errc::kernel_fault;
  }
  switch (code) {
    case cudaErrorCallRequiresNewerDriver:
      the_driver().missing ? add_missing_function(out, the_driver(), "preflight")
                           : out.add("The driver is too old for this call. Update it.");
      return errc::no_device;
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
      out.add(
          "There is no NVIDIA driver, or none that supports CUDA %d.%d. Install one, and check it with "
          "nvidia-smi.",
          CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
      return errc::no_device;
    case cudaErrorNoDevice:
    case cudaErrorDevicesUnavailable:
      out.add("The driver has no GPU for this process. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
      return errc::no_device;
    case cudaErrorCudartUnloading:
      out.add(
          "CUDA has shut down, as it does before the destructors of globals run. Launch before main "
          "returns.");
      return errc::no_device;
    case cudaErrorNoKernelImageForDevice:
      if (device && device->sm != 0) {
        out.add("There is no code for ");
        add_device(out, *device);
        out.add(". Compile with -gencode arch=compute_%d,code=sm_%d, or add %d to CMAKE_CUDA_ARCHITECTURES.",
                device->sm, device->sm, device->sm);
      } else {
        out.add("There is no code for this GPU. Compile with -arch=native, or add its -gencode flag.");
      }
      return errc::image;
    case cudaErrorUnsupportedPtxVersion:
      out.add(
          "The PTX is newer than the driver. Update the driver, or compile machine code with -arch=native.");
      return errc::image;
    case cudaErrorInvalidPtx:
    case cudaErrorInvalidKernelImage:
      out.add("The driver cannot load the code for this GPU. Compile it with -arch=native to see why.");
      return errc::image;
    case cudaErrorInvalidDeviceFunction:
      out.add("The function is no __global__ kernel that this program or shared library has loaded.");
      return errc::image;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
      out.add(
          "CUDA refused a value of this call, and the context is intact. From a launch made without "
          "preflight, that is most often its block, grid or shared size, which configure would name.");
      return errc::cuda;
    case cudaErrorUnknown:
      out.add("CUDA names no cause. It may be this call, earlier work or the driver, whose log dmesg shows.");
      return errc::cuda;
    default:
      out.add("It comes from this call, not from an earlier kernel's fault.");
      return errc::cuda;
  }
}

// Builds the status for a failed CUDA call. `plan` and `device` add detail, and may be null.
PREFLIGHT_COLD inline status cuda_failure(CUresult result, const prepared_launch* plan,
                                          const device_facts* device) noexcept {
  const cudaError_t code = to_runtime(result);
  text out;
  // A fault comes from an earlier launch, so the message must not start with this one's name.
  if (plan && !cause_of_fault(code)) add_site(out, *plan);
  out.add("%s (%s). ", cudaGetErrorString(code), cudaGetErrorName(code));
  const errc kind = add_cause(out, code, device);
  if (plan && cause_of_fault(code)) out.add(" This launch was not made.");
  return {kind, out.c_str(), code};
}

// The error for a table of driver functions that failed to load. `feature` names what needs the table.
PREFLIGHT_COLD inline status table_failure(const driver_table& table, const char* feature) noexcept {
  if (!table.missing) return cuda_failure(table.loaded, nullptr, nullptr);
  text out;
  add_missing_function(out, table, feature);
  return {errc::unsupported, out.c_str(), to_runtime(table.loaded)};
}

// The error for a launch that passed every check, and that CUDA then rejected.
PREFLIGHT_COLD inline status launch_failure(CUresult result, const prepared_launch& plan,
                                            const binding& bound) noexcept {
  text why;
  errc kind = errc::cuda;
  if (result == CUDA_ERROR_OUT_OF_MEMORY && bound.kernel.local_bytes > 0) {
    kind = errc::local_memory;
    why.add("out of memory: the launch could not reserve the kernel's local memory on ");
    add_device(why, bound.device);
    why.add(". Shrink its local arrays, or free device memory: ");
    add_reservation(why, bound.kernel.local_bytes, bound.device);
  } else if (result == CUDA_ERROR_INVALID_VALUE) {
    why.add(
        "invalid argument: CUDA refused a launch that is within every limit that it reports. Check each "
        "pf::attribute, and whether the kernel requires one block shape, as __block_size__ does.");
  } else {
    return cuda_failure(result, &plan, &bound.device);
  }
  return refuse(plan, kind, why.c_str(), to_runtime(result));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
