#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>
#include <support/run_tests.hpp>

namespace {

bool ran_nothing = false;  // stays false after a query, such as --list-test-cases

struct case_watcher : doctest::IReporter {
  explicit case_watcher(const doctest::ContextOptions& /*options*/) {}

  void test_run_start() override { ran_nothing = true; }
  void test_case_start(const doctest::TestCaseData& /*data*/) override { ran_nothing = false; }

  void report_query(const doctest::QueryData& /*data*/) override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*data*/) override {}
};

}  // namespace

int run_tests(int argc, char** argv) {
  doctest::registerReporter<case_watcher>("case_watcher", 0, false);
  const int status = doctest::Context(argc, argv).run();
  if (!ran_nothing) return status;
  std::printf("failed: no test case ran. Check the filter.\n");
  return 1;
}
