#include "tests/growth/backend_scenes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Draws a leak's size, and declares it to grow evenly from `onset`.
double EvenLeak(Script& s, double onset = 0) {
  const double leak = s.LeakSize();
  s.Grows(leak, leak / (1 - onset));
  return leak;
}

// Leaks `amount` over the life, at a pace in proportion to `load`.
void LeakWithLoad(Script& s, double amount, const Curve& load) {
  constexpr int kSlices = 2000;
  double total = 0;
  for (int i = 0; i < kSlices; ++i) total += load((i + 0.5) / kSlices);
  double owed = 0;
  for (int i = 0; i < kSlices; ++i) {
    const double time = (i + 0.5) / kSlices;
    owed += amount * load(time) / total;
    while (owed > 0) {
      const double size = s.BlockSize();
      s.Allocate(time, size);
      owed -= size;
    }
  }
}

// Traffic, at most 1, with a narrow daily peak and a long night.
Curve DailyLoad(Script& s, double days) {
  const double offset = s.Uniform(0, 1);
  const double night = s.Uniform(0.1, 0.5);
  return [=](double t) {
    return std::lerp(night, 1, std::pow((1 + Wave(t, days, offset)) / 2, 2));
  };
}

// A structure built beside its last version, which is then freed.
void Rebuild(Script& s, double times, const Curve& size) {
  const double build = s.Uniform(0.05, 0.3) / times;
  for (int i = 0; i < times; ++i) {
    const double start = i / times;
    s.Fill(size(start), start, start + build, (i + 1) / times + build);
  }
}

// One buffer that realloc enlarges by `factor` to fit data that comes evenly.
size_t Append(Script& s, double start, double end, double data, double factor) {
  double capacity = std::min(data, s.BlockSize());
  const size_t block = s.Allocate(start, capacity);
  while (capacity < data) {
    s.Resize(block, std::lerp(start, end, capacity / data), capacity * factor);
    capacity *= factor;
  }
  return block;
}

// Growing kinds.

void AbandonedSessions(Script& s) {
  const double leak = EvenLeak(s);
  const Curve load = DailyLoad(s, s.Uniform(6, 30));
  const double active = leak * s.Uniform(0.05, 0.3);
  LeakWithLoad(s, leak, load);
  s.Follow([&](double t) { return active * load(t); }, Evict::kAny, 15);
}

void IndexRebuiltLarger(Script& s) {
  const double leak = EvenLeak(s);
  const double base = leak * s.Uniform(0.05, 0.4);
  Rebuild(s, s.Uniform(8, std::min(30.0, 18000 / leak)),
          [&](double t) { return base + leak * t; });
}

void KeyedStateOfRisingTraffic(Script& s) {
  const double leak = s.LeakSize();
  const double bend = s.Uniform(0.6, 1.7);
  const double scale = leak / std::expm1(bend);
  s.Grows(leak, scale * bend * std::exp(bend));
  s.Follow([&](double t) { return scale * std::expm1(bend * t); }, Evict::kAny,
           s.Uniform(0, 6));
}

// New words get rarer, by Heaps' law, but never stop.
void TermDictionary(Script& s) {
  const double leak = s.LeakSize();
  const double power = s.Uniform(0.5, 0.85);
  s.Grows(leak, leak * power);
  s.Follow([&](double t) { return leak * std::pow(t, power); });
}

void FramesLostAtEachJob(Script& s) {
  const double leak = EvenLeak(s);
  const int jobs = s.Count(15, 60);
  const double pool = leak * s.Uniform(0.03, 0.15);
  for (int job = 0; job < jobs; ++job) {
    const double start = (job + s.Uniform(0, 0.4)) / jobs;
    const double end = start + s.Uniform(0.2, 0.6) / jobs;
    s.Fill(pool * s.Uniform(0.5, 1.5), start, start + 0.05 / jobs, end);
    s.Fill(leak / jobs * s.Uniform(0.75, 1.25), start, end);
  }
}

// Every message leaves in the end, but they come faster than they go.
void MailQueueFallingBehind(Script& s) {
  const double onset = s.Uniform(0.1, 0.7);
  const double leak = EvenLeak(s, onset);
  const double usual = leak * s.Uniform(0.03, 0.3);
  const Curve noise = s.Wander(s.Count(40, 200));
  s.Follow(
      [&](double t) {
        return usual * (1 + 0.2 * noise(t)) + leak * Ramp(t, onset, 1);
      },
      Evict::kOldest, s.Uniform(4, 10));
}

// Many partitions, whose doublings fall at different times.
void PartitionOffsetVectors(Script& s) {
  const double leak = EvenLeak(s);
  const int partitions = s.Count(24, 128);
  for (int i = 0; i < partitions; ++i) {
    // Over staggered partitions, capacity comes to data / ln 2.
    const double data = leak / partitions * std::log(2.0);
    double full = std::exp2(-6 + (i + s.Uniform(0, 1)) / partitions);
    const size_t block = s.Allocate(0, data * full);
    while (full < 1) {
      s.Resize(block, full, data * full * 2);
      full *= 2;
    }
  }
}

void ConsoleLogBuffer(Script& s) {
  const double onset = s.Uniform(0, 0.5);
  const double leak = EvenLeak(s, onset);
  Append(s, onset, 1, leak, s.Uniform(1.02, 1.125));
}

void MetricLabelsOfManyHandlers(Script& s) {
  const int handlers = s.Count(30, 512);
  s.SetCallers([&s, handlers](double) { return s.Count(1, handlers) - 1; });
  const double leak = EvenLeak(s);
  const Curve noise = s.Wander(s.Count(30, 100));
  s.Fill(leak * s.Uniform(0, 0.5), 0, 0.02);
  LeakWithLoad(s, leak, [&](double t) { return 1 + 0.3 * noise(t); });
}

void LeakAfterConfigPush(Script& s) {
  const double onset = s.Uniform(0.4, 0.77);
  const double leak = EvenLeak(s, onset);
  const double warm = std::min(2000.0, leak * s.LogUniform(0.5, 4));
  s.Follow([&](double t) { return warm * Ramp(t, 0, 0.05); }, Evict::kAny, 3);
  s.Fill(leak, onset, 1);
}

void TombstonesSurviveCompaction(Script& s) {
  const double leak = EvenLeak(s);
  const double cycles = s.Uniform(7, 25);
  const double tooth = std::min(500.0, leak * s.Uniform(0.15, 0.7));
  s.Fill(leak, 0, 1);
  s.Follow([&](double t) { return tooth * Phase(t, cycles); });
}

void RetriesChangePace(Script& s) {
  const double leak = s.LeakSize();
  const double change = s.Uniform(0.25, 0.65);
  const double factor = s.LogUniform(2, 4);
  const double pace = s.Uniform(0, 1) < 0.5 ? factor : 1 / factor;
  s.Grows(leak, leak * pace / (change + pace * (1 - change)));
  LeakWithLoad(s, leak, [&](double t) { return t < change ? 1 : pace; });
}

void RingLostAtEachReconnect(Script& s) {
  const double leak = EvenLeak(s);
  const int reconnects = s.Count(16, 120);
  for (int i = 0; i < reconnects; ++i) {
    s.Allocate((i + s.Uniform(0, 1)) / reconnects, leak / reconnects);
  }
}

void BuildRecordsOnWorkdays(Script& s) {
  const double weeks = s.Uniform(3.5, 4.4);
  const double offset = s.Uniform(0, 1);
  LeakWithLoad(s, EvenLeak(s), [&](double t) {
    const bool weekday = Phase(t + offset, weeks) < 5.0 / 7;
    return weekday && Phase(t + offset, weeks * 7) < 0.45 ? 1 : 0.03;
  });
}

// An operator flushed it once, early on, and it has long outgrown that peak.
void NegativeCacheFlushedOnce(Script& s) {
  const double flush = s.Uniform(0.15, 0.38);
  const double leak = EvenLeak(s, flush);
  s.Fill(leak * flush / (1 - flush), 0, flush, flush);
  s.Fill(leak, flush, 1);
}

// Each caller is busy only for a while, and leaves a little behind.
void ResidueOfPassingTenants(Script& s) {
  const int tenants = s.Count(20, 500);
  s.SetCallers([&s, tenants](double t) {
    return static_cast<uint32_t>(t * tenants + s.Uniform(0, 8));
  });
  const double leak = EvenLeak(s);
  s.Fill(leak, 0, 1);
  s.Churn(leak * s.Uniform(0.03, 0.25), 0.02);
}

// Kinds that are not growing.

void PageCacheAtItsLimit(Script& s) {
  const double limit = s.HeldSize(10);
  const double full = s.LogUniform(0.05, 0.55);
  s.Follow([&](double t) { return limit * std::pow(Ramp(t, 0, full), 0.6); },
           Evict::kAny, s.Uniform(0, 9));
}

void ConnectionsByDay(Script& s) {
  const double days = s.LogUniform(4, 30);
  const Curve load = DailyLoad(s, days);
  const double peak = s.HeldSize(2 * days);
  s.Follow([&](double t) { return peak * load(t); }, Evict::kAny, days);
}

// Small segments merge into one large one, which soon expires.
void SegmentsMergedAndExpired(Script& s) {
  const double merges = s.Uniform(8, 30);
  const int kept = s.Count(1, 3);
  const double segment = s.HeldSize(merges) / (kept + 1);
  for (int i = 0; i < merges; ++i) {
    const double size = segment * s.Uniform(0.9, 1.1);
    s.Fill(size, i / merges, (i + 1) / merges, (i + 1.05) / merges);
    s.Hold((i + 1) / merges, (i + 1 + kept) / merges, size * 0.8);
  }
}

void TumblingWindows(Script& s) {
  const double windows = s.LogUniform(4, 40);
  const double size = s.HeldSize(windows);
  const double grace = s.Uniform(0, 0.3);
  for (int i = 0; i < windows; ++i) {
    s.Fill(size * s.Uniform(0.85, 1.15), i / windows, (i + 1) / windows,
           (i + 1 + grace) / windows);
  }
}

void GreylistWithLongRetention(Script& s) {
  const double retention = s.Uniform(0.15, 0.5);
  const Curve load = DailyLoad(s, s.Uniform(10, 30));
  const double level = std::max(25.0, s.HeldSize(1 / retention));
  s.Arrive(level / retention, load, [&](double) { return retention; });
}

void TranscodeJobs(Script& s) {
  const double pool = s.HeldSize(30);
  double start = 0;
  while (start < 1) {
    const double length = s.LogUniform(0.015, 0.1);
    s.Fill(pool * s.Uniform(0.4, 1), start, start + length / 5, start + length);
    start += length + s.Uniform(0, 0.03);
  }
}

void RelayOutageDrained(Script& s) {
  const double peak = std::max(50.0, s.HeldSize(8));
  const double down = s.Uniform(0.05, 0.4);
  const double up = down + s.Uniform(0.15, 0.35);
  const double drained = up + s.Uniform(0.02, 0.12);
  s.Churn(peak / 5, 0.03);
  s.Follow([&](double t) {
    return 0.8 * peak * (Ramp(t, down, up) - Ramp(t, up, drained));
  });
}

void ResolverCacheOfMixedTtls(Script& s) {
  const double longest = s.Uniform(0.05, 0.3);
  const double mean = longest / std::log(100.0);
  s.Arrive(
      s.HeldSize(1 / mean) / mean, [](double) { return 1; },
      [&](double) { return s.LogUniform(longest / 100, longest); });
}

void WorkerBuffersAtHighWater(Script& s) {
  const int workers = s.Count(2, 32);
  const double largest = s.HeldSize() / workers;
  for (int i = 0; i < workers; ++i) {
    Append(s, 0, s.LogUniform(0.02, 0.5), largest * 0.75, 2);
  }
}

void ShardsTakenOver(Script& s) {
  const double size = s.HeldSize(4);
  const double failover = s.Uniform(0.3, 0.85);
  const double share = s.Uniform(0.3, 0.7);
  s.Follow(
      [&](double t) {
        return size * std::lerp(share, 1, Ramp(t, failover, failover + 0.015));
      },
      Evict::kAny, s.Uniform(0, 3));
}

void LeakEndedByRollback(Script& s) {
  const double size = s.HeldSize();
  const double rollback = s.Uniform(0.3, 0.62);
  s.Fill(size * 0.9, s.Uniform(0, 0.2), rollback);
  s.Churn(size * 0.1, 0.02);
}

void BlocklistReloaded(Script& s) {
  const double reloads = s.LogUniform(4, 40);
  const double size = std::max(10.0, s.HeldSize(reloads) / 2);
  Rebuild(s, reloads, [&](double) { return size * s.Uniform(0.97, 1.03); });
}

// New callers take the place of old ones in a cache of fixed size.
void QueryCacheOfShiftingRoutes(Script& s) {
  const int routes = s.Count(4, 256);
  s.SetCallers([&s, routes](double t) {
    return static_cast<uint32_t>((t + s.Uniform(0, 1)) * routes);
  });
  const double size = s.HeldSize(12);
  s.Follow([&](double t) { return size * Ramp(t, 0, 0.04); }, Evict::kOldest,
           s.Uniform(3, 11));
}

void ReplayBacklogShrinking(Script& s) {
  const double size = s.HeldSize(5);
  const double left = s.Uniform(0.1, 0.7);
  s.Follow(
      [&](double t) { return size * Ramp(t, 0, 0.03) * std::pow(left, t); },
      Evict::kOldest, s.Uniform(0, 4));
}

// Readings pile up in one buffer until the uplink comes back.
void StoreAndForward(Script& s) {
  const double size = s.HeldSize();
  const double period = s.LogUniform(0.02, 0.15);
  const double factor = s.Uniform(1.1, 2);
  double start = 0;
  while (start < 1) {
    const double stretch = s.Uniform(0.6, 1.2);
    const double end = start + period * stretch;
    s.Resize(Append(s, start, end, size * stretch / factor, factor), end, 0);
    start = end;
  }
}

void SubscribersComeAndGo(Script& s) {
  const double size = s.HeldSize(25);
  const Curve slow = s.Wander(s.Count(16, 40));
  const Curve fast = s.Wander(200);
  s.Follow([&](double t) { return size * (0.7 + slow(t) / 5 + fast(t) / 15); },
           Evict::kAny, 10);
}

constexpr Script::Kind kKinds[] = {
    {"abandoned_sessions", AbandonedSessions},
    {"index_rebuilt_larger", IndexRebuiltLarger},
    {"keyed_state_of_rising_traffic", KeyedStateOfRisingTraffic},
    {"term_dictionary", TermDictionary},
    {"frames_lost_at_each_job", FramesLostAtEachJob},
    {"mail_queue_falling_behind", MailQueueFallingBehind},
    {"partition_offset_vectors", PartitionOffsetVectors},
    {"console_log_buffer", ConsoleLogBuffer},
    {"metric_labels_of_many_handlers", MetricLabelsOfManyHandlers},
    {"leak_after_config_push", LeakAfterConfigPush},
    {"tombstones_survive_compaction", TombstonesSurviveCompaction},
    {"retries_change_pace", RetriesChangePace},
    {"ring_lost_at_each_reconnect", RingLostAtEachReconnect},
    {"build_records_on_workdays", BuildRecordsOnWorkdays},
    {"negative_cache_flushed_once", NegativeCacheFlushedOnce},
    {"residue_of_passing_tenants", ResidueOfPassingTenants},
    {"page_cache_at_its_limit", PageCacheAtItsLimit},
    {"connections_by_day", ConnectionsByDay},
    {"segments_merged_and_expired", SegmentsMergedAndExpired},
    {"tumbling_windows", TumblingWindows},
    {"greylist_with_long_retention", GreylistWithLongRetention},
    {"transcode_jobs", TranscodeJobs},
    {"relay_outage_drained", RelayOutageDrained},
    {"resolver_cache_of_mixed_ttls", ResolverCacheOfMixedTtls},
    {"worker_buffers_at_high_water", WorkerBuffersAtHighWater},
    {"shards_taken_over", ShardsTakenOver},
    {"leak_ended_by_rollback", LeakEndedByRollback},
    {"blocklist_reloaded", BlocklistReloaded},
    {"query_cache_of_shifting_routes", QueryCacheOfShiftingRoutes},
    {"replay_backlog_shrinking", ReplayBacklogShrinking},
    {"store_and_forward", StoreAndForward},
    {"subscribers_come_and_go", SubscribersComeAndGo},
};

}  // namespace

std::unique_ptr<Scene> MakeBackendScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
