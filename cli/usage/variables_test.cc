// Holds the table of variables to what the library's parser does.

#include "cli/usage/variables.h"

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/options.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "unwind/default_method.h"

namespace heapsift::cli::usage {
namespace {

Options ReadOne(const std::string& name, const std::string& value) {
  const std::string assignment = absl::StrCat(name, "=", value);
  const char* const environment[] = {assignment.c_str(), nullptr};
  Options options;
  ReadOptions(environment, options);
  return options;
}

// The parser lists its names only when it meets an unknown one.
std::set<std::string> NamesThatTheLibraryAccepts() {
  testing::internal::CaptureStderr();
  ReadOne("HEAPSIFT_NO_SUCH_NAME", "1");
  const std::vector<std::string> halves = absl::StrSplit(
      testing::internal::GetCapturedStderr(), "accepted names are ");
  return absl::StrSplit(halves.back(), absl::ByAnyChar(", \n"),
                        absl::SkipEmpty());
}

// What a process would do. An optional that is unset counts as its default.
auto Effect(const Options& options) {
  // The library's is private to profiler/dumps/dump.cc.
  constexpr uint64_t kDefaultKeep = 20;
  return std::tuple(
      StartingInterval(options), options.method.value_or(DefaultMethod()),
      options.max_depth, options.max_memory, options.mappings, options.runtimes,
      options.children, std::string(options.ledger_directory.text),
      options.dump_signal, options.dump_every_nanos,
      options.dump_growth.value_or(0), options.keep.value_or(kDefaultKeep),
      options.verbose, options.guard_every, options.guard_side,
      options.report_failures, options.fail_at, options.heap_limit);
}

bool Accepts(const Flag& flag, const std::string& value) {
  Options unused;
  return SetOption(unused, flag.variable, value) == nullptr;
}

TEST(VariablesTest, AreThoseThatTheLibraryAccepts) {
  std::vector<std::string> described;
  for (const UserVariable& variable : UserVariables()) {
    described.emplace_back(variable.flag.variable);
  }
  for (const InternalVariable& variable : InternalVariables()) {
    described.emplace_back(variable.name);
  }
  std::set<std::string> accepted = NamesThatTheLibraryAccepts();
  // With this one, the library stands down before it parses any.
  accepted.insert(kConfinedVariable);
  EXPECT_THAT(described, testing::UnorderedElementsAreArray(accepted));
}

TEST(VariablesTest, TheLibraryAcceptsEveryChoice) {
  for (const UserVariable& variable : UserVariables()) {
    for (const std::string& choice : ChoicesOf(variable.flag)) {
      EXPECT_TRUE(Accepts(variable.flag, choice))
          << variable.flag.variable << "=" << choice;
    }
  }
}

TEST(VariablesTest, AStatedDefaultChangesNothing) {
  for (const UserVariable& variable : UserVariables()) {
    const Flag& flag = variable.flag;
    if (*flag.default_value == '\0') continue;
    SCOPED_TRACE(flag.variable);
    const auto unset = Effect(ReadOne(flag.variable, ""));
    EXPECT_TRUE(Accepts(flag, flag.default_value));
    EXPECT_EQ(Effect(ReadOne(flag.variable, flag.default_value)), unset);

    std::vector<std::string> others = ChoicesOf(flag);
    others.insert(others.end(), {"1", "1M"});
    EXPECT_THAT(others, testing::Contains(testing::Truly([&](const auto& one) {
                  return Accepts(flag, one) &&
                         Effect(ReadOne(flag.variable, one)) != unset;
                })))
        << "Effect() does not see this variable";
  }
}

}  // namespace
}  // namespace heapsift::cli::usage
