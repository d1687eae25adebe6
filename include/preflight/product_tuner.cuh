// pf::product_tuner: finds the fastest tile of a pf::matvec or a pf::block_stencil on this GPU, and stores
// it. In CMake, link preflight::tune.
#pragma once

#include <preflight/matvec.cuh>
#include <preflight/matvec/tunable.cuh>
#include <preflight/tune.hpp>

#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// A pf::tuner whose candidates are a product's tiles, with the built-in choice as its default. The product
/// must outlive it. `tune` and `load` install the winner, so no other thread may use the product meanwhile.
///
///     pf::product_tuner tuner(product);
///     tuner.tune(a, x, y);
///     tuner.save("products.json");
template <class Product>
class product_tuner {
  using access = detail::linalg::tunable<Product>;
  using element = typename access::element;

 public:
  /// Lists the product's tiles, without changing it or waiting. Throws pf::error if the product is empty.
  explicit product_tuner(Product& product, call_site at = {}) : product_(product) {
    for (const auto& problem : access::problems_of(product, {name, at})) {
      const std::string key = access::name_of(problem);
      const auto [added, is_new] = tuners_.try_emplace(key, key, problem);
      if (is_new) add_tiles(added->second, at);
    }
  }

  /// Checks and times the tiles on copies of a call's arrays: the matrix or the blocks, x and y. Throws
  /// pf::error for arrays that the product would refuse. Otherwise it throws and waits as tuner::tune does.
  tuning tune(const timing_method& method, buffer<const element> matrix, buffer<const element> x,
              buffer<element> y, call_site at = {}) {
    const detail::linalg::call_checker checker{name, at};
    problem_tuner& chosen =
        tuners_.at(access::name_of(access::problem_of(product_, checker, matrix.data(), x.data(), y.data())));
    const tuning result = access::tune(chosen.tuner, method, matrix, x, y);
    install(chosen, result, checker);
    return result;
  }

  /// The same with pf::cold.
  tuning tune(buffer<const element> matrix, buffer<const element> x, buffer<element> y, call_site at = {}) {
    return tune(cold, matrix, x, y, at);
  }

  /// Merges the results into a tuning file. Throws and waits as tuner::save does.
  void save(const std::string& path) const {
    for (const auto& each : tuners_) each.second.tuner.save(path);
  }

  /// Returns this product's results, and installs any that are not stale. Throws and waits as tuner::load.
  std::vector<tuning> load(const std::string& path, call_site at = {}) {
    std::vector<tuning> all;
    for (auto& each : tuners_) {
      for (const tuning& result : each.second.tuner.load(path)) {
        if (!result.is_stale()) install(each.second, result, {name, at});
        all.push_back(result);
      }
    }
    return all;
  }

 private:
  using kernels = typename access::kernels;

  static constexpr const char* name = "product_tuner";

  // A dense product has one of these for aligned pointers and one for others, unless it is ragged anyway.
  struct problem_tuner {
    problem_tuner(const std::string& key, const typename kernels::problem_type& tuned_problem)
        : problem(tuned_problem), tuner(key) {}

    typename kernels::problem_type problem;
    preflight::tuner<typename access::signature> tuner;
    std::map<std::string, typename kernels::tile_type> tiles;
  };

  void add_tiles(problem_tuner& to, call_site at) const {
    for (const auto& tile : candidates_for(to.problem, access::gpu_of(product_))) {
      const std::string tile_name = name_of(tile);
      if (!to.tiles.try_emplace(tile_name, tile).second) continue;
      kernels::with_launch(to.problem, tile, [&](const auto& descriptor, const auto& sizes) {
        const auto same_for_all = [sizes](auto... /*arguments*/) { return sizes; };
        to.tuner.add(tile_name, descriptor, same_for_all, std::tuple(lay_out(to.problem, tile)), at);
      });
    }
  }

  void install(const problem_tuner& from, const tuning& result, const detail::linalg::call_checker& checker) {
    access::install(product_, checker, from.problem, from.tiles.at(result.best()));
  }

  Product& product_;
  std::map<std::string, problem_tuner> tuners_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
