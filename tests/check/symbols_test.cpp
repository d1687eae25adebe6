// Tests our demangler, which handles the symbols that __cxa_demangle rejects.
#include <doctest/doctest.h>
#include <preflight/binary/elf.hpp>
#include <preflight/library/lookup.hpp>

#include <random>

namespace {

namespace detail = preflight::detail;

std::string cxa_demangled(const std::string& mangled) {
  char* const plain = detail::cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr);
  const std::string result = plain ? plain : "";
  std::free(plain);
  return detail::without_decorations(result);
}

const char* const samples[] = {"_Z1kv",
                               "_ZL1kPKfPfi",
                               "_ZN2ns12_GLOBAL__N_14scanILi8ELb1ELm3ELin2ELc65EEEvPf",
                               "_Z4packIJifPdEEvDpT_DpPS1_",
                               "_Z4packIJEEviDpT_",
                               "_Z1kPFviEPA4_A2_fM1SiMS4_FvvE",
                               "_Z1kIN1a1bILNS0_4kindE2EEEEvNT_6ParamsEPVKS4_",
                               "_Z4eachIZ4mainEUliE0_EvT_",
                               "_Z4eachIZN1a3runIfEEvPT_EUlfE_EvS2_",
                               "_Z1kSt4pairIiSt6vectorIfSaIfEEERKS3_",
                               "_Z1kI1SXadL_Z1gIiEvT_EEEvS2_",
                               "FvPfN9preflight11shared_spanIdLm16EEEE"};

TEST_CASE("the demangler prints names and types as __cxa_demangle does") {
  for (const std::string mangled : samples) {
    INFO(mangled);
    REQUIRE(!cxa_demangled(mangled).empty());
    CHECK(detail::print_mangled(mangled) == cxa_demangled(mangled));
  }
}

TEST_CASE("the demangler matches __cxa_demangle on this program's free functions") {
  std::string bytes;
  REQUIRE(detail::append_file("/proc/self/exe", bytes) == 0);
  int compared = 0;
  for (const detail::elf_symbol& symbol : detail::elf_file(bytes).symbols) {
    const std::string mangled(symbol.name);
    const std::string expected = cxa_demangled(mangled);
    // No kernel is a member or takes a reference, and expressions are not printed.
    if (!detail::starts_with(expected, "void ") || !detail::ends_with(expected, ")") ||
        detail::contains(expected, "&") || detail::contains(expected, "operator") ||
        detail::contains(expected, "{") || detail::contains(expected, "std::basic_")) {
      continue;
    }
    const std::string own = detail::print_mangled(mangled);
    if (detail::contains(own, "decltype(...)")) continue;
    ++compared;
    CHECK_MESSAGE(detail::without_spaces(own) == detail::without_spaces(expected), mangled);
  }
  CHECK(compared > 50);
}

std::string long_arguments(int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += "Li" + std::to_string(1000 + i) + "E";
  return list;
}

TEST_CASE("a symbol over 1,024 characters is demangled") {
  const std::string symbol = "_ZN2ns5scaleIfJ" + long_arguments(5000) + "EEEvPT_i";
  detail::image_kernel kernel = detail::describe_symbol(symbol.c_str());
  CHECK(detail::starts_with(kernel.name, "ns::scale<float, 1000, 1001"));
  CHECK(kernel.parameters.types == "(float*, int)");

  kernel.parameters.places = {{0, 8}, {8, 4}};
  detail::kernel_index index;
  index.add(kernel);
  const detail::image_kernel* found = nullptr;
  CHECK(find_kernel(index, "it", "scale", detail::stated_signature(detail::type_list<float*, int>{}), found)
            .ok());
  CHECK(find_kernel(index, "it", symbol, detail::stated_signature(detail::type_list<double*, float>{}), found)
            .code() == preflight::errc::signature);
}

TEST_CASE("an expression elides only its own parameter, and a parse error only what follows") {
  const std::string start = "_Z1kILi4EJ" + long_arguments(200) + "EEv";
  CHECK(detail::describe_symbol((start + "5arrayIXplT_Li1EEEPf").c_str()).parameters.types ==
        "(array<decltype(...)>, float*)");
  CHECK(detail::describe_symbol((start + "P?").c_str()).parameters.types.empty());
  CHECK(detail::describe_symbol("_ZN2ns1kILi1E?").name == "ns::k<1, ...>");
}

TEST_CASE("malformed and exponential symbols are parsed in bounded time and space") {
  CHECK(detail::print_mangled("_Z1k" + std::string(1000000, 'P') + "i") == "k(...)");
  // Each parameter is a pair of the previous one, so the name grows exponentially.
  std::string doubling = "_Z1k1pIiiE";
  for (const char c : std::string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    doubling += std::string("S_IS") + c + "_S" + c + "_E";
  CHECK(detail::print_mangled(doubling).size() < 50000000);

  std::mt19937 random(9);
  int printed = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string mangled = samples[random() % std::size(samples)];
    const std::string other = samples[random() % std::size(samples)];
    mangled.replace(random() % mangled.size(), random() % 3, other, random() % other.size(), random() % 6);
    printed += static_cast<int>(!detail::print_mangled(mangled).empty());
  }
  CHECK(printed > 5000);
}

}  // namespace
