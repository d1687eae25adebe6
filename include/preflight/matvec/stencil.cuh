// pf::block_stencil: the product with a matrix that is a few b x b blocks repeated over a 2-D field.
#pragma once

#include <cstdint>
#include <preflight/matvec/device.hpp>
#include <preflight/matvec/refusal.hpp>
#include <preflight/matvec/stencil_launch.cuh>
#include <preflight/preflight.cuh>
#include <type_traits>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// y[r][c] = sum over k of blocks[k] * x[r + offsets[k].row][c + offsets[k].col], with zeros outside the
/// field. It is made for the device that is then current. Everything here throws pf::error.
template <class T>
class block_stencil {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "preflight: block_stencil takes float or double.");

 public:
  /// For a field of cells with `b` values each, and one b x b block for each offset.
  block_stencil(std::int64_t field_rows, std::int64_t field_cols, std::int64_t b,
                const std::vector<stencil_offset>& offsets)
      : problem_(checked_problem(field_rows, field_cols, b, offsets)),
        device_(detail::linalg::current_device(who)) {
    if (field_size() > 0)
      launch_ = detail::linalg::stencil_search<T>(problem_, detail::linalg::count_sms(who)).best();
  }

  /// Queues the product. `blocks` holds one row-major b x b matrix for each offset; x and y are
  /// [field_rows][field_cols][b].
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
  void operator()(const T* blocks, const T* x, T* y, cudaStream_t stream) const {
    launch(blocks, x, y, detail::linalg::spell_out(stream, PerThreadStream));
  }

  /// The same on the default stream.
  template <bool PerThreadStream = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM,
            bool RequireStream = PREFLIGHT_FILE_REQUIRES_STREAM>
  void operator()(const T* blocks, const T* x, T* y) const {
    launch(blocks, x, y, detail::linalg::default_stream<PerThreadStream, RequireStream>());
  }

 private:
  static constexpr const char* who = "block_stencil";

  void launch(const T* blocks, const T* x, T* y, cudaStream_t stream) const {
    using namespace detail::linalg;
    if (field_size() == 0) return;
    require_pointer(who, "x", x);
    require_pointer(who, "y", y);
    require_apart(who, y, field_size(), "x", x, field_size());
    if (problem_.count > 0) {
      require_pointer(who, "blocks", blocks);
      require_apart(who, y, field_size(), "blocks", blocks, problem_.count * problem_.b * problem_.b);
    }
    require_device(who, device_);
    launch_.run(blocks, x, y, stream);
  }

  static detail::linalg::stencil_problem checked_problem(long long rows, long long cols, long long b,
                                                         const std::vector<stencil_offset>& offsets) {
    using namespace detail::linalg;
    require_size(who, "field_rows", rows);
    require_size(who, "field_cols", cols);
    if (b < 1 || b > max_stencil_b) {
      refuse(errc::argument, "%s: the block size b is %lld, but must be from 1 to %d.", who, b,
             max_stencil_b);
    }
    if (cols > 0 && rows > max_elements / b / cols) {
      refuse(errc::argument,
             "%s: a field of %lld x %lld cells with b = %lld is over the limit of 2^48 elements.", who, rows,
             cols, b);
    }
    if (offsets.size() > max_stencil_offsets) {
      refuse(errc::argument, "%s: there are %zu offsets, but at most %d are allowed.", who, offsets.size(),
             max_stencil_offsets);
    }
    stencil_problem problem{rows, cols, static_cast<int>(b), sizeof(T), 0, {}};
    const auto in_reach = [](int cells) { return cells >= -max_stencil_reach && cells <= max_stencil_reach; };
    for (const stencil_offset& offset : offsets) {
      if (!in_reach(offset.row) || !in_reach(offset.col)) {
        refuse(errc::argument,
               "%s: offsets[%d] is {%d, %d}, but an offset may reach at most %d cells along each axis.", who,
               problem.count, offset.row, offset.col, max_stencil_reach);
      }
      problem.offsets[problem.count++] = offset;
    }
    return problem;
  }

  std::int64_t field_size() const { return problem_.rows * problem_.cols * problem_.b; }

  detail::linalg::stencil_problem problem_;
  int device_;
  detail::linalg::stencil_launch<T> launch_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
