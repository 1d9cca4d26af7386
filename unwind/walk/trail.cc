#include "unwind/walk/trail.h"

#include <algorithm>
#include <iterator>

namespace heapsift {

Trail::Recorder::Recorder(Trail& trail, const Registers& start,
                          AddressRange readable)
    : trail_(trail), readable_(readable), sp_(start.sp()), fp_(start.fp()) {
  trail.Forget();
  trail.sp_ = sp_;
  trail.words_within_ = {UINT64_MAX, 0};
  trail.pc_ = start.pc();
  trail.fp_ = fp_;
  trail.needs_fp_ = false;
}

uint64_t Trail::Recorder::Read(uint64_t address) {
  is_usable_ = is_usable_ && word_count_ < kMostWords &&
               readable_.Contains(address, sizeof(uint64_t));
  if (!is_usable_) return 0;
  AddressRange& within = trail_.words_within_;
  within = {std::min(within.begin, address),
            std::max(within.end, address + sizeof(uint64_t))};
  trail_.words_[word_count_] = {address, LoadWord(address)};
  return trail_.words_[word_count_++].value;
}

void Trail::Recorder::Step(Rule rule) {
  constexpr uint64_t kWord = sizeof(uint64_t);
  // With a link register, the step after a guess depends on more than this.
  if (kHasLinkRegister && rule.is_guess()) is_usable_ = false;
  if (rule.from_fp()) {
    if (fp_address_ == 0) {
      trail_.needs_fp_ = true;
    } else {
      fp_ = Read(fp_address_);
    }
  }
  const uint64_t base = rule.from_fp() ? fp_ : sp_;
  const uint64_t record_end = base + rule.record_end();
  Read(record_end - kWord);
  if (rule.fp_slot() != Rule::kFpUnchanged) {
    fp_address_ = record_end - rule.fp_slot() * kWord;
  }
  sp_ = base + rule.cfa_offset();
}

void Trail::Recorder::Finish(absl::Span<const Frame> frames) {
  if (!is_usable_ || frames.size() > std::size(trail_.frames_)) return;
  std::ranges::copy(frames, trail_.frames_);
  trail_.depth_ = frames.size();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  trail_.word_count_ = word_count_;
}

}  // namespace heapsift
