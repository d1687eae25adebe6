// The heuristics that choose a dense tile for each architecture. docs/matvec.md says how they were fitted.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/config.hpp>
#include <preflight/matvec/gpu.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The first three fields are upper limits. The first rule that meets them and suits the problem is used.
struct dense_rule {
  std::int64_t line_packs;  // 16-byte packs in a line
  std::int64_t lines;
  std::int64_t kib_per_sm;  // the matrix's size over the number of SMs
  dense_config config;
};

inline constexpr std::int64_t any = INT64_MAX;

// clang-format off
// The compiled kernels. Each one that splits sums needs an unsplit twin, for matrices too small to split.
inline constexpr dense_kernel dense_kernels[] = {
    {dense_family::rows,             1, 4, split_reduction::none     },
    {dense_family::rows,             1, 4, split_reduction::cluster  },
    {dense_family::rows,             1, 4, split_reduction::global   },
    {dense_family::rows,             4, 1, split_reduction::none     },
    {dense_family::ragged_rows,      1, 4, split_reduction::none     },
    {dense_family::ragged_rows,      1, 4, split_reduction::cluster  },
    {dense_family::ragged_rows,      1, 4, split_reduction::global   },
    {dense_family::ragged_rows,      2, 4, split_reduction::none     },
    {dense_family::ragged_rows,      2, 4, split_reduction::global   },
    {dense_family::ragged_rows,      4, 2, split_reduction::none     },
    {dense_family::narrow_rows,      4, 4, split_reduction::none     },
    {dense_family::columns,          1, 4, split_reduction::none     },
    {dense_family::columns,          1, 4, split_reduction::cluster  },
    {dense_family::columns,          1, 4, split_reduction::global   },
    {dense_family::columns,          1, 8, split_reduction::none     },
    {dense_family::columns,          1, 8, split_reduction::cluster  },
    {dense_family::columns,          1, 8, split_reduction::global   },
    {dense_family::ragged_columns,   1, 4, split_reduction::none     },
    {dense_family::ragged_columns,   1, 4, split_reduction::cluster  },
    {dense_family::ragged_columns,   1, 4, split_reduction::global   },
    {dense_family::ragged_columns,   1, 8, split_reduction::none     },
    {dense_family::ragged_columns,   1, 8, split_reduction::cluster  },
    {dense_family::ragged_columns,   1, 8, split_reduction::global   },
    {dense_family::narrow_columns,   4, 8, split_reduction::none     },
    {dense_family::lean_rows,        1, 4, split_reduction::none,  32},
    {dense_family::lean_rows,        1, 4, split_reduction::none,  64},
    {dense_family::lean_rows,        1, 4, split_reduction::none, 128},
    {dense_family::lean_rows,        1, 4, split_reduction::none, 256},
    {dense_family::lean_rows,        1, 8, split_reduction::none, 256},
    {dense_family::lean_ragged_rows, 2, 2, split_reduction::none,  32},
    {dense_family::lean_ragged_rows, 2, 2, split_reduction::none,  64},
    {dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 128},
    {dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 256},
};

inline constexpr dense_rule sm_90_rules[] = {
    // packs   lines     KiB   kernel                                                            threads lanes blocks
    {     16,     any,    any, {{dense_family::rows,             4, 1, split_reduction::none     }, 128,  32,  0}},
    {     32,     any,    any, {{dense_family::rows,             1, 4, split_reduction::none     }, 128,  32,  0}},
    {     64,    2048,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none,  32}, 256,  32,  0}},
    {     64,     any,    any, {{dense_family::rows,             1, 4, split_reduction::none     }, 128,  32,  0}},
    {    128,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none,  32}, 256,  32,  0}},
    {    256,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none,  64}, 256,  64,  0}},
    {    512,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none, 128}, 256, 128,  0}},
    {   1024,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none, 256}, 256, 256,  0}},
    {   2048,     any,    any, {{dense_family::lean_rows,        1, 8, split_reduction::none, 256}, 256, 256,  0}},
    {   4096,     128,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 128, 128,  8}},
    {   8192,     128,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 256, 256,  4}},
    {    any,      16,     16, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 512, 512,  1}},
    {    any,      12,     64, {{dense_family::rows,             1, 4, split_reduction::global   }, 256, 256,  1}},
    {    any,      12,    any, {{dense_family::rows,             1, 4, split_reduction::global   }, 256, 128,  2}},
    {    any,      16,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 512, 512,  1}},
    {  65536,     128,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 256, 256,  4}},
    {   4096,    2048,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 256, 128, 32}},
    {   8192,     any,    any, {{dense_family::lean_rows,        1, 8, split_reduction::none, 256}, 256, 256,  0}},
    {  98304,     any,    any, {{dense_family::rows,             1, 4, split_reduction::cluster  }, 256, 256, 32}},
    {    any,     any,    any, {{dense_family::rows,             1, 4, split_reduction::global   }, 256,  64,  3}},

    {     32,     any,     32, {{dense_family::narrow_rows,      4, 4, split_reduction::none     }, 128,  32,  0}},
    {      3,     any,    any, {{dense_family::narrow_rows,      4, 4, split_reduction::none     }, 128,   2,  0}},
    {     40,   98304,    any, {{dense_family::ragged_rows,      4, 2, split_reduction::none     }, 128,  32,  0}},
    {     40,     any,    any, {{dense_family::ragged_rows,      4, 2, split_reduction::none     }, 128,  16,  0}},
    {     64,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none,  32}, 128,  32,  0}},
    {    128,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none,  64}, 128,  64,  0}},
    {    256,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 128}, 128, 128,  0}},
    {    512,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 256}, 256, 256,  0}},
    {    768,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 128}, 128, 128,  0}},
    {   1024,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 256}, 256, 256,  0}},
    {   3072,     any,     32, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 128, 128,  3}},
    {   3072,     384,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 128,  32,  4}},
    {  24576,      16,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 256, 256,  1}},
    {    any,      16,     16, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 512, 512,  1}},
    {  32768,      16,    any, {{dense_family::ragged_rows,      2, 4, split_reduction::global   }, 256,  64,  1}},
    {    any,      16,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::global   }, 256, 128,  2}},
    {  65536,      96,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 256, 256,  4}},
    {  65536,     384,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 128,  64, 32}},
    {   8192,     any,    any, {{dense_family::lean_ragged_rows, 2, 2, split_reduction::none, 256}, 256, 256,  0}},
    {  65536,     any,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::cluster  }, 128,  64, 32}},
    {    any,     any,    768, {{dense_family::ragged_rows,      2, 4, split_reduction::global   }, 256, 256,  1}},
    {    any,     any,    any, {{dense_family::ragged_rows,      2, 4, split_reduction::global   }, 256,  64,  4}},

    {     12,    8192,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 128,   1,  1}},
    {     12,   16384,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   1,  1}},
    {     12,     any,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 512,   1,  1}},
    {    192,     256,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 128,   4,  1}},
    {    192,    1024,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 128,   8,  1}},
    {    192,     any,     16, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   4,  1}},
    {     48,    8192,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   2,  2}},
    {     96,    8192,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   4,  2}},
    {      6,     any,    192, {{dense_family::columns,          1, 4, split_reduction::global   }, 512,   4,  1}},
    {     96,     any,    192, {{dense_family::columns,          1, 4, split_reduction::global   }, 512,   8,  1}},
    {     96,     any,   1024, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,  16,  1}},
    {     96,     any,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,  32,  1}},
    {    192,     any,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   8,  2}},
    {    512,     256,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   8,  1}},
    {    512,   12288,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 128,   8,  4}},
    {   3072,   12288,    192, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,  32,  2}},
    {   1536,   12288,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,   8,  2}},
    {   3072,   12288,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,  16,  2}},
    {   4096,   12288,   3072, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 256,  32,  2}},
    {   8192,   12288,   3072, {{dense_family::columns,          1, 4, split_reduction::cluster  }, 256,  32,  3}},
    {   8192,   12288,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,  64,  1}},
    {   8192,     any,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,  32,  1}},
    {    any,       8,    any, {{dense_family::narrow_columns,   4, 8, split_reduction::none     }, 128,   1,  0}},
    {    any,      32,    any, {{dense_family::columns,          1, 4, split_reduction::global   }, 128,  32,  1}},
    {    any,     any,    any, {{dense_family::columns,          1, 8, split_reduction::cluster  }, 128,  16,  1}},

    {    192,    1024,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 128,   8,  2}},
    {    192,    2048,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 256,   8,  2}},
    {    192,    8192,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 256,   4,  2}},
    {    192,     any,      3, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 512,   4,  1}},
    {      8,   24576,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 512,   4,  1}},
    {      8,     any,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   4,  1}},
    {    192,     any,     48, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   8,  1}},
    {    192,    8192,    192, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 256,   8,  2}},
    {    192,  393216,    192, {{dense_family::ragged_columns,   1, 4, split_reduction::global   }, 512,   8,  1}},
    {    192,     any,    192, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   4,  2}},
    {    192,     any,    768, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 512,  16,  1}},
    {    192,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 512,  32,  1}},
    {    384,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 256,  16,  2}},
    {    768,     any,    any, {{dense_family::ragged_columns,   1, 4, split_reduction::cluster  }, 256,  16,  2}},
    {  12288,     any,    512, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 128,  16,  3}},
    {  12288,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::cluster  }, 128,  32,  3}},
    {  32768,      16,    any, {{dense_family::narrow_columns,   4, 8, split_reduction::none     }, 128,   1,  0}},
    {  32768,     any,    any, {{dense_family::ragged_columns,   1, 4, split_reduction::cluster  }, 128,  32,  8}},
    {    any,     any,    any, {{dense_family::narrow_columns,   4, 8, split_reduction::none     }, 128,   1,  0}},
};

// The rules for all other GPUs. They use no clusters, and are fitted less closely to one GPU.
inline constexpr dense_rule portable_rules[] = {
    // packs   lines     KiB   kernel                                                            threads lanes blocks
    {     16,     any,    any, {{dense_family::rows,             4, 1, split_reduction::none     }, 128,  32,  0}},
    {     64,     any,    any, {{dense_family::rows,             1, 4, split_reduction::none     }, 128,  32,  0}},
    {    128,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none,  32}, 256,  32,  0}},
    {    256,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none,  64}, 256,  64,  0}},
    {    512,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none, 128}, 256, 128,  0}},
    {   1024,     any,    any, {{dense_family::lean_rows,        1, 4, split_reduction::none, 256}, 256, 256,  0}},
    {   2048,     any,    any, {{dense_family::lean_rows,        1, 8, split_reduction::none, 256}, 256, 256,  0}},
    {    any,     128,    any, {{dense_family::rows,             1, 4, split_reduction::global   }, 256, 256,  2}},
    {  32768,     any,    any, {{dense_family::lean_rows,        1, 8, split_reduction::none, 256}, 256, 256,  0}},
    {    any,     any,    any, {{dense_family::rows,             1, 4, split_reduction::global   }, 256, 256,  2}},

    {     32,     any,     32, {{dense_family::narrow_rows,      4, 4, split_reduction::none     }, 128,  32,  0}},
    {   6144,     192,     16, {{dense_family::ragged_rows,      1, 4, split_reduction::none     }, 512, 512,  0}},
    {   6144,     192,     32, {{dense_family::ragged_rows,      1, 4, split_reduction::global   }, 256, 128,  1}},
    {    any,     192,     32, {{dense_family::ragged_rows,      1, 4, split_reduction::global   }, 256, 256,  1}},
    {    any,     any,     32, {{dense_family::ragged_rows,      1, 4, split_reduction::none     }, 128, 128,  0}},
    {      3,     any,    any, {{dense_family::narrow_rows,      4, 4, split_reduction::none     }, 128,   2,  0}},
    {    128,     any,    any, {{dense_family::ragged_rows,      4, 2, split_reduction::none     }, 128,  32,  0}},
    {    384,    1536,    any, {{dense_family::ragged_rows,      2, 4, split_reduction::global   }, 128,  64,  2}},
    {   1536,    1536,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::none     }, 128,  64,  0}},
    {   1536,     any,    any, {{dense_family::ragged_rows,      2, 4, split_reduction::none     }, 128,  32,  0}},
    {  32768,     384,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::global   }, 256, 256,  2}},
    {    any,     384,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::global   }, 256, 128,  2}},
    {    any,     any,    any, {{dense_family::ragged_rows,      1, 4, split_reduction::none     }, 128, 128,  0}},

    {  12288,      32,    any, {{dense_family::columns,          1, 4, split_reduction::global   }, 256,  32,  1}},
    {  12288,     128,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 128,   8,  1}},
    {    384,    1024,    any, {{dense_family::columns,          1, 8, split_reduction::none     }, 256,   2,  0}},
    {    768,    1024,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   4,  1}},
    {  12288,    1024,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   8,  1}},
    {    256,     any,      4, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,   1,  1}},
    {     96,    2048,    192, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   1,  1}},
    {     96,     any,    192, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   4,  1}},
    {    256,     any,    192, {{dense_family::columns,          1, 4, split_reduction::global   }, 512,   8,  1}},
    {  12288,     any,    192, {{dense_family::columns,          1, 4, split_reduction::none     }, 256,   2,  0}},
    {    768,   12288,   1024, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   8,  2}},
    {   1024,   12288,   1024, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,   8,  1}},
    {  12288,   12288,   1024, {{dense_family::columns,          1, 8, split_reduction::global   }, 256,   8,  1}},
    {  12288,   12288,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 128,  16,  4}},
    {  12288,     any,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 512,  32,  1}},
    {    any,       8,    any, {{dense_family::narrow_columns,   4, 8, split_reduction::none     }, 128,   1,  0}},
    {    any,      32,    any, {{dense_family::columns,          1, 4, split_reduction::global   }, 128,  32,  1}},
    {    any,     any,    any, {{dense_family::columns,          1, 8, split_reduction::global   }, 128,  16,  1}},

    {     96,    2048,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::none     }, 256,   4,  0}},
    {     96,  393216,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   8,  1}},
    {     96,     any,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   4,  2}},
    {   6144,      96,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 128,  16,  2}},
    {   6144,     768,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::none     }, 128,   4,  0}},
    {    384,     any,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,  16,  1}},
    {   6144,     any,    128, {{dense_family::ragged_columns,   1, 8, split_reduction::none     }, 256,   4,  0}},
    {  32768,     192,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 128,  16,  2}},
    {    any,     192,    any, {{dense_family::narrow_columns,   4, 8, split_reduction::none     }, 128,   1,  0}},
    {   1024,    3072,    any, {{dense_family::ragged_columns,   1, 4, split_reduction::global   }, 512,   8,  1}},
    {   1024,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 512,  32,  1}},
    {    any,     any,    512, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,   8,  2}},
    {   8192,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::global   }, 256,  32,  2}},
    {    any,     any,    any, {{dense_family::ragged_columns,   1, 8, split_reduction::none     }, 128,  64,  0}},
};
// clang-format on

constexpr const dense_rule& find_rule(const dense_problem& problem, const gpu_facts& gpu) {
  const std::int64_t kib_per_sm = divide_up(problem.bytes(), 1024 * gpu.sms);
  const dense_rule* rule = gpu.sm == 90 && gpu.has_clusters() ? sm_90_rules : portable_rules;
  while (!rule->config.kernel.suits(problem) || problem.line_packs() > rule->line_packs ||
         problem.shape.lines > rule->lines || kib_per_sm > rule->kib_per_sm)
    ++rule;
  return *rule;
}

constexpr dense_tile choose_tile(const dense_problem& problem, const gpu_facts& gpu) {
  return make_tile(find_rule(problem, gpu).config, problem, gpu.sms);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
