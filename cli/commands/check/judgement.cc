#include "cli/commands/check/judgement.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "cli/exit_status.h"
#include "cli/json/values.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

const char* VerdictOn(Judgement::Level worst) {
  if (worst == Judgement::kFailure)
    return "Profiling will not work until each FAIL is fixed.";
  return worst == Judgement::kWarning
             ? "Profiling will work, but see each warning."
             : "Profiling will work.";
}

}  // namespace

int PrintJudgements(const std::vector<Judgement>& judgements, bool as_json) {
  constexpr std::array kLabels = {"ok", "note", "warn", "FAIL"};
  constexpr std::array kKeys = {"ok", "note", "warn", "fail"};
  const Judgement::Level worst =
      std::ranges::max(judgements, {}, &Judgement::level).level;
  std::string text;
  Json checks = Json::array();
  for (const Judgement& judgement : judgements) {
    const std::string plain = PlainText(judgement.text);
    absl::StrAppendFormat(&text, "%-4s  %s\n", kLabels.at(judgement.level),
                          plain);
    checks.push_back({{"level", kKeys.at(judgement.level)}, {"text", plain}});
  }
  const bool works = worst != Judgement::kFailure;
  const absl::Status status =
      PrintResult(as_json ? Print({{"ok", works},
                                   {"verdict", VerdictOn(worst)},
                                   {"checks", checks}})
                          : text + VerdictOn(worst) + "\n");
  if (!status.ok()) return Fail(status);
  return works ? 0 : kFailure;
}

}  // namespace heapsift::cli
