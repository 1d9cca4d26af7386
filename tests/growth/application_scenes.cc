#include "tests/growth/application_scenes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// A load that peaks at 1 each day. The life ends at any hour.
Curve Daily(Script& s, int days) {
  const double swing = s.Uniform(0.15, 0.45);
  const double hour = s.Uniform(0, 1);
  return [=](double t) { return 1 - swing + swing * Wave(t, days, hour); };
}

// A few of the callers make most of the calls.
void UseManyCallers(Script& s) {
  const int callers = s.Count(8, 400);
  s.SetCallers(
      [&s, callers](double) -> uint32_t { return s.Count(1, callers) - 1; });
}

// Evenly spaced times within the life, with a random phase.
std::vector<double> Schedule(Script& s, int count) {
  const double phase = s.Uniform(0.05, 0.95);
  std::vector<double> times(count);
  for (int i = 0; i < count; ++i) times[i] = (i + phase) / count;
  return times;
}

// Loses blocks at random, in proportion to `load`, and returns their total.
// The load's mean from `settled` to the end gives the present rate.
double Lose(Script& s, const Curve& load, double settled = 0) {
  constexpr int kSlices = 2000;
  std::vector<double> sums(kSlices + 1);
  for (int i = 0; i < kSlices; ++i) {
    sums[i + 1] = sums[i] + load((i + 0.5) / kSlices);
  }
  const double leak = s.LeakSize();
  for (double lost = 0; lost < leak;) {
    const double size = std::min(s.BlockSize(), leak - lost + 1e-9);
    const double point = s.Uniform(0, sums.back());
    const auto end = std::lower_bound(sums.begin() + 1, sums.end(), point);
    s.Allocate((end - sums.begin() - 0.5) / kSlices, size);
    lost += size;
  }
  const double early = sums[static_cast<size_t>(settled * kSlices)];
  s.Grows(leak, leak * (1 - early / sums.back()) / (1 - settled));
  return leak;
}

// Leaks.

// Sessions are freed at logout, and some users just close the tab.
void AbandonedSessions(Script& s) {
  const Curve load = Daily(s, s.Count(3, 30));
  const double active = Lose(s, load) * s.LogUniform(0.05, 0.5);
  const double stay = s.LogUniform(0.004, 0.02);
  s.Arrive(std::min(active / stay, 3000.0), load,
           [&](double) { return s.Exponential(stay); });
}

// A metric is labelled by URL. New URLs get rarer but never run out.
void LabelCardinality(Script& s) {
  const double leak = s.LeakSize();
  const double power = s.Uniform(0.6, 0.9);
  s.Fill(leak * s.Uniform(0, 0.5), 0, 0.01);
  s.Follow([=](double t) { return leak * std::pow(t, power); });
  s.Grows(leak, leak * power);
}

// Each reload of the routes leaves part of the old set pinned by a listener.
void PinnedOnReload(Script& s) {
  const double leak = s.LeakSize();
  const int reloads = s.Count(8, 80);
  const double routes = leak / reloads * s.Uniform(0, 3);
  for (const double t : Schedule(s, reloads)) {
    s.Fill(leak / reloads, t, t + 0.0005);
    s.Fill(routes, t, t + 0.0005, t + 1.0 / reloads + 0.001);
  }
  s.Grows(leak, leak);
}

// A decoder's error path drops frames, and corrupt input comes in runs.
void FramesLostOnError(Script& s) {
  const double leak = s.LeakSize();
  const double frame = std::min(s.LogUniform(0.6, 6), leak / 40);
  const int runs = s.Count(20, 150);
  std::vector<double> starts(runs);
  for (int i = 0; i < runs; ++i) starts[i] = (i + s.Uniform(0, 0.9)) / runs;
  const int frames = std::ceil(leak / frame);
  for (int i = 0; i < frames; ++i) {
    const double start = starts[static_cast<size_t>(s.Uniform(0, runs))];
    s.Allocate(start + s.Uniform(0, 0.1) / runs, frame);
  }
  const double decode = s.LogUniform(0.0005, 0.003);
  for (const double t : Schedule(s, 4000)) {
    s.Hold(t, t + s.Exponential(decode), frame);
  }
  s.Grows(frames * frame, frames * frame);
}

// One allocator serves the weights and a handler that keeps its outputs.
void RetainedTensors(Script& s) {
  const double start = s.Uniform(0.05, 0.6);
  const double leak = Lose(
      s, [=](double t) { return t > start; }, start);
  const double weights = leak * s.LogUniform(0.3, 4);
  const int layers = s.Count(12, 100);
  for (const double t : Schedule(s, layers)) {
    s.Allocate(t * 0.02, weights / layers);
  }
  s.Churn(leak * s.Uniform(0.01, 0.08), 0.04);
}

// A child's output is appended to one buffer that nobody reads.
void CapturedOutput(Script& s) {
  const double leak = s.LeakSize();
  const double factor = s.Uniform(1.05, 1.25);
  const int reallocs = std::log(leak / 0.01) / std::log(factor);
  const double rate = leak / (1 + s.Uniform(0.05, 0.95) * (factor - 1));
  const size_t buffer = s.Allocate(0, 0.01);
  for (int left = reallocs; left >= 0; --left) {
    const double capacity = leak / std::pow(factor, left);
    s.Resize(buffer, capacity / factor / rate, capacity);
  }
  s.Grows(leak, rate);
}

// An agent queues spans through a short outage, then through an endless one.
void CollectorGone(Script& s) {
  const double leak = s.LeakSize();
  const double gone = s.Uniform(0.35, 0.68);
  const double rate = leak / (1 - gone);
  const double blip = s.Uniform(0.05, 0.25);
  const double back = blip + s.Uniform(0.01, 0.06);
  s.Fill(rate * (back - blip), blip, back, back + 0.002);
  s.Arrive(
      rate, [=](double t) { return t < gone; }, [](double) { return 0.003; });
  s.Fill(leak, gone, 1);
  s.Grows(leak, rate);
}

// A live encoder runs a little slower than its input. Every frame is freed.
void EncoderFallsBehind(Script& s) {
  const double leak = s.LeakSize();
  const double start = s.Uniform(0, 0.5);
  const double turnovers = s.LogUniform(2, std::min(40.0, 8000 / leak));
  const Curve jitter = s.Wander(s.Count(20, 100));
  s.Follow(
      [&](double t) {
        return leak * (Ramp(t, start, 1) + 0.02 * (1 + jitter(t)));
      },
      Evict::kOldest, turnovers);
  s.Grows(leak, leak / (1 - start));
}

// An index is rebuilt beside the old one, and keeps deleted documents.
void IndexKeepsTombstones(Script& s) {
  const double leak = s.LeakSize();
  const double base = leak * s.LogUniform(0.2, 1.5);
  const int builds = s.Count(6, 30);
  const double build = s.Uniform(0.03, 0.2) / builds;
  const std::vector<double> times = Schedule(s, builds);
  const int segments = s.Count(20, 400);
  for (int i = 0; i <= builds; ++i) {
    const double birth = i == 0 ? 0 : times[i - 1];
    const double death = i == builds ? kNever : times[i] + build;
    const double size = (base + leak * i / builds) / segments;
    for (int j = 0; j < segments; ++j) {
      s.Hold(birth + build * j / segments, death, size);
    }
  }
  s.Grows(leak, leak);
}

// Half-open WebSockets pile up under a daily tide of healthy ones.
void HalfOpenSockets(Script& s) {
  const int days = s.Count(4, 30);
  const Curve load = Daily(s, days);
  const double leak = Lose(s, load);
  const double peak = std::min(5000.0 / days, leak * s.LogUniform(0.4, 2));
  s.Follow([&](double t) { return peak * load(t); }, Evict::kAny);
}

// A nightly report frees most of what it loads.
void NightlyReportResidue(Script& s) {
  const double leak = s.LeakSize();
  const int nights = s.Count(6, 30);
  const double work = s.LogUniform(1, std::min(15.0, 4500 / leak));
  const double run = s.Uniform(0.01, 0.05) / nights;
  for (const double t : Schedule(s, nights)) {
    s.Fill(leak / nights, t, t + run);
    s.Fill(leak / nights * work * s.Uniform(0.7, 1.3), t, t + run, t + 2 * run);
  }
  s.Grows(leak, leak);
}

// Each reconnect starts one more poller, and every poller keeps its replies.
void StackedPollers(Script& s) {
  const double leak = s.LeakSize();
  const double linear = s.Uniform(0.1, 0.7);
  s.Follow([=](double t) { return leak * t * std::lerp(t, 1.0, linear); });
  s.Grows(leak, leak * (2 - linear));
}

// A daemon reallocs each sensor's history to add readings, and never trims it.
void SensorHistories(Script& s) {
  const double leak = s.LeakSize();
  const int sensors = s.Count(4, 300);
  const int appends = s.Count(30, 250);
  std::vector<double> shares(sensors);
  double sum = 0;
  for (double& share : shares) sum += share = s.LogUniform(1, 10);
  for (const double share : shares) {
    const size_t history = s.Allocate(0, 0.001);
    int chunks = 0;
    for (const double t : Schedule(s, appends)) {
      s.Resize(history, t, leak * share / sum * ++chunks / appends);
    }
  }
  s.Grows(leak, leak);
}

// A script engine collects garbage while closures gather in a global.
void ReachableClosures(Script& s) {
  const double leak = Lose(s, [](double) { return 1; });
  const int collections = s.Count(8, 100);
  const double garbage =
      std::min(leak * s.LogUniform(0.1, 1), 3500.0 / collections);
  for (const double t : Schedule(s, collections)) {
    s.Fill(garbage, std::max(0.0, t - 1.0 / collections), t, t);
    if (t + 1.0 / collections > 1) s.Fill(garbage, t, t + 1.0 / collections);
  }
}

// An intranet application logs every query, and idles at night and weekends.
void DebugQueryLog(Script& s) {
  UseManyCallers(s);
  const int days = 7 * s.Count(2, 4);
  const double shift = s.Uniform(0, 1);
  const double idle = s.Uniform(0, 0.1);
  Lose(s, [=](double t) {
    const bool weekday = Phase(t + shift, days / 7.0) < 5.0 / 7;
    return weekday && Phase(t + shift, days) < 0.4 ? 1 : idle;
  });
}

// A handler leaks on every call, and a balancer changes the host's share.
void TrafficShifted(Script& s) {
  UseManyCallers(s);
  const double when = s.Uniform(0.25, 0.65);
  const double ratio = s.LogUniform(0.3, 4);
  const Curve noise = s.Wander(s.Count(20, 100));
  const auto load = [&](double t) {
    return (t < when ? 1 : ratio) * (1 + 0.5 * noise(t));
  };
  s.Churn(Lose(s, load, when) * s.Uniform(0.01, 0.08), 0.04);
}

// Non-leaks.

// Thumbnails fill a cache ever more slowly, until it reaches its limit.
void ThumbnailCache(Script& s) {
  const double turnovers = s.LogUniform(0.3, 20);
  const double limit = s.HeldSize(2 * turnovers + 2);
  const double full = s.Uniform(0.03, 0.5);
  const double power = s.Uniform(0.5, 1);
  s.Follow([=](double t) { return limit * std::pow(Ramp(t, 0, full), power); },
           Evict::kAny, turnovers);
}

// Each model is loaded at its first request, and stays.
void LazyModels(Script& s) {
  const double total = s.HeldSize();
  const int models = s.Count(2, 10);
  const double warm = s.Uniform(0.1, 0.55);
  for (int i = 0; i < models; ++i) {
    const double asked = s.LogUniform(0.005, warm);
    const int layers = s.Count(8, 60);
    const double layer = total / models / layers * s.LogUniform(0.4, 2.5);
    for (const double t : Schedule(s, layers)) {
      s.Allocate(asked + t * 0.004, layer);
    }
  }
  s.Churn(total * 0.02, 0.01);
}

// Sessions arrive with the day's load and expire after a fixed time.
void ExpiringSessions(Script& s) {
  const int days = s.Count(4, 30);
  const double ttl = s.LogUniform(0.1, 1) / days;
  const Curve load = Daily(s, days);
  s.Arrive(s.HeldSize(2 / ttl) / ttl, load, [=](double) { return ttl; });
}

// A time-series head grows until its older chunks are written out.
void HeadCompaction(Script& s) {
  const double cycles = s.LogUniform(4.5, 60);
  const double block = s.HeldSize(2 * cycles);
  s.Arrive(
      block * cycles, [](double) { return 1; },
      [=](double t) { return (1.5 - Phase(t, cycles)) / cycles; });
}

// A suggester is rebuilt beside the old one, at much the same size.
void SuggesterSwap(Script& s) {
  const double builds = s.LogUniform(4, 40);
  const double size = s.HeldSize(2 * builds + 2);
  const double build = s.Uniform(0.03, 0.3) / builds;
  for (int i = 0; i < builds; ++i) {
    const double t = i / builds;
    s.Fill(size * s.Uniform(0.95, 1.05), t, t + build, t + 1 / builds + build);
  }
}

// Viewers join each broadcast and leave after it.
void LiveAudiences(Script& s) {
  const int shows = s.Count(5, 30);
  const double audience = s.HeldSize(2 * shows + 4);
  s.Churn(audience * s.Uniform(0.05, 0.3), 0.05);
  for (const double t : Schedule(s, shows)) {
    const double length = s.Uniform(0.15, 0.5) / shows;
    s.Fill(audience * s.Uniform(0.4, 1), t, t + length / 3, t + length);
  }
}

// Each thread's scratch buffer doubles to fit a request, up to a limit.
void ScratchHighWater(Script& s) {
  const int threads = s.Count(4, 128);
  const double limit = s.HeldSize() / threads;
  const double warm = s.Uniform(0.05, 0.55);
  for (int i = 0; i < threads; ++i) {
    const size_t buffer = s.Allocate(0, limit / 64);
    double t = warm * s.LogUniform(0.05, 1) / 729;
    for (int left = 5; left >= 0; --left) {
      t *= 3;
      s.Resize(buffer, t, std::ldexp(limit, -left));
    }
  }
}

// A log shipper's queue grows through an outage, then drains.
void ShipperCatchesUp(Script& s) {
  const double backlog = s.HeldSize(8);
  const double down = s.Uniform(0.05, 0.45);
  const double up = down + s.Uniform(0.05, 0.3);
  const double drained = up + s.Uniform(0.01, 0.12);
  s.Follow([=](double t) {
    return backlog * (Ramp(t, down, up) - Ramp(t, up, drained));
  });
  s.Churn(backlog * s.Uniform(0.01, 0.05), 0.02);
}

// Tracing kept every request until it was switched off.
void TracingSwitchedOff(Script& s) {
  UseManyCallers(s);
  const double kept = s.LeakSize();
  const double on = s.Uniform(0, 0.3);
  s.Fill(kept, on, on + s.Uniform(0.1, 0.3));
  s.Churn(kept * s.Uniform(0.01, 0.08), 0.04);
}

// A language model's attention cache grows with each reply and goes with it.
void AttentionCaches(Script& s) {
  const int slots = s.Count(4, 64);
  const double longest = s.HeldSize() / slots * 3;
  const double reply = s.LogUniform(0.035, 0.1);
  const Curve idle = s.Wander(s.Count(10, 60));
  for (int i = 0; i < slots; ++i) {
    double t = s.Uniform(0, reply);
    while (t < 1) {
      const int pages = s.Count(2, 32);
      const double end = t + reply * pages / 32;
      for (int page = 0; page < pages; ++page) {
        s.Hold(t + reply * page / 32, end, longest / 32);
      }
      t = end + s.Exponential(reply * 0.3 * (1.1 + idle(t)));
    }
  }
}

// A rewind window keeps the latest segments, whose bitrate varies.
void RewindWindow(Script& s) {
  const double window = s.LogUniform(0.02, 0.3);
  const int segments = s.Count(500, 5000);
  const double size = s.HeldSize() / (window * segments);
  const Curve bitrate = s.Wander(s.Count(30, 200));
  for (const double t : Schedule(s, segments)) {
    s.Hold(t, t + window, size * (1 + 0.4 * bitrate(t)));
  }
}

// Interpreters bloat, and each is replaced after a number of requests.
void RecycledInterpreters(Script& s) {
  UseManyCallers(s);
  const int workers = s.Count(2, 12);
  const double term = s.LogUniform(0.03, 0.22);
  const double bloat = s.HeldSize(3 / term) / workers;
  for (int i = 0; i < workers; ++i) {
    for (double t = 0; t < 1;) {
      const double end = t + term * s.Uniform(0.7, 1.3);
      s.Fill(bloat * 0.3, t, t + term * 0.02, end);
      s.Fill(bloat * 0.7, t, end, end);
      t = end;
    }
  }
}

// A query cache is emptied at each commit and soon fills again.
void QueryCacheInvalidated(Script& s) {
  const double commits = s.LogUniform(3.5, 40);
  const double limit = s.HeldSize(2 * commits + 2);
  const double refill = s.Uniform(0.05, 0.3);
  s.Follow([=](double t) {
    return -limit * std::expm1(-Phase(t, commits) / refill);
  });
}

// An operator raises the size of a pool whose connections are renewed.
void PoolEnlarged(Script& s) {
  const double turnovers = s.LogUniform(0.5, 15);
  const double size = s.HeldSize(2 * turnovers + 2);
  const double before = s.Uniform(0.25, 0.7);
  const double when = s.Uniform(0.15, 0.6);
  const double done = when + s.LogUniform(0.002, 0.05);
  s.Follow(
      [=](double t) {
        return size * std::lerp(before, 1.0, Ramp(t, when, done));
      },
      Evict::kOldest, turnovers);
}

// Telemetry is appended to one buffer by realloc until it is uploaded.
void UploadBatch(Script& s) {
  const double size = s.LogUniform(10, 500);
  const double period = s.LogUniform(0.01, 0.22);
  const int appends = s.Count(8, 200);
  for (double t = 0; t < 1;) {
    const double length = period * s.Uniform(0.85, 1.15);
    const size_t batch = s.Allocate(t, size / appends);
    for (int i = 1; i < appends; ++i) {
      s.Resize(batch, t + length * i / appends, size * (i + 1) / appends);
    }
    t += length;
    s.Resize(batch, t, 0);
  }
}

// Templates are compiled at first use, and there are only so many.
void CompiledTemplates(Script& s) {
  UseManyCallers(s);
  const double total = s.HeldSize();
  const double wait = s.LogUniform(0.01, 0.09);
  for (double made = 0; made < total;) {
    const double size = s.BlockSize();
    s.Allocate(s.Exponential(wait), size);
    made += size;
  }
  s.Churn(total * s.Uniform(0.01, 0.08), 0.04);
}

constexpr Script::Kind kKinds[] = {
    {"abandoned_sessions", AbandonedSessions},
    {"label_cardinality", LabelCardinality},
    {"pinned_on_reload", PinnedOnReload},
    {"frames_lost_on_error", FramesLostOnError},
    {"retained_tensors", RetainedTensors},
    {"captured_output", CapturedOutput},
    {"collector_gone", CollectorGone},
    {"encoder_falls_behind", EncoderFallsBehind},
    {"index_keeps_tombstones", IndexKeepsTombstones},
    {"half_open_sockets", HalfOpenSockets},
    {"nightly_report_residue", NightlyReportResidue},
    {"stacked_pollers", StackedPollers},
    {"sensor_histories", SensorHistories},
    {"reachable_closures", ReachableClosures},
    {"debug_query_log", DebugQueryLog},
    {"traffic_shifted", TrafficShifted},
    {"thumbnail_cache", ThumbnailCache},
    {"lazy_models", LazyModels},
    {"expiring_sessions", ExpiringSessions},
    {"head_compaction", HeadCompaction},
    {"suggester_swap", SuggesterSwap},
    {"live_audiences", LiveAudiences},
    {"scratch_high_water", ScratchHighWater},
    {"shipper_catches_up", ShipperCatchesUp},
    {"tracing_switched_off", TracingSwitchedOff},
    {"attention_caches", AttentionCaches},
    {"rewind_window", RewindWindow},
    {"recycled_interpreters", RecycledInterpreters},
    {"query_cache_invalidated", QueryCacheInvalidated},
    {"pool_enlarged", PoolEnlarged},
    {"upload_batch", UploadBatch},
    {"compiled_templates", CompiledTemplates},
};

}  // namespace

std::unique_ptr<Scene> MakeApplicationScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
