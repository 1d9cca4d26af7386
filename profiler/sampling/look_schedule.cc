#include "profiler/sampling/look_schedule.h"

namespace heapsift {

void LookSchedule::Start(int64_t birth, uint64_t inherited_heap) {
  birth_ = birth;
  heap_at_look_ = inherited_heap;
  notable_rise_ = NotableRiseOver(inherited_heap);
  regular_due_ = birth + kFirstLookAge;
}

bool LookSchedule::MayLookEarly(Moment moment) const {
  return allowance_whole_.load(kRelaxed) - moment.now <=
             (kExtraLooks - 1) * kTimeToEarnExtraLook ||
         moment.heap >= high_heap_.load(kRelaxed);
}

void LookSchedule::NoteLook(Moment moment, uint64_t resident) {
  const bool is_high_heap = moment.heap >= high_heap_;
  if (is_high_heap) high_heap_ = moment.heap + NotableRiseOver(moment.heap);
  // Half, since the rise that led to the look was only an estimate.
  const bool is_high_resident = resident > high_resident_;
  if (is_high_resident) {
    high_resident_ = resident + NotableRiseOver(resident) / 2;
  }
  if (moment.now < regular_due_ && !is_high_heap && !is_high_resident) {
    allowance_whole_ =
        std::max(allowance_whole_.load(), moment.now) + kTimeToEarnExtraLook;
  }
  has_answer_ = resident != 0;
  heap_at_look_ = moment.heap;
  other_growth_ = 0;
  notable_rise_ = NotableRiseOver(std::max(resident, moment.heap));
  regular_due_ =
      moment.now + (moment.now - birth_ < kYouth ? kPeriod / 2 : kPeriod);
}

}  // namespace heapsift
