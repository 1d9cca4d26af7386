#include "cli/analysis/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "cli/analysis/rise.h"

namespace heapsift::cli {
namespace {

using Slot = v2::RegionSlot;
using History = std::span<const Snapshot::HistoryPoint>;

// Far less than a tick. It makes a birth count at its own moment.
constexpr double kInstant = 1e-6;

// What is still in use of one sample or region.
struct Birth {
  double time = 0;
  double bytes = 0;
  double variance = 0;
};

void AddBirths(const Capture& capture, const StartUps& start_ups,
               const Row& row, std::vector<Birth>& births) {
  const double started = start_ups.EndOf(*row.process);
  const auto add = [&](int64_t nanos, double bytes, double variance) {
    const double time = capture.SecondsAfterStart(nanos);
    births.push_back({time < started ? 0 : time, bytes, variance});
  };
  for (const Snapshot::Sample& sample : row.detail().samples) {
    add(sample.birth_monotonic_nanos, BytesOf(sample),
        VarianceOf(sample, static_cast<double>(sample.size)));
  }
  for (const Snapshot::Region& region : row.detail().regions) {
    if (!CountsAsHeld(*row.process, region)) continue;
    add(region.birth_monotonic_nanos,
        static_cast<double>(region.Is(Slot::kThread) ? Slot::kUsualStackSize
                                                     : region.size),
        0);
  }
}

std::vector<Birth> BirthsOf(const Capture& capture, const StartUps& start_ups,
                            std::span<const Row> rows) {
  std::vector<Birth> births;
  for (const Row& row : rows) AddBirths(capture, start_ups, row, births);
  return births;
}

// The variance that sampling gives each byte of a site, by its mean block.
double VariancePerByte(const Row& row) {
  const Amount& allocated = row.site->allocated;
  const auto interval =
      static_cast<double>(row.process->header.settings.coarser_interval());
  if (!row.is_malloc() || interval <= 1 || allocated.objects <= 0 ||
      allocated.bytes <= 0)
    return 0;
  const double size = static_cast<double>(allocated.bytes) /
                      static_cast<double>(allocated.objects);
  return size / std::expm1(size / interval);
}

// The sum of the births before a time.
class Survivors {
 public:
  explicit Survivors(std::vector<Birth> births) : sums_(std::move(births)) {
    std::ranges::sort(sums_, {}, &Birth::time);
    for (size_t i = 1; i < sums_.size(); ++i) {
      sums_[i].bytes += sums_[i - 1].bytes;
      sums_[i].variance += sums_[i - 1].variance;
    }
  }

  Birth Before(double time) const {
    const auto next = std::ranges::lower_bound(sums_, time, {}, &Birth::time);
    return next == sums_.begin() ? Birth() : *(next - 1);
  }
  Birth All() const { return sums_.empty() ? Birth() : sums_.back(); }

 private:
  std::vector<Birth> sums_;
};

// Sums what several sites held at the same moments.
class CurveBuilder {
 public:
  // Each of `rows` must then be added once.
  CurveBuilder(const Capture& capture, std::span<const Row> rows)
      : capture_(capture),
        start_ups_(capture),
        births_(BirthsOf(capture, start_ups_, rows)),
        all_(births_) {
    for (const double time : MomentsUntil(capture.SecondsLived()))
      curve_.points.push_back({time});
  }

  // `history` is of the sum of the rows, which are of one process.
  void Add(std::span<const Row> rows, History history);
  Curve Finish() &&;

 private:
  // `earlier_share` is how much of its first level it may have held before.
  void AddFreed(const Process& process, Curve history,
                std::vector<Birth> births, double variance_per_byte,
                double earlier_share);
  void GuessFreed();
  void FindYoung();

  const Capture& capture_;
  const StartUps start_ups_;
  Curve curve_;
  const std::vector<Birth> births_;
  const Survivors all_;
  double freed_ = 0;
  // Of the sites that have no history.
  std::vector<Birth> unwatched_;
  double unwatched_freed_ = 0;
};

// A sample makes a point just before it counts, and a history thins out with
// age. So where two points are further apart than that explains, whatever was
// allocated between them came just after the first, and most frees with it.
void CurveBuilder::AddFreed(const Process& process, Curve history,
                            std::vector<Birth> births, double variance_per_byte,
                            double earlier_share) {
  constexpr double kMostThinning = 0.1;  // Of a point's age.
  const Survivors survivors(std::move(births));
  const double now = curve_.now();
  std::vector<Curve::Point>& known = history.points;
  for (Curve::Point& point : known) {
    const double bytes = point.level - survivors.Before(point.time).bytes;
    // A float has rounded the level.
    point.freed_since = bytes > point.level * 1e-6 ? bytes : 0;
  }
  known.push_back({std::nextafter(now, 2 * now + 1), survivors.All().bytes});
  const auto freed_at = [&](double time) {
    const auto next =
        std::ranges::upper_bound(known, time, {}, &Curve::Point::time);
    if (next == known.begin()) return earlier_share * next->freed_since;
    if (next == known.end()) return 0.0;
    const Curve::Point& last = *(next - 1);
    const double change = next->freed_since - last.freed_since;
    const double gap = next->time - last.time;
    double share = (time - last.time) / gap;
    if (gap > kMostThinning * (now - last.time) ||
        (next - known.begin() > 1 &&
         IsPause(gap, last.time - (next - 2)->time)))
      share = 1;
    // Blocks are mostly freed as others replace them, perhaps of another size.
    const double kept = all_.Before(last.time).bytes;
    const double born = all_.Before(next->time).bytes - kept;
    if (change < 0 && born > 0) {
      const double born_by_then =
          (all_.Before(time + kInstant).bytes - kept) / born;
      share += std::min(born / -change, 1.0) * (born_by_then - share);
    }
    return last.freed_since + std::min(share, 1.0) * change;
  };
  const double started = start_ups_.EndOf(process);
  for (Curve::Point& point : curve_.points) {
    if (point.time == now) break;
    if (started == 0 && point.time < start_ups_.StartOf(process)) continue;
    const double bytes = freed_at(std::max(point.time, started));
    point.freed_since += bytes;
    point.freed_variance += bytes * variance_per_byte;
  }
}

void CurveBuilder::Add(std::span<const Row> rows, History history) {
  std::vector<Birth> births;
  double freed = 0;
  double variance = 0;
  for (const Row& row : rows) {
    const size_t first = births.size();
    AddBirths(capture_, start_ups_, row, births);
    auto gone = static_cast<double>(row.site->allocated.bytes);
    for (size_t i = first; i < births.size(); ++i) gone -= births[i].bytes;
    freed += std::max(gone, 0.0);
    variance += std::max(gone, 0.0) * VariancePerByte(row);
  }
  freed_ += freed;
  if (start_ups_.IsInDoubt(*rows.front().process)) {
    for (const Birth& birth : births)
      curve_.guessed_bytes += birth.time == 0 ? birth.bytes : 0;
  }
  if (Curve levels = LevelsOf(capture_, history); !levels.points.empty()) {
    // A site gets its history once it holds a few samples, if there is room.
    constexpr double kSamplesOfAHistory = 4;
    const Process& process = *rows.front().process;
    const double unnoticed =
        kSamplesOfAHistory *
        static_cast<double>(process.header.settings.interval) /
        std::max(levels.points.front().level, 1.0);
    AddFreed(process, std::move(levels), std::move(births),
             variance / std::max(freed, 1.0),
             process.histories_ran_out ? 1 : std::min(unnoticed, 1.0));
  } else if (freed > 0) {
    unwatched_.insert(unwatched_.end(), births.begin(), births.end());
    unwatched_freed_ += freed;
  }
}

// The blocks under an age, as far as they exceed the pace of older births.
double WorkingSet(const Survivors& survivors, double age, double now) {
  const double old = survivors.Before(now - age).bytes;
  const double since_start_up = old - survivors.Before((now - age) / 4).bytes;
  const double at_pace =
      age <= now / 2 ? since_start_up * age / (0.75 * (now - age)) : 0;
  return survivors.All().bytes - old - at_pace;
}

// By Little's law, the mean life of a block is the process's life, times the
// bytes that are young over the bytes freed. This finds the least age that is
// several such lives. It is the process's if there is none.
double YoungSeconds(const Survivors& survivors, double freed, double now) {
  constexpr double kLifetimes = 6;
  constexpr double kLeastShareOfLife = 1.0 / 64;
  constexpr double kGrowthOfAge = 1.1;
  double age = now;
  for (double less = now / 2; less > kLeastShareOfLife * now;
       less /= kGrowthOfAge) {
    if (less * freed < kLifetimes * now * WorkingSet(survivors, less, now))
      break;
    age = less;
  }
  return age;
}

// Without a history, young blocks may only have replaced others. As far as they
// exceed the pace of the births before them, they are taken for a working set
// that has always been there.
void CurveBuilder::GuessFreed() {
  const Survivors survivors(std::move(unwatched_));
  const Birth all = survivors.All();
  if (all.bytes == 0) return;
  const double now = curve_.now();
  const double young = YoungSeconds(survivors, unwatched_freed_, now);
  const double born = all.bytes - survivors.Before(now - young).bytes;
  const double working =
      std::min(WorkingSet(survivors, young, now), unwatched_freed_);
  if (working <= 0) return;
  curve_.guessed_bytes += working;
  for (Curve::Point& point : curve_.points) {
    if (point.time == now) break;
    const double replaced = all.bytes - survivors.Before(point.time).bytes;
    const double bytes = working * std::min(replaced / born, 1.0);
    point.freed_since += bytes;
    point.freed_variance += bytes * all.variance / all.bytes;
  }
}

// Temporaries make the mean life short even where long-lived blocks are freed
// too. Then more has been freed since a past moment than is young now.
void CurveBuilder::FindYoung() {
  constexpr double kMostOverYoung = 2;
  constexpr double kNoiseInSamples = 3;
  const double now = curve_.now();
  const double age = YoungSeconds(all_, freed_, now);
  const double young = all_.All().bytes - all_.Before(now - age).bytes;
  const double freed = std::min(curve_.At(now / 2).freed_since,
                                curve_.At(now * 2 / 3).freed_since);
  if (freed <= kMostOverYoung * young + kNoiseInSamples * curve_.sample_bytes)
    curve_.young_seconds = age;
}

Curve CurveBuilder::Finish() && {
  GuessFreed();
  // Each byte counts by how uncertain it is, so that one huge block does not
  // hide the many small ones beside it.
  double weights = 0;
  for (const Birth& birth : births_) {
    const double weight =
        birth.variance / std::max(birth.bytes * birth.bytes, 1.0);
    curve_.sample_bytes += weight * std::sqrt(birth.variance);
    weights += weight;
  }
  curve_.sample_bytes /= std::max(weights, 1.0);
  for (Curve::Point& point : curve_.points) {
    const Birth kept = &point == &curve_.points.back()
                           ? all_.All()
                           : all_.Before(point.time + kInstant);
    point.level = kept.bytes + point.freed_since;
    point.kept_variance = kept.variance;
  }
  if (freed_ > all_.All().bytes / 2) FindYoung();
  return std::move(curve_);
}

}  // namespace

bool CountsAsHeld(const Process& process, const Snapshot::Region& region) {
  return process.accounts ||
         !(region.Is(Slot::kOfAllocator) || region.Is(Slot::kInaccessible) ||
           (region.Is(Slot::kDetached) && !process.detached_threads_ran) ||
           (region.Is(Slot::kThread) &&
            region.generation < process.header.process.first_generation));
}

StartUps::StartUps(const Capture& capture) : capture_(capture) {
  // So many must have begun in each fifth of the life.
  constexpr int kFewestInAPart = 2;
  std::array<int, 5> begun = {};
  for (const Process& process : capture.processes) {
    // An attach starts a ledger, and no process.
    if (!process.live || !process.has_ledger() || &process == &capture.root() ||
        process.header.is_itself_attached())
      continue;
    const double share =
        StartOf(process) / std::max(capture.SecondsLived(), 1.0);
    ++begun[std::min(static_cast<size_t>(share * begun.size()),
                     begun.size() - 1)];
  }
  pile_up_ = std::ranges::min(begun) >= kFewestInAPart;
}

double StartUps::StartOf(const Process& process) const {
  return std::min(
      capture_.SecondsAfterStart(process.header.process.start_monotonic_nanos),
      capture_.SecondsLived());
}

double StartUps::EndOf(const Process& process) const {
  constexpr double kLeastSeconds = 1;
  if (pile_up_ || &process == &capture_.root()) return 0;
  const double start = StartOf(process);
  return start + std::max(kLeastSeconds,
                          kStartUpShare * (capture_.SecondsLived() - start));
}

Curve LevelsOf(const Capture& capture, History history) {
  // No history has more, unless it is damaged.
  constexpr size_t kMostPoints = 512;
  Curve levels;
  for (const Snapshot::HistoryPoint& point : history) {
    const double time = capture.SecondsAfterStart(point.monotonic_nanos);
    if (time <= capture.SecondsLived() && levels.points.size() < kMostPoints)
      levels.points.push_back({time, static_cast<double>(point.live_bytes)});
  }
  std::ranges::stable_sort(levels.points, {}, &Curve::Point::time);
  return levels;
}

Curve CurveOf(const Capture& capture, std::span<const Row> rows) {
  CurveBuilder builder(capture, rows);
  for (const Row& row : rows) {
    // A history counts reserved addresses, which would pass for freed.
    const bool reserves = std::ranges::any_of(
        row.detail().regions, [&](const Snapshot::Region& region) {
          return region.Is(Slot::kInaccessible) &&
                 !CountsAsHeld(*row.process, region);
        });
    builder.Add({&row, 1}, reserves ? History() : row.detail().history);
  }
  return std::move(builder).Finish();
}

Curve CurveOfHeap(const Capture& capture) {
  std::vector<Row> rows = Select(capture, {});
  std::erase_if(rows, [](const Row& row) {
    return !row.is_malloc() || row.process->is_paused();
  });
  CurveBuilder builder(capture, rows);
  for (auto first = rows.begin(); first != rows.end();) {
    const Process* process = first->process;
    const auto end = std::find_if(first, rows.end(), [&](const Row& row) {
      return row.process != process;
    });
    builder.Add({std::exchange(first, end), end}, process->heap_history);
  }
  return std::move(builder).Finish();
}

}  // namespace heapsift::cli
