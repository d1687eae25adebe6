// The tuner that stored/version_1.json has results for, on the fake driver. The times there are made up.
#pragma once

#include <preflight/tune.hpp>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>
#include <tune/scratch_file.hpp>

#ifndef STORED_DIR
#define STORED_DIR "."
#endif

// With no code to read, a kernel's name is part of its identity, so all compilers must spell these alike. The
// bodies keep the linker from folding them.
inline void plain_stub(int* out, int /*n*/, bool /*flag*/) { *out = 1; }
inline void tiled_stub(int* out, int /*n*/, bool /*flag*/) { *out = 2; }
inline void paired_stub(int* out, int /*n*/, bool /*flag*/) { *out = 3; }

namespace {

fake::kernel plain{reinterpret_cast<const void*>(plain_stub), "_Z5plainPiib"};
fake::kernel tiled{reinterpret_cast<const void*>(tiled_stub), "_Z5tiledPiib"};
fake::kernel paired{reinterpret_cast<const void*>(paired_stub), "_Z6pairedPiib"};

void pairs(pf::needs& need, pf::buffer<int> /*out*/, int n, bool /*flag*/) {
  need.that(n % 2 == 0, "n is even");
}

void any_size(pf::needs& /*need*/, pf::buffer<int> /*out*/, int /*n*/, bool /*flag*/) {}

using scaling = pf::tuner<void(int*, int, bool)>;

auto with_block(int threads) {
  return [=](int*, int n, bool) { return pf::options(pf::cover(n), pf::block(threads)); };
}

// "tiled" runs out of shared memory from 58,113 on.
template <class... TiledTraits>
void add_tiled_and_paired(scaling& tuner) {
  tuner.add("tiled", pf::kernel<tiled_stub, pf::extern_shared<float>, TiledTraits...>{},
            [](int*, int n, bool) { return pf::options(pf::grid(1), pf::block(64), pf::shared<float>(n)); });
  tuner.add("paired", pf::kernel<paired_stub, pf::contract<pairs>>{}, with_block(128));
}

// The dry run has no code here, so only a contract makes a winner eligible for new sizes.
void add_the_rest(scaling& tuner) { add_tiled_and_paired<pf::contract<any_size>>(tuner); }

scaling untuned() {
  cudaSetDevice(fake::large);
  scaling tuner("scale");
  add_the_rest(tuner.add("plain", pf::kernel<plain_stub>{}, with_block(32)));
  return tuner;
}

const std::string stored_path = STORED_DIR "/version_1.json";

// "tiled" wins at 100, and "paired", ahead of "tiled", at 10,000.
scaling loaded(const std::string& path = stored_path) {
  scaling tuner = untuned();
  tuner.load(path);
  return tuner;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string stored_with(const std::string& from, const std::string& to) {
  return replaced(text_of_file(stored_path), from, to);
}

using pf::detail::contains;

}  // namespace
