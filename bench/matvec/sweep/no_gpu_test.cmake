# With every GPU hidden, the sweep must say so, print plans and no timing, and exit 0.
execute_process(COMMAND "${CMAKE_COMMAND}" -E env CUDA_VISIBLE_DEVICES= "${SWEEP}"
  OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)

# Blocks, threads and shared bytes. The second plan needs the opt-in above 48 KiB.
foreach(wanted
    "No GPU" "H100"
    "4096x4096/tile_8x1024_8warps +512 +256 +4096 "
    "16384x16384/tile_32x16384_16warps +512 +512 +65536 ")
  if(NOT output MATCHES "${wanted}")
    message(FATAL_ERROR "The output lacks \"${wanted}\":\n${output}")
  endif()
endforeach()

if(output MATCHES "refused|GB/s|[0-9] us")
  message(FATAL_ERROR "The output has \"${CMAKE_MATCH_0}\":\n${output}")
endif()

if(BUILT_BY MATCHES "^NVIDIA.* 90(-real)?( |$)" AND output MATCHES "upper bound")
  message(FATAL_ERROR "The registers of a kernel were not found:\n${output}")
endif()

if(BUILT_BY MATCHES "^NVIDIA.* 90( |$)" AND output MATCHES "ot checked")
  message(FATAL_ERROR "The dry run left something out:\n${output}")
endif()
