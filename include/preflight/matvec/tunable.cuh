// Adapts each product to pf::product_tuner. Tuning files store the names, so their form must not change.
#pragma once

#include <preflight/matvec/dense/candidates.hpp>
#include <preflight/matvec/dense/matvec.cuh>
#include <preflight/matvec/stencil/block_stencil.cuh>
#include <preflight/matvec/stencil/candidates.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T>
inline constexpr const char* element_name = std::is_same_v<T, double>   ? "double"
                                            : std::is_same_v<T, float>  ? "float"
                                            : std::is_same_v<T, __half> ? "half"
                                                                        : "bf16";

[[noreturn]] inline void refuse_empty(const call_checker& checker) {
  checker.fail(errc::argument, "the product is empty, so it has no tiles to tune.");
}

template <class T>
struct tunable<matvec<T>> {
  using element = T;
  using kernels = dense_kernels_of<T>;
  using signature = void(sum_type<T>, const T*, const T*, sum_type<T>, T*);

  static const gpu_facts& gpu_of(const matvec<T>& product) { return product.gpu_; }

  static std::vector<dense_problem> problems_of(const matvec<T>& product, const call_checker& checker) {
    if (product.problem_.shape.extent() == 0) refuse_empty(checker);
    return {product.problem_for(true), product.problem_for(false)};
  }

  // The problem of a call with these pointers, which are checked as in a call.
  static dense_problem problem_of(const matvec<T>& product, const call_checker& checker, const T* a,
                                  const T* x, const T* y) {
    product.require_pointers(checker, a, x, y);
    require_device(checker, product.gpu_);
    return product.problem_for(product.are_aligned(a, x));
  }

  static std::string name_of(const dense_problem& problem) {
    return std::string("matvec<") + element_name<T> + "> " + std::to_string(problem.outputs()) + " x " +
           std::to_string(problem.inputs()) + (problem.lines_are_rows ? " by rows of " : " by columns of ") +
           std::to_string(problem.shape.pitch) + (problem.ragged() ? ", ragged" : "");
  }

  template <class Tuner, class Method>
  static auto tune(Tuner& tuner, const Method& method, buffer<const T> a, buffer<const T> x, buffer<T> y) {
    return tuner.tune(method, sum_type<T>{1}, a, x, sum_type<T>{0}, y);
  }

  static void install(matvec<T>& product, const call_checker& checker, const dense_problem& tuned,
                      const dense_tile& tile) {
    for (const bool aligned : {false, true}) {
      const dense_problem problem = product.problem_for(aligned);
      if (problem.ragged() == tuned.ragged())
        product.plan_for(checker, aligned) = {problem, tile, product.gpu_, checker.site};
    }
  }
};

template <class T>
struct tunable<block_stencil<T>> {
  using element = T;
  using kernels = stencil_kernels_of<T>;
  using signature = void(const T*, const T*, T*);

  static const gpu_facts& gpu_of(const block_stencil<T>& product) { return product.gpu_; }

  static std::vector<stencil_problem> problems_of(const block_stencil<T>& product,
                                                  const call_checker& checker) {
    if (product.field_size() == 0) refuse_empty(checker);
    return {product.problem_};
  }

  static stencil_problem problem_of(const block_stencil<T>& product, const call_checker& checker,
                                    const T* blocks, const T* x, const T* y) {
    product.require_pointers(checker, blocks, x, y);
    require_device(checker, product.gpu_);
    return product.problem_;
  }

  static std::string name_of(const stencil_problem& problem) {
    std::string name = std::string("block_stencil<") + element_name<T> + "> " + std::to_string(problem.rows) +
                       " x " + std::to_string(problem.cols) + " x " + std::to_string(problem.b) + " at";
    for (int k = 0; k < problem.count; ++k)
      name += " " + std::to_string(problem.offsets[k].row) + "," + std::to_string(problem.offsets[k].col);
    return name;
  }

  template <class Tuner, class Method>
  static auto tune(Tuner& tuner, const Method& method, buffer<const T> blocks, buffer<const T> x,
                   buffer<T> y) {
    return tuner.tune(method, blocks, x, y);
  }

  static void install(block_stencil<T>& product, const call_checker& checker, const stencil_problem& problem,
                      const stencil_tile& tile) {
    product.plan_ = {problem, tile, product.gpu_, checker.site};
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
