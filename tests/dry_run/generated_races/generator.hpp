// Seeded kernels for the check of races. Each is CUDA source, and also a function that lists one thread's
// accesses. Most statements are right, so that a kernel has few races or none.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

namespace generated_races {

enum class touch { read, write, write_of_constant, atomic };
enum array { first_shared, second_shared, global };

struct access {
  touch kind;
  array of;
  int index;
  int block;
  int thread;
  int block_barriers;  // that the thread has passed
  int warp_barriers;
};

struct thread_state {
  int t, b, k;
  int block_barriers, warp_barriers;
  std::vector<access>* log;
};

template <class Result>
struct code {
  std::string text;
  std::function<Result(thread_state&)> run;
};
using statement = code<void>;

struct number : code<int> {
  number(int x) : code{std::to_string(x), [x](thread_state&) { return x; }} {}
  number(std::string its_text, std::function<int(thread_state&)> its_run)
      : code{std::move(its_text), std::move(its_run)} {}
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GENERATED_OPERATOR(sign)                                                 \
  inline number operator sign(const number& a, const number& b) {                \
    return {"(" + a.text + " " #sign " " + b.text + ")",                         \
            [x = a.run, y = b.run](thread_state& s) { return x(s) sign y(s); }}; \
  }
// NOLINTEND(bugprone-macro-parentheses)
GENERATED_OPERATOR(+)
GENERATED_OPERATOR(-)
GENERATED_OPERATOR(*)
GENERATED_OPERATOR(/)
GENERATED_OPERATOR(%)
GENERATED_OPERATOR(^)
GENERATED_OPERATOR(<)
GENERATED_OPERATOR(==)
#undef GENERATED_OPERATOR

class kernel {
  std::mt19937 random_;

 public:
  const int threads = pick({32, 50, 64, 96, 128, 256});
  const int blocks = pick({1, 2, 3, 8, 40, 300});
  const int trips = blocks > 8 ? pick({1, 3, 9}) : pick({2, 5, 37, 200});  // its last argument
  statement body;

  explicit kernel(unsigned seed) : random_(seed), body(sequence(2 + below(4), 0)) {}

  int global_length() const { return blocks * threads * (trips + 1); }

  // Shared memory starts written, and is read at the end so that the compiler keeps it. `own` has the data.
  std::string source(const std::string& name) const {
    const std::string length = std::to_string(2 * threads);
    return "extern \"C\" __global__ void " + name + "(int* g, int* own, int n) {\n__shared__ int s0[" +
           length + "], s1[" + length +
           "];\nconst int t = threadIdx.x, b = blockIdx.x, id = b * blockDim.x + t, k = 0;\nconst int data = "
           "own[id];\nint sum = 0;\n"
           "s0[2 * t] = s0[2 * t + 1] = s1[2 * t] = s1[2 * t + 1] = data;\n__syncthreads();\n" +
           body.text + "__syncthreads();\nown[id] = sum + s0[t] + s1[t];\n}\n";
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T = int>
  T pick(const std::vector<T>& all) {
    return all[below(static_cast<int>(all.size()))];
  }

  static number t() {
    return {"t", [](thread_state& s) { return s.t; }};
  }
  static number b() {
    return {"b", [](thread_state& s) { return s.b; }};
  }
  static number k() {
    return {"k", [](thread_state& s) { return s.k; }};
  }

  // Below the count of threads.
  number in_block() {
    const int other = 1 + below(threads - 1);
    if (chance(45)) return t();
    if (chance(12)) return pick<number>({t() / 2, other, t() % 32, t() * 2 % threads});
    return pick<number>({number(threads - 1) - t(), (t() + other) % threads, t() ^ 1, t() * 7 % threads,
                         (t() + k()) % threads});
  }

  number index_in(array of) {
    if (of != global) return chance(25) ? k() % 2 * threads + in_block() : in_block();
    const int all = blocks * threads;
    const number id = b() * threads + t();
    const int other = 1 + below(all);
    if (chance(80)) {
      const number own = b() * threads + in_block();
      return chance(30) ? own + k() * all : own;
    }
    return pick<number>({(id + other) % all, id + other, number(all - 1) - id, t() * blocks + b(), id / 2,
                         b(), id + k() * threads, id % other});
  }

  statement one_access() {
    const auto of = static_cast<array>(below(3));
    const touch kind = pick<touch>({touch::read, touch::read, touch::read, touch::read, touch::write,
                                    touch::write, touch::write, touch::write_of_constant, touch::atomic});
    const number index = index_in(of);
    const std::string place = std::string(of == global         ? "g"
                                          : of == first_shared ? "s0"
                                                               : "s1") +
                              "[" + index.text + "]";
    const std::string salt = std::to_string(below(1000));
    return {kind == touch::read                ? "sum = sum * 3 + " + place + ";\n"
            : kind == touch::write             ? place + " = sum + id * 4099 + k * 1009 + " + salt + ";\n"
            : kind == touch::write_of_constant ? place + " = -7;\n"
                                               : "atomicAdd(&" + place + ", 1);\n",
            [=](thread_state& s) {
              s.log->push_back({kind, of, index.run(s), s.b, s.t, s.block_barriers, s.warp_barriers});
            }};
  }

  statement guarded(const number& test, const statement& inner) {
    return {"if (" + test.text + ") {\n" + inner.text + "}\n", [=](thread_state& s) {
              if (test.run(s) != 0) inner.run(s);
            }};
  }

  // The oracle takes each test of data as false, so a finding that needs one to hold is a false one.
  number condition() {
    const int thread = below(threads), block = below(blocks), trip = below(trips);
    return pick<number>({t() < thread,
                         t() == thread,
                         t() % 2 == 0,
                         b() == block,
                         b() == blocks - 1,
                         k() == trip,
                         number(trip) < k(),
                         b() * threads + t() < block * threads + thread,
                         {"data > 0", [](thread_state&) { return 0; }}});
  }

  statement barrier() {
    if (chance(15)) return {"__syncwarp();\n", [](thread_state& s) { ++s.warp_barriers; }};
    const statement whole{"__syncthreads();\n", [](thread_state& s) { ++s.block_barriers; }};
    const int trip = below(trips);
    return chance(8) ? guarded(pick<number>({k() % 2 == 0, k() < trip, b() < blocks - 1}), whole) : whole;
  }

  statement loop(int depth) {
    const statement inner = sequence(1 + below(3), depth + 1);
    const int count = trips;
    return {"for (int k = 0; k < n; ++k) {\n" + inner.text + "}\n", [=](thread_state& s) {
              for (s.k = 0; s.k < count; ++s.k) inner.run(s);
              s.k = 0;
            }};
  }

  statement sequence(int length, int depth) {
    std::vector<statement> parts;
    for (int i = 0; i < length; ++i) {
      statement next = depth == 0 && chance(25) ? loop(depth) : one_access();
      if (next.text[0] != 'f' && chance(25)) next = guarded(condition(), next);
      parts.push_back(next);
      if (chance(65)) parts.push_back(barrier());
    }
    statement all{"", [=](thread_state& s) {
                    for (const statement& each : parts) each.run(s);
                  }};
    for (const statement& each : parts) all.text += each.text;
    return all;
  }
};

}  // namespace generated_races
