// Makes up a kernel's body from a seed: guards, loops and accesses, on indices that never overflow.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace generated {

// No launch of a generated kernel goes past these.
struct limits {
  static constexpr int n = 1 << 20;
  static constexpr int m = 300;
  static constexpr int p = 40;
  static constexpr int q = 9;
  static constexpr int blocks = 300;
  static constexpr int threads = 256;
};

struct kernel_text {
  std::string source;  // of a struct body_<seed>
  int dimensions = 1;
  bool uses_data = false;
};

class generator {
 public:
  explicit generator(unsigned seed) : seed_(seed), random_(seed) {}

  kernel_text make() && {
    made_.dimensions = chance(60) ? 1 : chance(70) ? 2 : 3;
    may_use_data_ = chance(15);
    std::string body;
    if (chance(20)) {
      names_ = indices("o");
      const number source = expression(1);
      const char* const lanes[] = {"0", "31", "(c.flat() ^ 1) % 32", "(c.flat() + p) % 32"};
      body = "const int w = shuffled(c, [&](const place& o) { return o.bz / 64 + " + source.text + "; }, " +
             lanes[below(4)] + ");\n";
      names_ = indices("c");
      names_.push_back({"w", source.bound});
    } else {
      names_ = indices("c");
    }
    body += statements(0, 0);
    made_.source = "struct body_" + std::to_string(seed_) +
                   " {\ntemplate <class Memory>\n__host__ __device__ static void run(Memory& memory, const "
                   "place& c, int n, int m, int p, int q) {\n" +
                   body + "}\n};\n";
    return made_;
  }

 private:
  // An int from 0 to `bound`.
  struct number {
    std::string text;
    long long bound;
  };

  static constexpr long long largest = 1 << 29;

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool chance(int percent) { return below(100) < percent; }
  static number constant(long long x) { return {std::to_string(x), x}; }
  number small() {
    constexpr int usual[] = {1, 2, 3, 4, 5, 7, 8, 16, 17, 32, 33, 64, 100, 128, 256};
    return constant(usual[below(std::size(usual))]);
  }
  number size(bool may_be_long = true) {
    const number all[] = {{"m", limits::m}, {"p", limits::p}, {"q", limits::q}, {"n", limits::n}};
    return all[below(may_be_long ? 4 : 3)];
  }
  number positive() { return chance(50) ? small() : size(false); }

  std::vector<number> indices(const std::string& c) const {
    std::vector<number> all{{c + ".bx", limits::blocks},
                            {c + ".tx", limits::threads},
                            {c + ".flat()", limits::threads},
                            {c + ".global()", limits::blocks * limits::threads}};
    if (made_.dimensions > 2) all.push_back({"(" + c + ".bz * " + c + ".dz + " + c + ".tz)", 32});
    if (made_.dimensions > 1) all.push_back({"(" + c + ".by * " + c + ".dy + " + c + ".ty)", 200});
    return all;
  }

  // The latest names are the likeliest.
  number name() {
    return names_[std::max(below(names_.size()),
                           chance(70) ? static_cast<int>(names_.size()) - 1 - below(3) : 0)];
  }

  static number joined(const number& a, const char* mark, const number& b, long long bound) {
    return {"(" + a.text + " " + mark + " " + b.text + ")", bound};
  }

  number expression(int depth) {
    if (depth == 0) return name();
    const number a = expression(below(depth));
    const number b = expression(below(depth));
    const number k = positive();
    const number made = may_use_data_ && chance(15) ? bounded_datum(a, b, k)
                        : chance(85)                ? combined(a, b, k)
                                                    : wrapping(a, b, k);
    return made.bound <= largest ? made : a;
  }

  number combined(const number& a, const number& b, const number& k) {
    const long long either = std::max(a.bound, b.bound);
    switch (below(20)) {
      case 0:
        return joined(a, "+", b, a.bound + b.bound);
      case 1:
        return joined(a, "+", k, a.bound + k.bound);
      case 2:
      case 3:
        return joined(a, "/", k, a.bound);
      case 4:
      case 5:
        return joined(a, "%", k, k.bound);
      case 6:
        return joined(a, ">>", constant(1 + below(5)), a.bound / 2);
      case 7:
        return chance(50) ? joined(a, "&", constant((2 << below(8)) - 1), 511)
                          : joined(a, "&", {"~" + std::to_string((2 << below(5)) - 1), 0}, a.bound);
      case 8:
        return joined(a, chance(60) ? "^" : "|", small(), a.bound + 511);
      case 9:
        return {"least(" + a.text + ", " + size().text + " - 1)", a.bound};
      case 10:
        return {"most(" + (chance(50) ? a.text + " - " + k.text : "n - 1 - " + a.text) + ", 0)",
                std::max<long long>(a.bound, limits::n)};
      case 11:
        return {"(" + comparison(b) + " ? " + a.text + " : " + b.text + ")", either};
      case 12:
        return {
            "static_cast<int>(static_cast<float>(" + a.text + ") * " + (chance(50) ? "0.3F" : "1.5F") + ")",
            2 * a.bound};
      case 13:
        return {"called(" + a.text + ", " + b.text + ", " + k.text + ")", a.bound * k.bound + b.bound};
      case 14:
        return {"((" + a.text + " * 7 + 3) % " + k.text + ")", a.bound * 8 > largest ? 2 * largest : k.bound};
      case 15:
        return {"(" + a.text + " % " + k.text + " * m + " + a.text + " / " + k.text + ")",
                k.bound * limits::m + a.bound};
      default:
        return joined(joined(a, "*", k, 0), "+", b, a.bound * k.bound + b.bound);
    }
  }

  // Loaded data that the kernel itself confines, so that an access with it can be proved.
  number bounded_datum(const number& a, const number& b, const number& k) {
    made_.uses_data = true;
    const std::string datum = "memory.datum(" + a.text + ")";
    switch (below(5)) {
      case 0:
        return {"((" + datum + " & 7) * " + k.text + " + " + b.text + ")", 7 * k.bound + b.bound};
      case 1:
        return {"least(most(" + datum + " - 2, 0), q)", limits::q};
      case 2:
        return {"static_cast<int>(static_cast<unsigned>(" + datum + ") % q)", limits::q};
      case 3:
        return {"(" + datum + " > 4 ? " + a.text + " : " + b.text + ")", std::max(a.bound, b.bound)};
      default:
        return {"(" + datum + " >= 0 && " + datum + " < q ? " + datum + " + " + b.text + " : 0)",
                limits::q + b.bound};
    }
  }

  // By way of negative numbers, other widths or local memory.
  number wrapping(const number& a, const number& b, const number& k) {
    const std::string lowered = "(" + a.text + " - " + size(false).text + ")";
    switch (below(9)) {
      case 0:
        return {"(" + lowered + " / " + k.text + " + 300)", a.bound + 300};
      case 1:
        return {"(" + lowered + " % " + k.text + " + " + k.text + ")", 2 * k.bound};
      case 2:
        return {"((" + lowered + " >> 2) + 75)", a.bound + 75};
      case 3:
        return {"int{static_cast<unsigned char>" + lowered + "}", 255};
      case 4:
        return {"(static_cast<short>(" + a.text + ") + 32768)", 65535};
      case 5:
        return {"static_cast<int>(static_cast<unsigned>(" + a.text + ") * 2654435761U >> 27)", 31};
      case 6:
        return {"(" + a.text + " << (" + b.text + " & 3))", 8 * a.bound};
      case 7:
        return {"from_table(" + a.text + ", " + b.text + ", " + k.text + ")", std::max(b.bound, k.bound) + 7};
      default:
        return {"static_cast<int>(1LL * " + a.text + " * n / (n + " + k.text + "))", a.bound};
    }
  }

  std::string comparison(const number& a) {
    const int kind = below(13);
    if (kind == 10)
      return "static_cast<unsigned>(" + a.text + " - q) < static_cast<unsigned>(" + size().text + ")";
    if (kind > 10) return a.text + (kind == 11 ? " == " : " > ") + (chance(50) ? name() : size(false)).text;
    if (kind < 6) return a.text + " < " + (a.bound > 20000 ? "n" : size().text);
    if (kind == 6) return a.text + " >= " + small().text;
    if (kind == 7) return a.text + " % " + positive().text + " == 0";
    return a.text + (kind == 8 ? " != " : " <= ") + name().text;
  }

  std::string guard() {
    if (may_use_data_ && chance(30)) {
      made_.uses_data = true;
      return "memory.datum(" + name().text + ") > 4";
    }
    std::string first = comparison(expression(below(2)));
    if (chance(70)) return first;
    const char* const mark = chance(70) ? " && " : " || ";
    return first + mark + comparison(name());
  }

  std::string access() {
    number index = expression(below(4));
    if (may_use_data_ && chance(25)) {
      made_.uses_data = true;
      index.text += " + memory.datum(" + name().text + ")";
    }
    const int kind = below(12);
    if (kind == 11)
      return "memory.stage((" + index.text + ")" + (index.bound > 40000 ? " % 5000" : "") + ");\n";
    if (chance(3)) index.text += " - 1";
    if (chance(25)) index.text = "static_cast<long long>(" + index.text + ") * m + " + name().text;
    return std::string(kind < 4    ? "memory.read("
                       : kind < 5  ? "memory.read_four("
                       : kind < 10 ? "memory.write("
                                   : "memory.add(") +
           index.text + ");\n";
  }

  // Only the outer loop may be long.
  std::string loop(int depth, int loops) {
    const std::string i = "i" + std::to_string(++made_names_);
    const number end = loops == 0 ? size(false) : number{"q", limits::q};
    const number start = name();
    std::string head;
    number counter{i, limits::m};
    switch (below(loops == 0 ? 11 : 7)) {
      case 0:
      case 1:
        head = "int " + i + " = 0; " + i + " < " + end.text + "; ++" + i;
        break;
      case 2:
        head =
            "int " + i + " = " + end.text + " - 1; " + i + " >= 0; " + i + " -= " + (chance(50) ? "1" : "q");
        break;
      case 3:
        head = "int " + i + " = " + (chance(50) ? "c.dx / 2" : "m") + "; " + i + " > 0; " + i + " >>= 1";
        break;
      case 4:
        head = "int " + i + " = 1; " + i + " <= m; " + i + " *= 2";
        break;
      case 5:
        head =
            "int " + i + " = " + start.text + "; " + i + " != " + start.text + " + " + end.text + "; ++" + i;
        counter.bound += start.bound;
        break;
      case 6:
        head = "int " + i + " = " +
               (chance(50) ? "c.tx; " + i + " < m; " + i + " += c.dx"
                           : "c.flat() % 32; " + i + " < m; " + i + " += 32");
        break;
      case 7:
        head = "int " + i + " = c.bx; " + i + " < n / 64; " + i + " += c.gx";
        counter.bound = limits::n / 64;
        break;
      default: {
        const char* const types[] = {"int ", "unsigned ", "long long ", "unsigned long long "};
        const std::string type = types[below(4)];
        head = type + i + " = c.global(); " + i + " < static_cast<" + type + ">(n); " + i + " += c.dx * c.gx";
        counter = {"static_cast<int>(" + i + ")", limits::n};
      }
    }
    if (may_use_data_ && chance(25)) {
      made_.uses_data = true;
      const std::string datum = "memory.datum(" + start.text + ")";
      head = "int " + i + " = " + (chance(50) ? "0" : datum + " & 3") + "; " + i + " < least(" + datum +
             ", q); ++" + i;
      counter = {i, limits::q};
    }
    std::string ahead;
    std::string behind;
    const std::vector<number> outside = names_;
    if (chance(20)) {
      // A second counter: a running offset, or a stage that goes round.
      const std::string j = "j" + std::to_string(made_names_);
      const bool goes_round = chance(40);
      ahead = "int " + j + " = 0;\n";
      behind = goes_round ? j + " = (" + j + " + 1) % 3;\n" : j + " += p;\n";
      names_.push_back({j, goes_round ? 2 : 1LL * limits::n * limits::p});
    }
    names_.push_back(counter);
    std::string body = statements(depth + 1, loops + 1);
    if (chance(12))
      body = "if (" + counter.text + " + " + name().text + " >= " + size().text + ") break;\n" + body;
    if (chance(15)) {
      const char* const jumps[] = {"continue", "continue", "break", "return"};
      const std::string jump = "if (" + guard() + ") " + jumps[below(4)] + ";\n";
      body.insert(chance(50) ? 0 : body.size(), jump);
    }
    // A result that is used after the loop: its last value of something, or a count of some of its
    // iterations.
    const number last = expression(below(2));
    const std::string counted = "if (" + guard() + ") ++";
    names_ = outside;
    if (chance(15)) {
      names_.push_back({"r" + std::to_string(++made_names_), std::max<long long>(last.bound, limits::n)});
      const std::string& result = names_.back().text;
      ahead += "int " + result + " = 0;\n";
      behind += chance(60) ? result + " = " + last.text + ";\n" : counted + result + ";\n";
    }
    return ahead + "for (" + head + ") {\n" + body + behind + "}\n";
  }

  std::string statements(int depth, int loops) {
    const std::size_t outside = names_.size();
    std::string text;
    for (int count = depth == 0 ? 2 + below(2) : 1 + below(2); count > 0; --count) {
      if (chance(35)) {
        const number named = expression(1 + below(2));
        names_.push_back({"v" + std::to_string(++made_names_), named.bound});
        text += "const int " + names_.back().text + " = " + named.text + ";\n";
      }
      if (depth == 0 && chance(25)) text += "if (!(" + guard() + ")) return;\n";
      const int kind = depth >= 3 ? 0 : below(10);
      if (kind == 3 && chance(20)) {
        text += "switch (" + name().text + " % 5) {\ncase 0:\n";
        for (const char* rest : {"case 1:\n", "break;\ncase 3:\n", "}\n"}) text += access() + rest;
      } else if (kind < 4) {
        text += access();
      } else if (kind < 7 || loops == 2) {
        text += "if (" + guard() + ") {\n";
        text += statements(depth + 1, loops);
        text += chance(25) ? "} else {\n" + statements(depth + 1, loops) + "}\n" : "}\n";
      } else {
        text += loop(depth, loops);
      }
    }
    names_.resize(outside);
    return text;
  }

  unsigned seed_;
  std::mt19937 random_;
  kernel_text made_;
  std::vector<number> names_;
  int made_names_ = 0;
  bool may_use_data_ = false;
};

}  // namespace generated
