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

/// A pf::tuner whose candidates are a product's tiles, with the built-in choice as its default. `tune` and
/// `load` give the product the winner, so no other thread may use the product meanwhile, and it must outlive
/// this. Everything here throws pf::error.
template <class Product>
class product_tuner {
  using access = detail::linalg::tunable<Product>;
  using element = typename access::element;

 public:
  /// Lists the product's tiles, and changes nothing yet.
  explicit product_tuner(Product& product, call_site at = {}) : product_(product) {
    for (const auto& problem : access::problems_of(product, {name, at})) {
      const std::string key = access::name_of(problem);
      const auto [added, is_new] = contests_.try_emplace(key, key, problem);
      if (is_new) add_tiles(added->second, at);
    }
  }

  /// Checks and times the tiles on copies of a call's arrays: the matrix or the blocks, x and y.
  tuning tune(const timing_method& method, buffer<const element> matrix, buffer<const element> x,
              buffer<element> y, call_site at = {}) {
    const detail::linalg::caller who{name, at};
    contest& chosen =
        contests_.at(access::name_of(access::problem_of(product_, who, matrix.data(), x.data(), y.data())));
    const tuning result = access::tune(chosen.judge, method, matrix, x, y);
    adopt(chosen, result, who);
    return result;
  }

  /// The same with pf::cold.
  tuning tune(buffer<const element> matrix, buffer<const element> x, buffer<element> y, call_site at = {}) {
    return tune(cold, matrix, x, y, at);
  }

  /// Adds the results to a tuning file, and keeps the others that it holds.
  void save(const std::string& path) const {
    for (const auto& each : contests_) each.second.judge.save(path);
  }

  /// Returns the file's results for this product. It takes those that are not stale.
  std::vector<tuning> load(const std::string& path, call_site at = {}) {
    std::vector<tuning> all;
    for (auto& each : contests_) {
      for (const tuning& result : each.second.judge.load(path)) {
        if (!result.is_stale()) adopt(each.second, result, {name, at});
        all.push_back(result);
      }
    }
    return all;
  }

 private:
  using kernels = typename access::kernels;

  static constexpr const char* name = "product_tuner";

  // A dense product has one for aligned pointers and one for others, unless its lines are ragged anyway.
  struct contest {
    contest(const std::string& key, const typename kernels::problem_type& its_problem)
        : problem(its_problem), judge(key) {}

    typename kernels::problem_type problem;
    tuner<typename access::signature> judge;
    std::map<std::string, typename kernels::tile_type> tiles;
  };

  void add_tiles(contest& to, call_site at) const {
    for (const auto& tile : candidates_for(to.problem, access::gpu_of(product_))) {
      const std::string tile_name = name_of(tile);
      if (!to.tiles.try_emplace(tile_name, tile).second) continue;
      kernels::with_launch(to.problem, tile, [&](const auto& descriptor, const auto& sizes) {
        const auto same_for_all = [sizes](auto... /*arguments*/) { return sizes; };
        to.judge.add(tile_name, descriptor, same_for_all, std::tuple(lay_out(to.problem, tile)), at);
      });
    }
  }

  void adopt(const contest& from, const tuning& result, const detail::linalg::caller& who) {
    access::adopt(product_, who, from.problem, from.tiles.at(result.best()));
  }

  Product& product_;
  std::map<std::string, contest> contests_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
