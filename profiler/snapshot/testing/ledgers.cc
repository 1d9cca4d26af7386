#include "profiler/snapshot/testing/ledgers.h"

#include <cstring>
#include <fstream>
#include <iterator>

#include "base/align.h"
#include "base/stack_trace.h"

namespace heapsift::test {
namespace {

constexpr uint64_t kBlockSize = 100;

void AddSamples(LedgerBuilder& ledger) {
  v2::SampleSlot slot = {.address = 0x5000,
                         .size = kBlockSize,
                         .objects = Weight::kOne,
                         .birth = {.tick = 30, .generation = 2},
                         .state = {},
                         .age_at_birth = 12,
                         .fine_birth = 99,
                         .home = 0};
  slot.state.site = 1;
  slot.state.doublings = 1;
  const std::string later_field(kWordSize, '\xff');
  ledger.Add(
      v2::RecordType::kSampleBlock,
      v2::SlotBlockRecord{{}, 2, sizeof slot + kWordSize},
      BytesOf(v2::SampleSlot{}) + later_field + BytesOf(slot) + later_field);
}

std::string ReadTestData(const std::string& name) {
  std::ifstream file("profiler/snapshot/testdata/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

std::string StoredVersion1Ledger() { return ReadTestData("version1.ledger"); }

std::string StoredVersion2Ledger() { return ReadTestData("version2.ledger"); }

void LedgerBuilder::AddBytes(v2::RecordType type, std::string record) {
  record.resize(RoundUp(record.size(), kWordSize));
  const v2::RecordHeader head = {static_cast<uint32_t>(record.size()), type};
  memcpy(record.data(), &head, sizeof head);
  records_ += record;
}

void LedgerBuilder::AddSite(uint32_t id, uint64_t allocated, uint64_t live,
                            v2::SiteKind kind) {
  v2::SiteRecord site{};
  site.id = site.place.number = id;
  site.shape.depth = 1;
  site.shape.size_class = 7;
  site.shape.kind = static_cast<uint8_t>(kind);
  site.counters.allocated_objects = static_cast<double>(allocated);
  site.counters.allocated_bytes = static_cast<double>(allocated * kBlockSize);
  site.counters.live = v2::SlotWeight(kBlockSize, live * Weight::kOne, 0);
  Add(v2::RecordType::kSite, site, BytesOf(MakeFrame(kNoModule, id)));
}

void LedgerBuilder::AddString(uint32_t id, std::string_view text) {
  Add(v2::RecordType::kString,
      v2::StringRecord{{}, id, static_cast<uint32_t>(text.size())}, text);
}

std::string LedgerBuilder::bytes(size_t growth) const {
  v2::Header whole = header;
  whole.preamble.magic = kLedgerMagic;
  whole.preamble.version = v2::kVersion;
  whole.preamble.size = sizeof whole + growth;
  whole.preamble.end = whole.preamble.size + records_.size();
  return BytesOf(whole) + std::string(growth, '\xff') + records_;
}

// Each record precedes those that it names.
LedgerBuilder LedgerWithEveryRecord() {
  LedgerBuilder ledger;
  ledger.header.process.parent_pid = 77;
  AddSamples(ledger);
  ledger.Add(v2::RecordType::kHistory, v2::HistoryRecord{{}, 1, {2, 0}},
             BytesOf(v2::HistoryRecord::Point{}) +
                 BytesOf(v2::HistoryRecord::Point{5, 200}));
  ledger.AddSite(1, 3, 2);
  v2::RegionSlot mapping = {
      0x7000, 0x2000, {6, v2::RegionSlot::kShared}, {}, {}};
  mapping.state.site = 2;
  ledger.Add(v2::RecordType::kRegionBlock,
             v2::SlotBlockRecord{{}, 1, sizeof mapping}, BytesOf(mapping));
  ledger.AddSite(2, 0, 0, v2::SiteKind::kMapping);
  ledger.Add(v2::RecordType::kSyntheticFrame,
             v2::SyntheticFrameRecord{{}, 0xf00, 1, 2, 12, kRubyId});
  ledger.Add(v2::RecordType::kLabelSet, v2::LabelSetRecord{{}, 4, 1},
             BytesOf(v2::LabelSetRecord::Label{3, 4}));
  uint32_t id = 0;
  for (const char* text : {"handle", "app.py", "thread", "worker"}) {
    ledger.AddString(++id, text);
  }
  return ledger;
}

}  // namespace heapsift::test
