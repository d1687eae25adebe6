// Hands PTX to the dry run as a user would: in a pf::library, here on the fake driver.
#pragma once

#include <preflight/library.hpp>
#include <runtime/fake_cuda.hpp>

#include <cstdlib>
#include <numeric>

#include "dry_run/fits.hpp"

// Each text has one kernel, named "subject".
inline fake::kernel subject{nullptr, "subject"};

template <class Signature, class... Traits>
auto load_subject(const std::string& text, std::vector<std::size_t> parameter_bytes) {
  cudaSetDevice(fake::large);
  subject.parameter_bytes = std::move(parameter_bytes);
  return pf::library::from_image(text.data(), text.size())
      .get<Signature, pf::extern_shared<char>, Traits...>("subject");
}

// A kernel of (char* %p, long long %n), with the thread's index in %t, and the registers %r0 to %r7 and %q.
template <class... Traits>
auto kernel_with(const std::string& body, const std::string& ahead = "") {
  return load_subject<void(char*, long long), pf::allow_races, Traits...>(
      ".version 8.0\n.target sm_90\n.address_size 64\n" + ahead +
          ".visible .entry subject(.param .u64 p, .param .u64 n) {\n.reg .b64 %p, %n, %t, %r<8>;\n.reg .b32 "
          "%x;\n.reg .pred %q;\n"
          "ld.param.u64 %p, [p];\nld.param.u64 %n, [n];\nmov.u32 %x, %tid.x;\ncvt.u64.u32 %t, %x;\n" +
          body + "ret;\n}\n",
      {8, 8});
}

// FUZZ_ROUNDS and FUZZ_SEED ask for a longer or another run.
inline std::vector<unsigned> fuzz_seeds(unsigned usual_rounds) {
  const char* const rounds = std::getenv("FUZZ_ROUNDS");
  const char* const first = std::getenv("FUZZ_SEED");
  std::vector<unsigned> seeds(rounds ? std::stoul(rounds) : usual_rounds);
  std::iota(seeds.begin(), seeds.end(), first ? std::stoul(first) : 0);
  return seeds;
}

inline std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}
