# Builds the user's project again and again, as its kernels make its descriptors false and then true.
# Takes WORK, GENERATOR, OPTIONS, and PREFLIGHT_BUILD to install from if OPTIONS name no source.

set(source "${WORK}/my project")
set(build "${WORK}/my build")
file(REMOVE_RECURSE "${WORK}")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/source/" DESTINATION "${source}")
string(REPLACE "|" ";" OPTIONS "${OPTIONS}")

include("${CMAKE_CURRENT_LIST_DIR}/../../support/expect.cmake")

function(set_kernels uses_extern bound)
  file(WRITE "${source}/settings.h" "#define SCALE_USES_EXTERN ${uses_extern}\n#define SHIFT_BOUND ${bound}\n")
endfunction()

if(PREFLIGHT_BUILD)
  # Moved after the install, as a package manager would.
  expect(PASSES --install "${PREFLIGHT_BUILD}" --prefix "${WORK}/staged")
  file(RENAME "${WORK}/staged" "${WORK}/my prefix")
  list(APPEND OPTIONS "-DCMAKE_PREFIX_PATH=${WORK}/my prefix")
endif()
expect(PASSES -S "${source}" -B "${build}" -G "${GENERATOR}" ${OPTIONS})

expect(PASSES --build "${build}" SAYS "1 verified, 0 not verified, 0 refused"
  NEVER "warning: preflight|no descriptor|Building preflight-verify")
expect(PASSES --build "${build}" NEVER "descriptors:|Building")

expect(PASSES --build "${build}" --target program_preflight_report
  SAYS "has_no_descriptor at [^\n]*my project/main.cu:1 " "shift at " "largest block 256" "limited by")
file(READ "${build}/preflight-gate/program.json" json)
string(JSON name GET "${json}" kernels 0 name)
string(JSON blocks GET "${json}" kernels 0 occupancy 31 blocks_per_sm)
if(NOT "${name} ${blocks}" STREQUAL "has_no_descriptor 2")
  message(FATAL_ERROR "The first kernel is ${name}, and ${blocks} of its largest blocks fit")
endif()

if(PREFLIGHT_BUILD)
  foreach(program "${WORK}/my prefix/bin/preflight-verify" "${build}/preflight-gate/preflight-verify")
    expect(PASSES -E env "${program}" "@${build}/preflight-gate/program.args" --baseline "${build}/preflight-gate/program.json"
      SAYS "1 verified" NEVER "baseline")
  endforeach()
endif()

# Only the kernels' library changes, and each kind of target must notice, twice.
set_kernels(1 256)
foreach(attempt 1 2)
  expect(FAILS --build "${build}"
    SAYS "my project/one/kernels.cu:[0-9]+: error: preflight: 'scale' uses the extern __shared__ array 'tile'.*<float>")
endforeach()
set_kernels(0 64)
foreach(attempt 1 2)
  expect(FAILS --build "${build}" --target program SAYS "'shift' has __launch_bounds__.64.[^\n]* allows 256 ")
  expect(FAILS --build "${build}" --target plugin SAYS "'shift' has __launch_bounds__.64.[^\n]* allows 128 ")
endforeach()

# The report's descriptor compiles as it stands, and is true.
set_kernels(0 256)
string(JSON line GET "${json}" kernels 0 descriptor_line)
file(APPEND "${source}/main.cu" "#include <preflight/preflight.cuh>\nnamespace pf = preflight;\n${line}\n")
expect(PASSES --build "${build}" SAYS "2 verified, 0 not verified" NEVER "warning: preflight")
