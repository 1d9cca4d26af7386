#include "profiler/tables/name_table.h"

#include <bit>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/hash.h"
#include "profiler/tables/stored_text.h"

namespace heapsift {

using v2::RecordType;

void NameTable::Initialize(Records& records, size_t budget) {
  records_ = &records;
  budget_.Add(budget);
}

// Nothing here has users, so that word of a record holds its hash.
Ref NameTable::Find(uint64_t hash) const {
  Ref found = 0;
  index_.Find(hash, [&](Handle ref) {
    if (Load(records_->At<v2::Record>(ref).users) == hash) found = ref;
    return found != 0;
  });
  return found;
}

[[gnu::noinline]] Ref NameTable::Add(uint64_t hash, RecordType type,
                                     size_t size,
                                     absl::FunctionRef<void(Ref)> fill) {
  size = RoundUp(size, kWordSize);
  const size_t cost = records_->CostOf(size);
  if (!budget_.Spend(cost)) return 0;
  const std::optional<HashIndex::Level> level = index_.Enrol(1, cost, budget_);
  const Ref ref = level ? records_->Reserve(size) : 0;
  if (ref == 0) {
    budget_.Add(cost);
    return 0;
  }
  auto& record = records_->At<v2::Record>(ref);
  Store(record.users, hash);
  fill(ref);
  records_->Publish(record, type);
  index_.Insert(*level, hash, ref);
  return ref;
}

uint64_t NameTable::HashOf(Ref string) const {
  return string != 0 ? Load(records_->At<v2::Record>(string).users) : 0;
}

Ref NameTable::FindString(std::string_view text) const {
  return Find(HashText(text));
}

Ref NameTable::InternString(std::string_view text) {
  if (const Ref known = FindString(text)) return known;
  return Add(HashText(text), RecordType::kString,
             sizeof(v2::StringRecord) + text.size(), [&](Ref ref) {
               FillString(records_->At<v2::StringRecord>(ref), ref, text);
             });
}

Ref NameTable::InternLabelSet(std::span<const Label> labels, uint32_t most) {
  uint64_t hash = kGoldenRatio;
  for (const Label label : labels)
    hash = Mix(hash ^ std::bit_cast<uint64_t>(label));
  if (const Ref known = Find(hash); known != 0 || label_set_count() >= most)
    return known;
  return Add(hash, RecordType::kLabelSet,
             sizeof(v2::LabelSetRecord) + labels.size_bytes(), [&](Ref ref) {
               auto& set = records_->At<v2::LabelSetRecord>(ref);
               const v2::LabelSetRecord filled = {
                   {}, ++label_sets_, static_cast<uint32_t>(labels.size())};
               StoreWords(&set.record + 1, &filled.record + 1, kWordSize);
               for (size_t i = 0; i < labels.size(); ++i) {
                 const auto word = std::bit_cast<uint64_t>(labels[i]);
                 StoreWords(reinterpret_cast<Label*>(&set + 1) + i, &word,
                            kWordSize);
               }
             });
}

std::span<const NameTable::Label> NameTable::LabelsOf(Ref set) const {
  if (set == 0) return {};
  const auto& record = records_->At<v2::LabelSetRecord>(set);
  return {reinterpret_cast<const Label*>(&record + 1), record.count};
}

}  // namespace heapsift
