#include "tests/growth/platform_scenes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "tests/growth/scene.h"
#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Leaves a leak 3 seconds of the shortest life.
constexpr double kLatestOnset = 0.7;

// Half of all leaks are there from the start.
double Onset(Script& s) {
  return s.Uniform(0, 1) < 0.5 ? 0 : s.Uniform(0.05, kLatestOnset);
}

// Traffic that peaks at 1 on each of `days` days.
Curve DailyLoad(Script& s, double days) {
  const double swing = s.Uniform(0.1, 0.4);
  const double offset = s.Uniform(0, 1);
  return [=](double t) { return 1 - swing + swing * Wave(t, days, offset); };
}

// Up to `most` callers, of which a few make most of the calls.
void SpreadCallers(Script& s, int most) {
  const int callers = s.Count(2, most);
  s.SetCallers([&s, callers](double) {
    return static_cast<uint32_t>(s.Count(1, callers));
  });
}

// A proxy's error path drops request buffers, in proportion to the traffic.
void ProxyErrorPath(Script& s) {
  const double leak = s.LeakSize();
  const int days = s.Count(3, 30);
  const Curve load = DailyLoad(s, days);
  const int steps = days * 48;
  double total = 0;
  for (int i = 0; i < steps; ++i) total += load((i + 0.5) / steps);
  for (int i = 0; i < steps; ++i) {
    const double due = leak * load((i + 0.5) / steps) / total;
    const int blocks = static_cast<int>(std::ceil(due * 4));
    for (int b = 0; b < blocks; ++b)
      s.Allocate((i + s.Uniform(0, 1)) / steps, due / blocks);
  }
  const double in_flight = std::min(leak / 2, s.HeldSize(100));
  s.Follow([=](double t) { return in_flight * load(t); }, Evict::kAny, 100);
  s.Grows(leak, leak);
}

// A broker trims its log until one consumer stops acknowledging.
void StalledConsumer(Script& s) {
  const double leak = s.LeakSize();
  const double stall = s.Uniform(0.25, kLatestOnset);
  const double rate = leak / (1 - stall);
  const double retention = s.LogUniform(0.01, 0.15);
  const double segment = std::min(leak / 40, s.LogUniform(0.25, 8));
  for (double t = 0; t < 1;) {
    s.Hold(t, t + retention < stall ? t + retention : kNever, segment);
    t += segment / rate * s.Uniform(0.5, 1.5);
  }
  s.Grows(leak, rate);
}

// An agent loses its stream buffers in each storm of reconnections.
void ReconnectStorms(Script& s) {
  const double leak = s.LeakSize();
  const double start = Onset(s);
  const int storms = s.Count(7, 50);
  const double gap = (1 - start) / storms;
  s.Churn(std::min(leak / 2, s.HeldSize(20)), 0.05);
  double skew = 0;  // Cancels over each pair of storms.
  for (int i = 0; i < storms; ++i) {
    skew = i % 2 == 1 ? -skew : i + 1 < storms ? s.Uniform(-0.6, 0.6) : 0;
    const double at = start + gap * (i + s.Uniform(0.1, 0.85));
    s.Fill(leak / storms * (1 + skew), at, at + gap * s.Uniform(0.01, 0.15));
  }
  s.Grows(leak, leak / (1 - start));
}

// A log shipper's one spool grows by realloc while its collector is away.
void ShipperSpool(Script& s) {
  const double leak = s.LeakSize();
  const double start = Onset(s);
  const double factor = s.Uniform(1.06, 1.25);
  const double rate = leak / (1 - start);
  const double usual = s.LogUniform(0.5, 8);
  const size_t spool = s.Allocate(0, usual);
  for (double size = usual; size < usual + leak; size *= factor) {
    s.Resize(spool, start + (size - usual) / rate, size * factor);
  }
  s.Grows(leak, rate);
}

// A game server never closes the rooms whose last player timed out.
void ZombieRooms(Script& s) {
  const double leak = s.LeakSize();
  const int zombies = s.Count(30, 150);
  const int rooms_each = s.Count(3, 12);
  const double match = s.LogUniform(0.003, 0.04);
  const double part = leak / zombies / 4;
  for (int i = 0; i < zombies * rooms_each; ++i) {
    const int turn = i / rooms_each;
    const double open = (turn + s.Uniform(0, 1)) / zombies;
    const double close =
        i % rooms_each == 0 ? kNever : open + match * s.Uniform(0.5, 1.5);
    for (int p = 0; p < 4; ++p) s.Hold(open, close, part);
  }
  s.Grows(leak, leak);
}

// A metrics registry gains a series for each new label value, ever more slowly.
void LabelCardinality(Script& s) {
  const double leak = s.LeakSize();
  const double power = s.Uniform(0.55, 0.9);
  SpreadCallers(s, 500);
  s.Fill(leak * s.LogUniform(0.05, 1), 0, 0.01);
  s.Follow([=](double t) { return leak * std::pow(t, power); });
  s.Grows(leak, leak * power);
}

// A controller adds a watch at each resync, and each unread watch queues
// events.
void DuplicateWatches(Script& s) {
  const double leak = s.LeakSize();
  const double start = Onset(s);
  const double power = s.Uniform(1.5, 2.2);
  s.Churn(std::min(leak, s.HeldSize(75)), 0.02);
  s.Follow([=](double t) { return leak * std::pow(Ramp(t, start, 1), power); });
  s.Grows(leak, leak * power / (1 - start));
}

// A service registry copies its snapshot at each push, dead endpoints included.
void SnapshotTombstones(Script& s) {
  const double leak = s.LeakSize();
  const double live = leak * s.LogUniform(0.1, 2);
  const int pushes = s.Count(12, 100);
  const double shard = std::max((live + leak) / 300, s.LogUniform(0.1, 2));
  const double offset = s.Uniform(0.3, 0.9);
  for (int i = -1; i < pushes; ++i) {
    const double at = std::max(0.0, (i + offset) / pushes);
    const double retired = (i + 1.05 + offset) / pushes;
    for (int n = static_cast<int>((live + leak * at) / shard); n > 0; --n) {
      s.Hold(at + s.Uniform(0, 0.04 / pushes), retired, shard);
    }
  }
  s.Grows(leak, leak);
}

// Each long-lived connection appends to a replay buffer that is never trimmed.
void ReplayBuffers(Script& s) {
  const double leak = s.LeakSize();
  const double start = Onset(s);
  const int connections = s.Count(4, 100);
  const double step = std::max(
      leak / 10000, std::min(leak / connections / 10, s.LogUniform(0.03, 1)));
  for (int i = 0; i < connections; ++i) {
    const double share = 2 * (i + 0.5) / connections / connections;
    const size_t buffer = s.Allocate(s.Uniform(0, 1e-3), step);
    const int steps = static_cast<int>(std::lround(leak * share / step));
    for (int n = 0; n < steps; ++n) {
      const double done = (n + s.Uniform(0.2, 1)) / steps;
      s.Resize(buffer, std::lerp(start + 1e-3, 1.0, done), step * (n + 2));
    }
  }
  s.Grows(leak, leak / (1 - start));
}

// A scheduler frees each run's task records, except those of failed tasks.
void FailedTaskRecords(Script& s) {
  const double leak = s.LeakSize();
  const double runs = s.LogUniform(6, 60);
  const double working =
      std::min(leak * s.LogUniform(0.1, 1), s.HeldSize(runs));
  const double busy = s.Uniform(0.2, 0.9);
  for (int i = 0; i < runs; ++i) {
    const double built = (i + busy * 0.8) / runs;
    s.Fill(working * s.Uniform(0.8, 1.2), i / runs, built, (i + busy) / runs);
    s.Fill(leak / runs, i / runs, built);
  }
  s.Grows(leak, leak);
}

// A database's page cache fills, ever more slowly, and then evicts.
void PageCache(Script& s) {
  const double turnovers = s.LogUniform(0.3, 20);
  const double size = s.HeldSize(turnovers + 1);
  const double full = s.LogUniform(0.03, 0.5);
  SpreadCallers(s, 30);
  s.Follow(
      [=](double t) { return size * (1 - std::pow(1 - Ramp(t, 0, full), 2)); },
      Evict::kAny, turnovers);
}

// A broker keeps each message for a fixed time, under daily traffic.
void TimedRetention(Script& s) {
  const double retention = s.LogUniform(0.02, 0.3);
  const double flow = s.HeldSize(1 / retention) / retention;
  s.Arrive(flow, DailyLoad(s, s.LogUniform(3.5, 30)),
           [=](double) { return retention; });
}

// A storage engine fills a memtable, and frees it once it has been flushed.
void Memtables(Script& s) {
  const double flushes = s.LogUniform(4.5, 80);
  const double size = s.HeldSize(1.4 * flushes);
  for (double t = 0; t < 1;) {
    const double full = t + s.Uniform(0.7, 1.3) / flushes;
    s.Fill(size, t, full, full + s.Uniform(0.05, 0.3) / flushes);
    t = full;
  }
}

// A push gateway's sessions follow the day. Most are brief, and a few are long.
void PushSessions(Script& s) {
  const double longest = s.LogUniform(0.03, 0.3);
  const double flow = s.HeldSize(5 / longest) * 5 / longest;
  s.Arrive(flow, DailyLoad(s, s.LogUniform(3.5, 30)),
           [&s, longest](double) { return longest * s.LogUniform(0.01, 1); });
}

// A load balancer builds new routes at each deploy, and drains the old ones.
void RouteReloads(Script& s) {
  const double reloads = s.LogUniform(6, 60);
  const double size = s.HeldSize(1.4 * reloads);
  SpreadCallers(s, 20);
  for (double t = 0; t < 1;) {
    const double next = t + s.Uniform(0.2, 1.8) / reloads;
    const double drained = next + s.Uniform(0.03, 0.4) / reloads;
    s.Fill(size * s.Uniform(0.95, 1.05), t, t + 0.02 / reloads, drained);
    t = next;
  }
}

// A mail relay's queue backs up in an outage, and drains when it is over.
void DrainedBacklog(Script& s) {
  const double peak = s.HeldSize(5);
  const double usual = peak * s.LogUniform(0.02, 0.3);
  const double down = s.Uniform(0.1, 0.5);
  const double up = down + s.Uniform(0.03, 0.25);
  const double clear = up + s.Uniform(0.01, 0.12);
  const Curve noise = s.Wander(s.Count(20, 100));
  s.Follow(
      [=](double t) {
        return usual * (1 + 0.3 * noise(t)) +
               peak * (Ramp(t, down, up) - Ramp(t, up, clear));
      },
      Evict::kOldest, 4);
}

// Each worker doubles its scratch buffer until the largest request fits.
void WorkerScratch(Script& s) {
  const int workers = s.Count(8, 128);
  const double largest = s.LogUniform(1, 16);
  const double warm = s.LogUniform(0.05, 0.5);
  for (int i = 0; i < workers; ++i) {
    const double done = warm * s.Uniform(0.2, 1);
    const size_t buffer = s.Allocate(0, largest / 32);
    for (int n = 4; n >= 0; --n)
      s.Resize(buffer, done / std::pow(3, n), largest / (1 << n));
  }
}

// A cache node takes over a failed peer's shards, and keeps them.
void ShardTakeover(Script& s) {
  const double turnovers = s.LogUniform(0.5, 15);
  const double size = s.HeldSize(2 * turnovers + 2);
  const double added = s.Uniform(0.2, 1);
  const double at = s.Uniform(0.2, 0.6);
  const double moved = at + s.LogUniform(0.003, 0.06);
  const Curve noise = s.Wander(s.Count(20, 60));
  s.Follow(
      [=](double t) {
        return size * (Ramp(t, 0, 0.03) + added * Ramp(t, at, moved)) *
               (1 + 0.03 * noise(t));
      },
      Evict::kAny, turnovers);
}

// A build agent runs jobs of many sizes, and is idle between them.
void BuildJobs(Script& s) {
  const double jobs = s.LogUniform(8, 80);
  const double largest = s.HeldSize(0.7 * jobs);
  SpreadCallers(s, 100);
  s.Fill(largest * s.LogUniform(0.02, 0.5), 0, 0.01);
  for (double t = 0.01; t < 1;) {
    const double weight = s.LogUniform(0.2, 1);
    const double length = weight / jobs;
    const double built = t + length * s.Uniform(0.3, 0.95);
    s.Fill(largest * weight, t, built, t + length);
    t += length + s.Exponential(0.5 / jobs);
  }
}

// A query engine compiles each of a fixed set of statements on its first use,
// beside the short-lived plans of one-off queries.
void PreparedPlans(Script& s) {
  const double size = s.HeldSize(2);
  const double warm = s.LogUniform(0.05, 0.55);
  const double steep = s.Uniform(2, 6);
  SpreadCallers(s, 300);
  s.Follow(
      [=](double t) { return size * -std::expm1(-steep * Ramp(t, 0, warm)); });
  s.Churn(std::min(size / 5, s.HeldSize(200)), 0.01);
}

// The first ten leak.
constexpr Script::Kind kKinds[] = {
    {"proxy error path", ProxyErrorPath},
    {"stalled consumer", StalledConsumer},
    {"reconnect storms", ReconnectStorms},
    {"shipper spool", ShipperSpool},
    {"zombie rooms", ZombieRooms},
    {"label cardinality", LabelCardinality},
    {"duplicate watches", DuplicateWatches},
    {"snapshot tombstones", SnapshotTombstones},
    {"replay buffers", ReplayBuffers},
    {"failed task records", FailedTaskRecords},
    {"page cache", PageCache},
    {"timed retention", TimedRetention},
    {"memtables", Memtables},
    {"push sessions", PushSessions},
    {"route reloads", RouteReloads},
    {"drained backlog", DrainedBacklog},
    {"worker scratch", WorkerScratch},
    {"shard takeover", ShardTakeover},
    {"build jobs", BuildJobs},
    {"prepared plans", PreparedPlans},
};

}  // namespace

std::unique_ptr<Scene> MakePlatformScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
