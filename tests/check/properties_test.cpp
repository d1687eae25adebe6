// Property tests: seeded random requests, compared with an independent statement of the rules.
#include <check/profile.hpp>

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

namespace {

class generator {
 public:
  long long between(long long low, long long high) {
    return std::uniform_int_distribution<long long>(low, high)(random_);
  }
  int small(int low, int high) { return static_cast<int>(between(low, high)); }
  // Returns a number of random magnitude, up to 2^bits.
  long long spread(int bits) { return between(0, 1LL << between(0, bits)); }

  profile any_profile() {
    profile made{traits<pf::extern_shared<float>>};
    made.device =
        detail::architecture_facts(detail::architectures[small(0, std::size(detail::architectures) - 1)].sm);
    made.kernel.registers = small(8, 255);
    made.kernel.max_threads =
        std::min(detail::threads_by_registers(made.kernel.registers, made.device), small(1, 3000));
    made.kernel.static_shared = static_cast<int>(spread(15));
    detail::block_bounds& bounds = made.described.bounds;
    bounds.max_threads = small(64, 2000);
    bounds.min_threads = 1 + spread(5);
    bounds.multiple_of = 1LL << small(0, 5);
    bounds.power_of_two = small(0, 3) == 0;
    return made;
  }

 private:
  std::mt19937_64 random_{7};
};

bool runs(const profile& p, long long threads, long long floats) {
  const detail::block_bounds& b = p.described.bounds;
  return threads >= b.min_threads &&
         threads <= std::min<long long>({b.max_threads, p.kernel.max_threads, 1024}) &&
         threads % b.multiple_of == 0 && (!b.power_of_two || __builtin_popcountll(threads) == 1) &&
         floats * 4 + p.kernel.static_shared <= p.device.shared_per_block;
}

// Returns the number that follows `phrase` in a refusal's message, or 0 if the phrase is absent.
long long advised(const pf::status& status, const std::string& phrase) {
  const std::string message = status.message();
  const std::size_t at = message.find(phrase);
  return at == std::string::npos ? 0 : std::stoll(message.substr(at + phrase.size()));
}

TEST_CASE("a request passes unchanged iff it can run, and a refusal suggests the largest valid value") {
  generator random;
  int passed = 0;
  int followed = 0;
  for (int round = 0; round < 20000; ++round) {
    const profile p = random.any_profile();
    const long long threads = random.small(0, 1) == 0 ? random.spread(11) : 1LL << random.small(0, 11);
    const long long floats = random.spread(18);
    const resolved_launch v = p(pf::grid(1), pf::block(threads), pf::shared<float>(floats));
    INFO("round ", round, ": ", std::string(v.status.message()));
    REQUIRE(v.status.ok() == runs(p, threads, floats));
    if (v.status.ok()) {
      ++passed;
      REQUIRE((v.shape.block.x == threads && v.shape.shared_bytes == floats * 4));
      REQUIRE(detail::compute_occupancy(p.kernel, p.device, v.shape.threads(), static_cast<int>(floats * 4))
                  .blocks_per_sm > 0);
    } else if (const long long fit = advised(v.status, "At most ")) {
      ++followed;
      REQUIRE((runs(p, threads, fit) && !runs(p, threads, fit + 1)));
    } else if (const long long largest = advised(v.status, "up to that size, has ")) {
      ++followed;
      REQUIRE(runs(p, largest, 0));
      for (long long larger = largest + 1; larger <= threads; ++larger) REQUIRE(!runs(p, larger, 0));
    }
  }
  CHECK(passed > 2000);
  CHECK(followed > 2000);
}

TEST_CASE("cover gives the fewest whole clusters that hold the threads") {
  generator random;
  const profile p;
  for (int round = 0; round < 20000; ++round) {
    const long long threads = 1 + random.spread(45);
    const long long block = random.between(1, 1024);
    const long long cluster = random.between(1, 8);
    const resolved_launch v = p(pf::cover(threads), pf::block(block), pf::cluster(cluster));
    REQUIRE(v.status.ok() == (threads <= 2147483647 / cluster * cluster * block));
    const long long blocks = v.shape.grid.x;
    if (v.status.ok())
      REQUIRE((blocks % cluster == 0 && blocks * block >= threads && (blocks - cluster) * block < threads));
  }
}

TEST_CASE("spans are aligned, disjoint and in bounds for any padding of static shared memory") {
  generator random;
  for (int round = 0; round < 20000; ++round) {
    detail::description d;
    d.sizing = detail::shared_sizing::by_caller;
    detail::wide counts[5] = {};
    for (detail::wide& count : counts) {
      d.add_array<char>(1LL << random.small(0, 10));
      count = random.spread(12);
    }
    const long long base = 16 * random.spread(8);
    const long long reported = detail::round_up(base, 16LL << random.small(0, 6));
    detail::span_slot slots[5];
    const detail::wide bytes = detail::extern_shared_bytes(d, counts, 1, reported, slots);

    std::vector<std::pair<long long, long long>> ranges;
    for (int i = 0; i < 5; ++i) {
      const long long start =
          detail::round_up(base, d.arrays[i].alignment) + slots[i].offset * d.arrays[i].alignment;
      ranges.emplace_back(start, start + slots[i].size);
    }
    std::sort(ranges.begin(), ranges.end());
    for (int i = 1; i < 5; ++i) REQUIRE(ranges[i - 1].second <= ranges[i].first);
    REQUIRE(ranges.back().second <= reported + bytes);
  }
}

TEST_CASE("no allowed block of whole warps keeps more threads resident than auto_block's") {
  generator random;
  for (int round = 0; round < 2000; ++round) {
    const profile p = random.any_profile();
    const long long floats = random.spread(16);
    const resolved_launch v = p(pf::grid(1), pf::auto_block(), pf::shared<float>(floats));
    const auto resident = [&](int threads) {
      return threads * detail::compute_occupancy(p.kernel, p.device, threads, static_cast<int>(floats * 4))
                           .blocks_per_sm;
    };
    for (int threads = 1; threads <= 1024; threads += threads < 32 ? 1 : 32) {
      if (!runs(p, threads, floats)) continue;
      expect_ok(v.status);
      if (threads >= 32) REQUIRE(resident(threads) <= resident(v.shape.threads()));
    }
  }
}

}  // namespace
