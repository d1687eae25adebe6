// pf::block_stencil: the product with a matrix that is a few b x b blocks repeated over a 2-D field.
#pragma once

#include <cstdint>
#include <preflight/matvec/call.hpp>
#include <preflight/matvec/stencil/launch.cuh>
#include <preflight/matvec/tiled_plan.hpp>
#include <preflight/preflight.cuh>
#include <type_traits>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// y[r][c] = sum over k of blocks[k] * x[r + offsets[k].row][c + offsets[k].col], with zeros outside the
/// field, on the device that is current at construction. Any streams, threads and graphs may share it.
///
///     const pf::block_stencil<double> stencil(250, 250, 16, {{0, 0}, {0, 1}, {-2, 0}});
///     stencil(blocks, x, y, stream);
template <class T>
class block_stencil {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "preflight: block_stencil takes float or double.");

  using weights = detail::linalg::operand<1, const T>;
  using input = detail::linalg::operand<2, const T>;
  using output = detail::linalg::operand<3, T>;
  using none = detail::no_option;

 public:
  /// For a field of cells with `b` values each, and one b x b block for each offset. Throws pf::error for a
  /// negative size, a b outside 1 to 64, over 49 offsets or one beyond 4 cells, over 2^48 elements, or no
  /// usable GPU. It enqueues nothing, and waits only for CUDA to load its kernels.
  block_stencil(std::int64_t field_rows, std::int64_t field_cols, std::int64_t b,
                const std::vector<stencil_offset>& offsets, call_site at = {})
      : problem_(checked_problem({name, at}, field_rows, field_cols, b, offsets)),
        gpu_(detail::linalg::current_gpu({name, at}, detail::linalg::stencil_kernels_of<T>::any_kernel())) {
    if (field_size() > 0) plan_ = {problem_, choose_tile(problem_, gpu_), gpu_, at};
  }

  /// Enqueues the product, and does not wait for it. `blocks` holds one row-major b x b matrix for each
  /// offset; x and y are [field_rows][field_cols][b]. Each array is a pointer or a pf::buffer. The options
  /// are a stream, overlap_previous if the previous kernel does not write the blocks, and a call_site, in any
  /// order. Throws pf::error, and launches nothing, for the same causes as a call of pf::matvec.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            detail::missing_stream Missing = PREFLIGHT_FILE_MISSING_STREAM, class O1 = none, class O2 = none,
            class O3 = none, std::enable_if_t<std::is_class_v<O1>, int> = 0>
  void operator()(const weights& blocks, const input& x, const output& y, const O1& o1 = {},
                  const O2& o2 = {}, const O3& o3 = {}, call_site at = {}) const {
    launch(detail::linalg::read_options<PerThreadStream, Missing>({name, at}, o1, o2, o3), blocks, x, y);
  }

  /// The same with a cudaStream_t first, which may be 0.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM, class O2 = none, class O3 = none>
  void operator()(const weights& blocks, const input& x, const output& y, cudaStream_t stream,
                  const O2& o2 = {}, const O3& o3 = {}, call_site at = {}) const {
    launch(detail::linalg::read_options<PerThreadStream, detail::missing_stream::is_default>({name, at},
                                                                                             stream, o2, o3),
           blocks, x, y);
  }

 private:
  friend struct detail::linalg::tunable<block_stencil>;

  static constexpr const char* name = "block_stencil";

  void require_pointers(const detail::linalg::call_checker& checker, const T* blocks, const T* x,
                        const T* y) const {
    checker.require_pointer("x", x);
    checker.require_pointer("y", y);
    checker.require_no_overlap(y, field_size(), "x", x, field_size());
    if (problem_.count == 0) return;
    checker.require_pointer("blocks", blocks);
    checker.require_no_overlap(y, field_size(), "blocks", blocks, problem_.count * problem_.b * problem_.b);
  }

  void launch(const detail::linalg::product_call& call, const weights& blocks, const input& x,
              const output& y) const {
    if (field_size() == 0) return;
    require_pointers(call.checker, blocks.data, x.data, y.data);
    call.require_runs_on(gpu_);
    plan_.launch(call, blocks.for_launch, x.for_launch, y.for_launch);
  }

  static detail::linalg::stencil_problem checked_problem(const detail::linalg::call_checker& checker,
                                                         long long rows, long long cols, long long b,
                                                         const std::vector<stencil_offset>& offsets) {
    using namespace detail::linalg;
    checker.require_size("field_rows", rows);
    checker.require_size("field_cols", cols);
    if (b < 1 || b > max_stencil_b)
      checker.refuse(errc::argument, "the block size b is %lld, but must be from 1 to %d.", b, max_stencil_b);
    if (cols > 0 && rows > max_elements / b / cols) {
      checker.refuse(errc::argument,
                     "a field of %lld x %lld cells with b = %lld is over the limit of 2^48 elements.", rows,
                     cols, b);
    }
    if (offsets.size() > max_stencil_offsets) {
      checker.refuse(errc::argument, "there are %zu offsets, but at most %d are allowed.", offsets.size(),
                     max_stencil_offsets);
    }
    stencil_problem problem{rows, cols, static_cast<int>(b), sizeof(T), 0, {}};
    const auto in_reach = [](int cells) { return cells >= -max_stencil_reach && cells <= max_stencil_reach; };
    for (const stencil_offset& offset : offsets) {
      if (!in_reach(offset.row) || !in_reach(offset.col)) {
        checker.refuse(errc::argument,
                       "offsets[%d] is {%d, %d}, but an offset may reach at most %d cells along each axis.",
                       problem.count, offset.row, offset.col, max_stencil_reach);
      }
      problem.offsets[problem.count++] = offset;
    }
    return problem;
  }

  std::int64_t field_size() const { return problem_.rows * problem_.cols * problem_.b; }

  detail::linalg::stencil_problem problem_;
  detail::linalg::gpu_facts gpu_;
  detail::linalg::tiled_plan<detail::linalg::stencil_kernels_of<T>> plan_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
