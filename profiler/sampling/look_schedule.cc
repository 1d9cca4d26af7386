#include "profiler/sampling/look_schedule.h"

namespace heapsift {

void LookSchedule::Start(int64_t birth, uint64_t inherited_heap) {
  birth_ = birth;
  heap_at_look_ = inherited_heap;
  notable_rise_ = NotableRiseOver(inherited_heap);
  regular_due_ = birth + kFirstLookAge;
}

bool LookSchedule::MayLookEarly(Occasion occasion) const {
  return allowance_whole_.load(kRelaxed) - occasion.now <=
             (kExtraLooks - 1) * kTimeToEarnExtraLook ||
         occasion.heap >= high_heap_.load(kRelaxed);
}

void LookSchedule::NoteLook(Occasion occasion, uint64_t resident) {
  const bool is_high_heap = occasion.heap >= high_heap_;
  if (is_high_heap) high_heap_ = occasion.heap + NotableRiseOver(occasion.heap);
  // Half, since the rise that led to the look was only an estimate.
  const bool is_high_resident = resident > high_resident_;
  if (is_high_resident) {
    high_resident_ = resident + NotableRiseOver(resident) / 2;
  }
  if (occasion.now < regular_due_ && !is_high_heap && !is_high_resident) {
    allowance_whole_ =
        std::max(allowance_whole_.load(), occasion.now) + kTimeToEarnExtraLook;
  }
  has_answer_ = resident != 0;
  heap_at_look_ = occasion.heap;
  other_growth_ = 0;
  notable_rise_ = NotableRiseOver(std::max(resident, occasion.heap));
  regular_due_ =
      occasion.now + (occasion.now - birth_ < kYouth ? kPeriod / 2 : kPeriod);
}

}  // namespace heapsift
