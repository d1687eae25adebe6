// Which tile a dense product gets, by the GPU's architecture. docs/matvec.md says how the tables were made.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/recipe.hpp>
#include <preflight/matvec/gpu.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// The first rule is used whose kernel suits the problem and whose three limits all hold.
struct dense_rule {
  std::int64_t line_packs;  // 16-byte packs in a line
  std::int64_t lines;
  std::int64_t kib_per_sm;  // the matrix's size over the GPU's
  dense_recipe recipe;
};

inline constexpr std::int64_t any = INT64_MAX;

// clang-format off
/// Those that are compiled. One that splits sums needs its twin that does not, for a matrix that is too small to split.
inline constexpr dense_kernel dense_kernels[] = {
    {dense_family::rows,             1, 4, meeting_place::none     },
    {dense_family::rows,             1, 4, meeting_place::cluster  },
    {dense_family::rows,             1, 4, meeting_place::mailboxes},
    {dense_family::rows,             1, 8, meeting_place::none     },
    {dense_family::rows,             4, 1, meeting_place::none     },
    {dense_family::ragged_rows,      1, 4, meeting_place::none     },
    {dense_family::ragged_rows,      1, 4, meeting_place::cluster  },
    {dense_family::ragged_rows,      1, 4, meeting_place::mailboxes},
    {dense_family::ragged_rows,      2, 4, meeting_place::none     },
    {dense_family::ragged_rows,      2, 4, meeting_place::cluster  },
    {dense_family::ragged_rows,      4, 2, meeting_place::none     },
    {dense_family::narrow_rows,      4, 4, meeting_place::none     },
    {dense_family::columns,          1, 4, meeting_place::none     },
    {dense_family::columns,          1, 4, meeting_place::cluster  },
    {dense_family::columns,          1, 4, meeting_place::mailboxes},
    {dense_family::columns,          1, 8, meeting_place::none     },
    {dense_family::columns,          1, 8, meeting_place::cluster  },
    {dense_family::columns,          1, 8, meeting_place::mailboxes},
    {dense_family::ragged_columns,   1, 4, meeting_place::none     },
    {dense_family::ragged_columns,   1, 4, meeting_place::mailboxes},
    {dense_family::ragged_columns,   1, 8, meeting_place::none     },
    {dense_family::ragged_columns,   1, 8, meeting_place::cluster  },
    {dense_family::ragged_columns,   1, 8, meeting_place::mailboxes},
    {dense_family::narrow_columns,   4, 8, meeting_place::none     },
};

inline constexpr dense_rule sm_90_rules[] = {
    // packs   lines     KiB   kernel                                                             threads lanes blocks
    {   8192,      12,    any, {{dense_family::rows,             1, 4, meeting_place::cluster  }, 256, 256,  1}},
    {    any,      12,     64, {{dense_family::rows,             1, 4, meeting_place::mailboxes}, 256, 128,  1}},
    {    any,      12,    any, {{dense_family::rows,             1, 4, meeting_place::mailboxes}, 256, 128,  2}},
    {     32,     any,    any, {{dense_family::rows,             4, 1, meeting_place::none     }, 128,  64,  0}},
    {   1024,     768,    any, {{dense_family::rows,             1, 4, meeting_place::none     }, 256, 256,  0}},
    {   2048,     768,    any, {{dense_family::rows,             1, 8, meeting_place::none     }, 256, 256,  0}},
    {  98304,     768,    any, {{dense_family::rows,             1, 4, meeting_place::cluster  }, 256, 256, 32}},
    {    128,     any,    any, {{dense_family::rows,             1, 4, meeting_place::none     }, 256,  32,  0}},
    {   1024,     any,    any, {{dense_family::rows,             1, 8, meeting_place::none     }, 128, 128,  0}},
    {  98304,     any,    any, {{dense_family::rows,             1, 8, meeting_place::none     }, 256, 256,  0}},
    {    any,     any,    any, {{dense_family::rows,             1, 4, meeting_place::cluster  }, 512, 512,  1}},

    {     16,    4096,     32, {{dense_family::narrow_rows,      4, 4, meeting_place::none     }, 128,  32,  0}},
    {     64,    4096,     32, {{dense_family::ragged_rows,      4, 2, meeting_place::none     }, 128,  32,  0}},
    {  16384,    4096,     32, {{dense_family::ragged_rows,      1, 4, meeting_place::cluster  }, 256, 256,  2}},
    {    any,    4096,     32, {{dense_family::ragged_rows,      1, 4, meeting_place::mailboxes}, 512, 512,  1}},
    {    any,     any,     32, {{dense_family::narrow_rows,      4, 4, meeting_place::none     }, 128,  32,  0}},
    {    any,      16,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::mailboxes}, 256, 128,  2}},
    {  98304,     384,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::cluster  }, 256, 256,  3}},
    {    any,     384,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::mailboxes}, 256,  64,  2}},
    {    any,     768,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128, 128,  0}},
    {    any,    1536,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128,  64,  0}},
    {    any,    3072,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128,  32,  0}},
    {      2,     any,    any, {{dense_family::narrow_rows,      4, 4, meeting_place::none     }, 128,   1,  0}},
    {      3,     any,    any, {{dense_family::narrow_rows,      4, 4, meeting_place::none     }, 128,   4,  0}},
    {    768,    4096,    any, {{dense_family::ragged_rows,      2, 4, meeting_place::none     }, 128,  32,  0}},
    {    768,     any,    any, {{dense_family::ragged_rows,      4, 2, meeting_place::none     }, 128,  32,  0}},
    {    any,     any,   1536, {{dense_family::ragged_rows,      2, 4, meeting_place::cluster  }, 128,  32, 32}},
    {    any,     any,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128, 128,  0}},

    {   8192,      32,    any, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 256,  32,  1}},
    {    any,       8,    any, {{dense_family::narrow_columns,   4, 8, meeting_place::none     }, 128,   1,  0}},
    {    any,      32,    any, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 128,  32,  1}},
    {    384,     256,    any, {{dense_family::columns,          1, 4, meeting_place::cluster  }, 256,   4,  1}},
    {    384,     512,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 256,   4,  1}},
    {    384,    1024,     48, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 128,   8,  3}},
    {    384,    2048,     48, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 256,   8,  2}},
    {    384,    2048,    any, {{dense_family::columns,          1, 4, meeting_place::cluster  }, 256,   8,  2}},
    {    any,     384,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 256,  32,  2}},
    {    any,    2048,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 128,  16,  4}},
    {     48,   12288,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 256,   2,  2}},
    {    128,   12288,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 256,   4,  2}},
    {    128,     any,     12, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 256,   2,  1}},
    {    128,     any,     48, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 256,   4,  1}},
    {    128,     any,    192, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 512,   8,  1}},
    {    128,     any,    any, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 512,  16,  1}},
    {    384,     any,    any, {{dense_family::columns,          1, 4, meeting_place::cluster  }, 256,   8,  3}},
    {   3072,     any,    any, {{dense_family::columns,          1, 4, meeting_place::cluster  }, 256,  16,  3}},
    {    any,     any,    any, {{dense_family::columns,          1, 8, meeting_place::cluster  }, 128,  16,  4}},

    {    192,     256,     24, {{dense_family::ragged_columns,   1, 8, meeting_place::none     }, 128,   4,  0}},
    {    192,    1024,     24, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 128,   8,  2}},
    {    192,    2048,     24, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,   8,  2}},
    {    192,    8192,     24, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,   4,  1}},
    {    192,     any,     24, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,   4,  1}},
    {     96,   16384,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,   4,  2}},
    {     96,  262144,    any, {{dense_family::ragged_columns,   1, 4, meeting_place::mailboxes}, 512,   8,  1}},
    {     96,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 512,  64,  1}},
    {    192,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,   8,  2}},
    {  12288,      24,    any, {{dense_family::ragged_columns,   1, 4, meeting_place::mailboxes}, 128,  32,  1}},
    {    any,      24,    any, {{dense_family::narrow_columns,   4, 8, meeting_place::none     }, 128,   1,  0}},
    {    384,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,  16,  2}},
    {    any,      32,    768, {{dense_family::ragged_columns,   1, 4, meeting_place::mailboxes}, 128,  16,  2}},
    {    any,     any,    768, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 128,  16,  3}},
    {  12288,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::cluster  }, 256,  32,  2}},
    {    any,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::none     }, 128,  64,  0}},
};

/// These need no clusters, and follow one GPU less closely.
inline constexpr dense_rule portable_rules[] = {
    // packs   lines     KiB   kernel                                                             threads lanes blocks
    {     32,     any,    any, {{dense_family::rows,             4, 1, meeting_place::none     }, 128,  64,  0}},
    {    128,     any,    any, {{dense_family::rows,             1, 4, meeting_place::none     }, 128,  32,  0}},
    {   2048,     any,    any, {{dense_family::rows,             1, 8, meeting_place::none     }, 256, 256,  0}},
    {    any,     any,    any, {{dense_family::rows,             1, 4, meeting_place::mailboxes}, 256, 256,  2}},

    {      6,     any,    any, {{dense_family::narrow_rows,      4, 4, meeting_place::none     }, 128,  16,  0}},
    {     48,     any,    any, {{dense_family::ragged_rows,      4, 2, meeting_place::none     }, 128,  32,  0}},
    {   2048,     512,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 256, 256,  0}},
    {   2048,    1536,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128,  64,  0}},
    {    any,    1536,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::mailboxes}, 256, 256,  2}},
    {    any,    4096,    any, {{dense_family::ragged_rows,      2, 4, meeting_place::none     }, 128,  32,  0}},
    {    768,     any,    any, {{dense_family::ragged_rows,      4, 2, meeting_place::none     }, 128,  32,  0}},
    {    any,     any,    any, {{dense_family::ragged_rows,      1, 4, meeting_place::none     }, 128, 128,  0}},

    {   8192,      64,    any, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 256,  32,  1}},
    {    any,       8,    any, {{dense_family::narrow_columns,   4, 8, meeting_place::none     }, 128,   1,  0}},
    {    any,      64,    any, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 128,  32,  1}},
    {    256,    1024,    any, {{dense_family::columns,          1, 8, meeting_place::none     }, 256,   2,  0}},
    {    256,     any,    192, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 512,   8,  1}},
    {    256,     any,    any, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 512,  16,  1}},
    {    384,    4096,    any, {{dense_family::columns,          1, 4, meeting_place::none     }, 256,   2,  0}},
    {    384,     any,    any, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 512,  16,  1}},
    {   1024,     any,    192, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 256,   4,  1}},
    {    any,     any,    192, {{dense_family::columns,          1, 4, meeting_place::mailboxes}, 256,   8,  2}},
    {    any,     any,    any, {{dense_family::columns,          1, 8, meeting_place::mailboxes}, 256,  16,  2}},

    {  12288,      96,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 128,  16,  2}},
    {    any,      96,    any, {{dense_family::narrow_columns,   4, 8, meeting_place::none     }, 128,   1,  0}},
    {    768,     768,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::none     }, 256,   4,  0}},
    {   2048,     768,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,   8,  1}},
    {    128,  393216,    128, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,   8,  1}},
    {    128,     any,    128, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 512,   4,  1}},
    {    384,     any,    128, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,  16,  1}},
    {   2048,     any,    128, {{dense_family::ragged_columns,   1, 8, meeting_place::none     }, 256,   4,  0}},
    {     64,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 512,  16,  1}},
    {   2048,    3072,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,   8,  1}},
    {   2048,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,  16,  2}},
    {    any,     any,    any, {{dense_family::ragged_columns,   1, 8, meeting_place::mailboxes}, 256,  32,  2}},
};
// clang-format on

constexpr const dense_rule& find_rule(const dense_problem& problem, const gpu_facts& gpu) {
  const std::int64_t kib_per_sm = divide_up(problem.bytes(), 1024 * gpu.sms);
  const dense_rule* rule = gpu.sm == 90 && gpu.has_clusters() ? sm_90_rules : portable_rules;
  while (!rule->recipe.kernel.suits(problem) || problem.line_packs() > rule->line_packs ||
         problem.shape.lines > rule->lines || kib_per_sm > rule->kib_per_sm)
    ++rule;
  return *rule;
}

constexpr dense_tile choose_tile(const dense_problem& problem, const gpu_facts& gpu) {
  return tile_by(find_rule(problem, gpu).recipe, problem, gpu.sms);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
