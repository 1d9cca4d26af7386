#include "cli/holders/verdicts.h"

#include <algorithm>
#include <utility>

#include "cli/model/capture.h"

namespace heapsift::cli {
namespace {

constexpr int kFewestMisses = 2;
constexpr int kMostScans = 5;
// A doubt about less of the heap than this is not worth another scan.
constexpr double kShareWorthAScan = 0.01;

// How much a sighting says. Of two that say as much, the later is kept.
int RankOf(const Holder& holder) {
  if (holder.state == Holder::kHeld) return 5;
  if (holder.root != Holder::kNoRoot)
    return holder.doubt <= Holder::kPooled ? 4 : 3;
  if (holder.doubt == Holder::kStray) return 2;
  return holder.state == Holder::kLost ? 1 : 0;
}

}  // namespace

// If each scan finds the same share of what is still missing, then so little
// having been found leaves about as little to find.
bool Verdicts::Turn::IsSettled() const {
  constexpr double kFewFound = 0.02;
  return found <= kFewFound * missing;
}

void Verdicts::Add(std::span<const Sighting> sightings,
                   const std::vector<bool>& is_in_use) {
  ++scans_;
  turns_.clear();
  for (size_t i = 0; i < cases_.size(); ++i) {
    Case& one = cases_[i];
    const Holder& holder = sightings[i].holder;
    if (one.is_freed || one.best.holder.state == Holder::kHeld) continue;
    // Its address may be another block's by now.
    one.is_freed = !is_in_use[i];
    if (one.is_freed) continue;
    Turn& turn = turns_[samples_[i].site];
    if (one.IsMissing() && RankOf(holder) > 1)
      turn.found += BytesOf(samples_[i]);
    if (holder.doubt == Holder::kReplaced && !std::exchange(one.is_late, true))
      replaced_[samples_[i].site] += BytesOf(samples_[i]);
    one.misses += holder.state == Holder::kLost ? 1 : 0;
    if (RankOf(holder) >= RankOf(one.best.holder)) one.best = sightings[i];
    if (one.IsMissing()) turn.missing += BytesOf(samples_[i]);
  }
}

// Such data may have been read only in part.
bool Verdicts::IsInReplacedData(uint32_t site) const {
  constexpr double kNotableShare = 0.25;
  const auto replaced = replaced_.find(site);
  return replaced != replaced_.end() &&
         replaced->second > kNotableShare * turns_.at(site).missing;
}

void Verdicts::NoteUnaligned(const absl::flat_hash_set<uint64_t>& heads) {
  for (Case& one : cases_) one.is_unaligned |= heads.contains(one.best.head);
}

bool Verdicts::WantAnotherScan() const {
  if (scans_ >= kMostScans) return false;
  double heap = 0;
  double open = 0;
  for (size_t i = 0; i < cases_.size(); ++i) {
    const Case& one = cases_[i];
    const double bytes = BytesOf(samples_[i]);
    heap += bytes;
    if (one.IsMissing()) {
      if (scans_ < kFewestMisses) return true;
      if (one.misses < kFewestMisses + (is_busy_ ? 1 : 0) ||
          !turns_.at(samples_[i].site).IsSettled())
        open += bytes;
    } else if (!one.is_freed && scans_ < kFewestMisses &&
               one.best.holder.state != Holder::kHeld &&
               one.best.holder.doubt > Holder::kPooled) {
      open += bytes;
    }
  }
  return open > kShareWorthAScan * heap;
}

absl::flat_hash_set<uint64_t> Verdicts::Heads() const {
  absl::flat_hash_set<uint64_t> heads;
  for (const Case& one : cases_) {
    if (one.IsMissing()) heads.insert(one.best.head);
  }
  return heads;
}

// Registers cannot be read without a stop. Each holds one structure at most,
// and a thread keeps few from one site, so those that are a small part of what
// their site has lost cannot be explained that way.
void Verdicts::DoubtRegisters(size_t threads,
                              std::vector<Holder>& holders) const {
  constexpr double kRegistersOfOneThread = 8;
  constexpr double kRegistersOfEachThread = 2;
  const double registers =
      kRegistersOfOneThread +
      kRegistersOfEachThread * static_cast<double>(threads);
  std::map<uint32_t, double> by_site;
  std::map<std::pair<uint32_t, uint64_t>, double> by_structure;
  for (size_t i = 0; i < cases_.size(); ++i) {
    if (!cases_[i].IsMissing()) continue;
    by_site[samples_[i].site] += BytesOf(samples_[i]);
    by_structure[{samples_[i].site, cases_[i].best.head}] +=
        BytesOf(samples_[i]);
  }
  for (size_t i = 0; i < cases_.size(); ++i) {
    const Sighting& sighting = cases_[i].best;
    if (holders[i].state != Holder::kLost) continue;
    // A sample stands for many structures if those are small.
    const double bytes =
        std::min(by_structure[{samples_[i].site, sighting.head}],
                 static_cast<double>(sighting.structure_bytes));
    if (bytes * registers >= by_site[samples_[i].site])
      holders[i] = {.doubt = Holder::kRegister, .type = holders[i].type};
  }
}

std::vector<Holder> Verdicts::Conclude(size_t threads,
                                       bool has_unread_memory) const {
  std::vector<Holder> holders;
  for (size_t i = 0; i < cases_.size(); ++i) {
    const Case& one = cases_[i];
    Holder holder = one.best.holder;
    Holder::Doubt doubt = Holder::kNoDoubt;
    if (one.is_freed && holder.root == Holder::kNoRoot) {
      doubt = Holder::kFreed;
    } else if (!one.IsMissing()) {
      // It has a path, or a doubt of its own.
    } else if (has_unread_memory) {
      doubt = Holder::kUnread;
    } else if (one.is_unaligned) {
      doubt = Holder::kUnaligned;
    } else if (one.misses < kFewestMisses ||
               !turns_.at(samples_[i].site).IsSettled() ||
               IsInReplacedData(samples_[i].site)) {
      doubt = Holder::kUnsettled;
    }
    holders.push_back(doubt == Holder::kNoDoubt
                          ? std::move(holder)
                          : Holder{.doubt = doubt, .type = holder.type});
  }
  DoubtRegisters(threads, holders);
  return holders;
}

}  // namespace heapsift::cli
