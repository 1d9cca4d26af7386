#include "cli/analysis/lead.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace heapsift::cli {
namespace {

// In a compiler or a parser, every function has many callers.
constexpr size_t kMostWrappers = 4;

// From the lead outwards. Only start-up code is left after main.
Calls PathFrom(const Calls& calls, size_t lead) {
  Calls path = {calls[lead]};
  for (size_t i = lead + 1; i < calls.size() && path.size() <= kCallersNamed &&
                            path.back()->function != "main";
       ++i) {
    const bool is_worth_naming = calls[lead]->is_script()
                                     ? calls[i]->is_script()
                                     : StandingOf(*calls[i]) > 0;
    if (is_worth_naming && calls[i]->function != path.back()->function)
      path.push_back(calls[i]);
  }
  return path;
}

const Call* ViaOf(const Calls& calls, size_t lead) {
  for (size_t i = lead; i-- > 0;) {
    const Call& call = *calls[i];
    // What an interpreter does for a line tells nothing about it.
    if (!calls[lead]->is_script() || call.is_script() ||
        (StandingOf(call) > 0 && call.is_named &&
         call.runtime == Runtime::kNone))
      return &call;
  }
  return nullptr;
}

// The position of the call that has the wrapper at `position` allocate for it.
std::optional<size_t> UserOf(std::span<const Call* const> calls,
                             size_t position) {
  const Call& wrapper = *calls[position];
  for (size_t i = position + 1; wrapper.is_wrapper && i < calls.size(); ++i) {
    if (StandingOf(*calls[i]) != StandingOf(wrapper) ||
        calls[i]->function_id == wrapper.function_id)
      continue;
    return calls[i]->CanLeadForWrapper() ? std::optional(i) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Lead FindLead(const Calls& calls, LeadRule rule) {
  std::span<const Call* const> candidates = calls;
  const auto chore = std::ranges::find_if(calls, [](const Call* call) {
    return call->is_script() || call->interrupts_script;
  });
  if (chore != calls.end() && (*chore)->interrupts_script) {
    // An extension's job is named after its own code.
    const auto own = std::find_if(calls.begin(), chore, [](const Call* call) {
      return call->runtime == Runtime::kNone;
    });
    const size_t lead = own - calls.begin();
    return {lead, {calls[lead]}, nullptr, nullptr};
  }
  if (rule == LeadRule::kBelowScript) {
    const auto is_script = [](const Call* call) { return call->is_script(); };
    const auto root = std::find_if(calls.rbegin(), calls.rend(), is_script);
    const auto below = std::find_if(root, calls.rend(), [&](const Call* call) {
      return call->is_script() && call->file != (*root)->file;
    });
    if (below != calls.rend())
      candidates = candidates.first(calls.rend() - below);
  }
  size_t lead = FirstOfHighestStanding(candidates);
  std::optional<size_t> wrapper;
  for (size_t passed = 0; passed < kMostWrappers; ++passed) {
    const std::optional<size_t> user = UserOf(candidates, lead);
    if (!user) break;
    wrapper = std::exchange(lead, *user);
  }
  if (rule == LeadRule::kWrapper && wrapper) lead = *std::exchange(wrapper, {});
  return {lead, PathFrom(calls, lead), ViaOf(calls, lead),
          wrapper ? calls[*wrapper] : nullptr};
}

void CommonLead::Add(const Lead& lead, double amount) {
  if (first_.path.empty()) first_ = lead;
  total_ += amount;
  if (std::ranges::equal(lead.path, first_.path, {}, &Call::function_id,
                         &Call::function_id))
    along_path_ += amount;
  if (lead.via != nullptr && first_.via != nullptr &&
      lead.via->function_id == first_.via->function_id)
    along_via_ += amount;
}

Lead CommonLead::Get() const {
  Lead lead = first_;
  if (along_path_ < kShareOfOnePath * total_) lead.path.resize(1);
  if (along_via_ < kShareOfOnePath * total_) lead.via = nullptr;
  return lead;
}

}  // namespace heapsift::cli
