// Takes its input for a ledger of either version, and goes all the way to both
// encoders.

#include <memory>
#include <string>
#include <vector>

#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/text_encoder.h"
#include "profiler/sampling/sampling_math.h"
#include "profiler/snapshot/take_snapshot.h"
#include "profiler/snapshot/testing/ledgers.h"
#include "profiler/tables/heap_tables.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {
namespace {

std::string MakeLedger(int stacks, size_t max_memory) {
  AddressFilter::FirstTable first_table;
  AddressFilter filter(first_table);
  std::atomic<Ledger*> no_ledger = nullptr;
  const auto tables = std::make_unique<HeapTables>();
  tables->Initialize(filter, no_ledger, max_memory, 1, 1);
  for (ModuleId id = 1; id <= 2; ++id) {
    Module module{};
    module.id = id;
    module.is_executable = id == 2;
    module.path = "/lib/example.so";
    module.image.segments[module.image.segment_count++] = {
        {0x10000, 0x20000}, 0, PF_X};
    tables->sites().modules().Intern(module);
  }
  for (int i = 0; i < stacks; ++i) {
    const Frame frames[] = {MakeFrame(1 + i % 2, 0x10000 + i),
                            MakeFrame(kNoModule, 0x7000)};
    const uintptr_t address = 0x1000 + 16 * i;
    tables->Add({address, 100, SampleWeight(100, 0.3), i * kNanosPerTick},
                {frames, static_cast<StackEnd>(i % 4)});
    if (i % 3 == 2) tables->Remove(address);
  }
  std::string bytes(tables->records().header().preamble.end, '\0');
  Records::Source(tables->records()).Read(0, bytes.data(), bytes.size());
  return bytes;
}

void CheckSnapshot(const Snapshot& snapshot, size_t input_size) {
  Require(snapshot.frames.size() * sizeof(Frame) + snapshot.text.size() <=
              input_size,
          "a snapshot is no larger than its ledger");
  for (const Snapshot::Site& site : snapshot.sites) {
    Require(site.stack < snapshot.stacks.size(), "a site has a stack");
    for (const Amount& amount : {site.allocated, site.live, site.at_peak}) {
      Require(amount.objects >= 0 && amount.bytes >= 0, "no value is negative");
    }
  }
  for (const Snapshot::Sample& sample : snapshot.samples) {
    Require(sample.site < snapshot.sites.size(), "a sample has a site");
  }
  for (const Snapshot::Label& label : snapshot.labels) {
    Require(label.value.offset + label.value.size <= snapshot.text.size(),
            "a string lies in the text");
  }
}

}  // namespace

std::vector<std::string> Seeds() {
  return {MakeLedger(1, 1 << 20), MakeLedger(12, 1 << 20),
          MakeLedger(150, 64 << 10), test::StoredVersion1Ledger(),
          test::LedgerWithEveryRecord().bytes()};
}

bool CheckInput(std::string_view input) {
  const StringSource source(input);
  Snapshot snapshot;
  const bool by_age = input.size() % 16 >= 8;
  if (TakeSnapshot(source, snapshot, {.samples = true}) != ReadStatus::kOk) {
    return false;
  }
  const auto is_old = [](const Snapshot::Sample& sample) {
    return sample.birth_monotonic_nanos < 9 * kNanosPerTick;
  };
  Require(!by_age || CountOnlySamples(snapshot, is_old),
          "samples can be chosen");
  CheckSnapshot(snapshot, input.size());

  FrameNames names(snapshot.frames);
  names.NameSyntheticFrames(snapshot);
  ProfileView view(snapshot);
  view.at_peak = snapshot.sites.size() % 2 == 1;
  view.monotonic_nanos = 1'000'000'000;
  ScratchVector<char> out;
  Require(EncodePprof(snapshot, names, view, out) &&
              EncodeText(snapshot, &names, view, out),
          "every snapshot can be encoded");
  return true;
}

}  // namespace heapsift::fuzz
