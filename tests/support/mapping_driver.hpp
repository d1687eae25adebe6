// The driver's functions for virtual memory, which cudart does not have.
#pragma once

#include <preflight/driver/entry_points.hpp>

struct PREFLIGHT_LOCAL mapping_driver : preflight::detail::driver_table {
  PREFLIGHT_DRIVER_FUNCTION(reserve, "cuMemAddressReserve", char**, size_t, size_t, CUdeviceptr,
                            unsigned long long);
  PREFLIGHT_DRIVER_FUNCTION(create, "cuMemCreate", CUmemGenericAllocationHandle*, size_t,
                            const CUmemAllocationProp*, unsigned long long);
  PREFLIGHT_DRIVER_FUNCTION(map, "cuMemMap", char*, size_t, size_t, CUmemGenericAllocationHandle,
                            unsigned long long);
  PREFLIGHT_DRIVER_FUNCTION(unmap, "cuMemUnmap", char*, size_t);
  PREFLIGHT_DRIVER_FUNCTION(set_access, "cuMemSetAccess", char*, size_t, const CUmemAccessDesc*, size_t);
};
