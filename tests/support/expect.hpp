// Assertions on a status, a plan or a call that throws.
#pragma once

#include <doctest/doctest.h>
#include <preflight/api/error.hpp>

#include <initializer_list>
#include <string>

namespace pf = preflight;

inline void expect_ok(const pf::status& status) {
  REQUIRE_MESSAGE(status.ok(), std::string(status.message()));
}

// The message must hold each of `phrases`.
inline void expect_refusal(const pf::status& status, pf::errc code,
                           std::initializer_list<std::string> phrases) {
  const std::string message = status.message();
  INFO(message);
  CHECK(static_cast<int>(status.code()) == static_cast<int>(code));
  for (const std::string& phrase : phrases)
    CHECK_MESSAGE(message.find(phrase) != std::string::npos, "lacks: ", phrase);
}

template <class Call>
pf::status thrown_by(Call call) {
  try {
    call();
  } catch (const pf::error& error) {
    return error.status();
  }
  return {};
}
