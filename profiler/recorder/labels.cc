#include "profiler/recorder/labels.h"

#include <linux/prctl.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <span>

#include "base/arch.h"
#include "base/system.h"
#include "base/text.h"
#include "profiler/recorder/own_tables.h"
#include "unwind/process/module_description.h"

namespace heapsift {
namespace {

using Label = NameTable::Label;

// Each set multiplies the sites. Past these caps, a new value is kOverflow.
constexpr uint32_t kMostSets = 2048;
constexpr uint32_t kMostSetsWithOverflow = kMostSets + 512;
constexpr uint32_t kMostThreadNames = 256;
constexpr std::string_view kOverflow = "[overflow]";
constexpr std::string_view kThreadKey = "thread";
constexpr size_t kLongestThreadName = 15;

struct ThreadLabels {
  std::atomic<Ref> name = 0;  // 0 for the program's. Other threads may set it.
  Ref own = 0;                // The set that it has made itself.
  // The id of the two together, and the name that it was made with.
  uint32_t combined = 0;
  Ref combined_name = 0;
};

constinit thread_local ThreadLabels labels;
constinit std::atomic<uint64_t> thread_names = 0;

NameTable& Names() { return own_tables.names(); }

uint64_t KeyOf(Label label) { return Names().HashOf(label.key); }

Ref CountOverflow() {
  own_tables.fields().CountRuntimeLoss(&v2::Runtimes::missed_labels);
  return Names().InternString(kOverflow);
}

// `set` with `label` in the place of any of that key. A value of 0 removes it.
Ref WithLabel(Ref set, Label label, uint32_t most_sets) {
  std::array<Label, kMostLabelsOfThread + 1> changed{};
  size_t count = 0;
  for (const Label other : Names().LabelsOf(set)) {
    if (KeyOf(other) < KeyOf(label)) changed[count++] = other;
  }
  if (label.value != 0) changed[count++] = label;
  for (const Label other : Names().LabelsOf(set)) {
    if (KeyOf(other) > KeyOf(label)) changed[count++] = other;
  }
  return count != 0 ? Names().InternLabelSet({changed.data(), count}, most_sets)
                    : 0;
}

bool HasKey(Ref set, Ref key) {
  return std::ranges::count(Names().LabelsOf(set), Names().HashOf(key),
                            KeyOf) != 0;
}

[[gnu::noinline]] uint32_t Combine(Ref name) {
  labels.combined_name = name;
  const Ref key = Names().InternString(kThreadKey);
  if (name == 0) name = Names().InternString(ProgramName());
  // With no room for names, every sample would come this way.
  if (key == 0 || name == 0) return labels.combined = UINT32_MAX;
  Ref set = HasKey(labels.own, key)
                ? labels.own
                : WithLabel(labels.own, {key, name}, kMostSetsWithOverflow);
  if (set == 0) set = WithLabel(0, {key, CountOverflow()}, UINT32_MAX);
  return labels.combined = Names().IdOf(set);
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

// "pool-1-worker12" becomes "pool-N-workerN", and "http2-reader" stays.
void AppendFolded(std::string_view name, Text& folded) {
  for (size_t at = 0; at < name.size();) {
    const size_t end =
        std::find_if_not(name.begin() + at, name.end(), IsDigit) - name.begin();
    const bool is_number =
        end > at &&
        (end == name.size() ||
         (!IsLetter(name[end]) && (at == 0 || !IsLetter(name[at - 1]))));
    const size_t length = std::max<size_t>(end - at, 1);
    folded.Append(is_number ? "N" : std::string_view(name.data() + at, length));
    at += length;
  }
}

}  // namespace

uint32_t CurrentLabelSet() {
  const Ref name = labels.name.load(std::memory_order_relaxed);
  const uint32_t id = labels.combined != 0 && labels.combined_name == name
                          ? labels.combined
                          : Combine(name);
  return id != UINT32_MAX ? id : 0;
}

int SetOwnLabel(std::string_view key, std::string_view value) {
  const auto intern = [](std::string_view text) {
    return Names().label_set_count() < kMostSets ? Names().InternString(text)
                                                 : Names().FindString(text);
  };
  Label label = {value.empty() ? Names().FindString(key) : intern(key), 0};
  const size_t others = Names().LabelsOf(labels.own).size() -
                        (HasKey(labels.own, label.key) ? 1 : 0);
  if (value.empty() && !HasKey(labels.own, label.key)) return 0;
  if (others == kMostLabelsOfThread) return E2BIG;
  labels.combined = 0;
  if (label.key == 0) {
    CountOverflow();
    return ENOSPC;
  }
  if (!value.empty()) label.value = intern(value);
  const Ref wanted = value.empty() || label.value != 0
                         ? WithLabel(labels.own, label, kMostSets)
                         : 0;
  if (wanted != 0 || (value.empty() && others == 0)) {
    labels.own = wanted;
    return 0;
  }
  // Never the old value, which would blame the wrong tenant.
  const Ref overflow = CountOverflow();
  labels.own = WithLabel(labels.own, {label.key, value.empty() ? 0 : overflow},
                         kMostSetsWithOverflow);
  if (labels.own == 0 && !value.empty())
    labels.own = WithLabel(0, {label.key, overflow}, 2 * kMostSets);
  return ENOSPC;
}

void NameThread(uintptr_t thread, std::string_view name) {
  TextBuffer<kLongestThreadName + 1> folded;
  AppendFolded({name.data(), std::min(name.size(), kLongestThreadName)},
               folded);
  Ref id = Names().FindString(folded.view());
  if (id == 0) {
    id = thread_names++ < kMostThreadNames ? Names().InternString(folded.view())
                                           : CountOverflow();
  }
  // Static TLS lies at the same distance from every thread's descriptor.
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(&labels.name) + (thread - pthread_self());
  reinterpret_cast<std::atomic<Ref>*>(address)->store(id);
}

void AdoptKernelsThreadName() {
  char name[kLongestThreadName + 1] = {};
  if (labels.name.load() == 0 && Syscall(SYS_prctl, PR_GET_NAME, name) == 0 &&
      !ProgramName().starts_with(name)) {
    NameThread(pthread_self(), name);
  }
}

uint32_t OwnThreadName() { return labels.name.load(); }

void InheritThreadName(uint32_t name) {
  // Its creator may have named it already.
  Ref unnamed = 0;
  labels.name.compare_exchange_strong(unnamed, name);
}

}  // namespace heapsift
