#include "profiler/tables/validator.h"

namespace heapsift {

std::string_view TablesValidator::Validate(const HeapTables& tables) {
  TablesValidator validator(tables);
  validator.CheckSamples();
  validator.CheckRegions();
  validator.CheckSites();
  return validator.broken_;
}

TablesValidator::Sum& TablesValidator::SumOf(Ref site) {
  if (sum_positions_.Find(site) == 0) {
    sums_.push_back({});
    sum_positions_.Set(site, sums_.size());
  }
  return sums_[sum_positions_.Find(site) - 1];
}

void TablesValidator::CheckSample(const SampleTable::Seen& seen) {
  const auto is_this = [&](Handle slot) { return slot == seen.slot; };
  Require(tables_.samples_.pool_.index().Find(SampleTable::HashOf(seen.address),
                                              is_this),
          "a live sample is in the index");
  Require(tables_.filter_->MayContain(reinterpret_cast<void*>(seen.address)),
          "a live sample is in the filter");
  Sum& sum = SumOf(seen.state.site);
  sites_with_samples_ += sum.samples++ == 0 ? 1 : 0;
  sum.weight.objects += seen.weight().objects;
  sum.weight.bytes += seen.weight().bytes;
  live_bytes_ += seen.weight().bytes;
}

void TablesValidator::CheckSamples() {
  const SampleTable& samples = tables_.samples_;
  const size_t blocks = samples.pool_.block_count();
  size_t live = 0;
  for (size_t number = 0; number < blocks; ++number) {
    for (size_t i = 0; i < SampleTable::Pool::kSlotsPerBlock; ++i) {
      const SampleTable::Seen seen =
          samples.Read(samples.pool_.FirstSlotOfBlock(number) + i);
      if (seen.state.site == 0) continue;
      ++live;
      CheckSample(seen);
    }
  }
  Require(live == samples.size(), "the count of samples is right");
  const size_t slots = blocks * SampleTable::Pool::kSlotsPerBlock;
  size_t free = 0;
  for (size_t shard = 0; shard < OwnShard::kCount; ++shard) {
    for (Handle slot = samples.pool_.first_free(shard);
         slot != 0 && free <= slots;
         slot = samples.Read(slot).address, ++free) {
      Require(samples.Read(slot).state.site == 0, "a listed slot is free");
    }
  }
  Require(live + free == slots, "each slot is live or listed as free");
  Require(live_bytes_ == tables_.records_.Live(),
          "the header's total is the samples' sum");
}

void TablesValidator::CheckRegions() {
  tables_.regions_.ForEach([this](const RegionTable::Seen& seen) {
    sites_with_samples_ += SumOf(seen.state.site).samples++ == 0 ? 1 : 0;
  });
}

void TablesValidator::CheckSite(Ref ref) {
  const SiteTable& sites = tables_.sites_;
  const v2::SiteRecord& site = sites.At(ref);
  const Sum sum = SumOf(ref);
  sites_with_samples_ -= sum.samples != 0 ? 1 : 0;
  Require(site.shape.kind != static_cast<uint8_t>(v2::SiteKind::kMalloc)
              ? site.counters.live.objects <= sum.samples * Weight::kOne
              : site.counters.live.objects == sum.weight.objects &&
                    site.counters.live.bytes == sum.weight.bytes,
          "a site's total is its samples' sum");
  const bool is_overflow = ref == sites.overflow_site_;
  Require(site.record.users == sum.samples + (is_overflow ? 1 : 0) +
                                   (ref == tables_.failure_site_ ? 1 : 0),
          "a site has a pin for each sample");
  const auto is_this = [ref](Handle found) { return found == ref; };
  Require(is_overflow || sites.index_.Find(sites.KeyOf(ref).hash, is_this),
          "a site is in the index");
}

void TablesValidator::CheckSites() {
  const Records& records = tables_.records_;
  uint64_t offset = sizeof(v2::Header);
  while (offset < records.header().preamble.end && broken_.empty()) {
    const Ref ref = offset / kWordSize;
    const auto& header = records.At<v2::RecordHeader>(ref);
    Require(header.size != 0, "a record has a size");
    if (header.type == v2::RecordType::kSite) CheckSite(ref);
    offset += header.size;
  }
  Require(sites_with_samples_ == 0, "no sample's site has retired");
}

}  // namespace heapsift
