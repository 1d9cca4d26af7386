#include "tests/growth/service_scenes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Growing.

// Most requests free their buffer. Those that fail, at a varying rate, do not.
void ErrorPath(Script& s) {
  const double leak = s.LeakSize();
  const Curve jitter = s.Wander(s.Count(20, 60));
  s.Churn(leak * s.LogUniform(0.01, 0.1), 0.005);
  s.Follow([&](double t) { return leak * (t + 0.008 * jitter(t)); });
  s.Grows(leak, leak);
}

// The leak and the working set both follow the day's traffic.
void DailyLeak(Script& s) {
  const double leak = s.LeakSize();
  const double days = s.LogUniform(5, 30);
  const double hour = s.Uniform(0, 1);
  const double swing = s.Uniform(0.4, 1) / (2 * std::numbers::pi * days);
  const double working = leak * s.Uniform(0, 0.15);
  s.Follow([&](double t) {
    return leak * (t + swing * (Wave(t, days, hour) - Wave(0, days, hour)));
  });
  s.Follow(
      [&](double t) { return working * (1 + Wave(t, days, hour + 0.25)); });
  s.Grows(leak, leak);
}

void LeakAfterConfigPush(Script& s) {
  const double leak = s.LeakSize();
  const double push = s.Uniform(0.25, 0.75);
  const double base = leak * s.LogUniform(0.05, 1.5);
  s.Follow([&](double t) { return base * Ramp(t, 0, 0.02); }, Evict::kAny, 2);
  s.Fill(leak, push, 1);
  s.Grows(leak, leak / (1 - push));
}

// A few handlers are popular, and there is a long tail.
void LeakInSharedHelper(Script& s) {
  const double leak = s.LeakSize();
  const int handlers = s.Count(30, 512);
  s.SetCallers([&s, handlers](double) { return s.Count(1, handlers) - 1; });
  s.Churn(leak * s.Uniform(0.01, 0.1), 0.02);
  s.Fill(leak, 0, 1);
  s.Grows(leak, leak);
}

void SessionsNeverClosed(Script& s) {
  const double leak = s.LeakSize();
  const double open = leak * s.LogUniform(0.1, 0.5);
  s.Churn(open, s.Uniform(0.015, 0.04));
  s.Fill(leak, 0, 1);
  s.Grows(leak, leak);
}

// Misses get rarer as it fills, but it is far from full.
void CacheStillFilling(Script& s) {
  const double leak = s.LeakSize();
  const double decay = s.Uniform(0.2, 0.7);
  const double full = leak / -std::expm1(-decay);
  s.Follow([&](double t) { return full * -std::expm1(-decay * t); },
           Evict::kAny, s.Uniform(0, 2));
  s.Grows(leak, decay * (full - leak));
}

// Every message is freed in its turn, but ever later.
void ConsumerFallsBehind(Script& s) {
  const double leak = s.LeakSize();
  const double onset = s.Uniform(0, 0.6);
  const Curve jitter = s.Wander(80);
  s.Follow(
      [&](double t) {
        return leak * (Ramp(t, onset, 1) + 0.03 * (1 + jitter(t)));
      },
      Evict::kOldest, s.Uniform(2, 8));
  s.Grows(leak, leak / (1 - onset));
}

void WarmUpThenLeak(Script& s) {
  const double leak = s.LeakSize();
  const double warm = std::min(2000.0, leak * s.LogUniform(0.5, 4));
  const double pace = s.LogUniform(0.005, 0.06);
  s.Follow([&](double t) { return warm * -std::expm1(-t / pace) + leak * t; });
  s.Grows(leak, leak);
}

void ReconnectStorms(Script& s) {
  const double leak = s.LeakSize();
  const int storms = s.Count(16, 60);
  for (int i = 0; i < storms; ++i) {
    const double start = (i + s.Uniform(0, 0.9)) / storms;
    const double lost = leak / storms * s.Uniform(0.7, 1.3);
    s.Fill(lost, start, start + 0.001);
    s.Fill(lost * s.Uniform(0, 2), start, start + 0.001, start + 0.004);
  }
  s.Grows(leak, leak);
}

// Each collection frees most wrappers, and leaves the floor higher.
void PinnedWrappers(Script& s) {
  const double leak = s.LeakSize();
  const double collections = s.LogUniform(8, 60);
  const double garbage = leak * s.Uniform(2, 4) / collections;
  s.Follow([&](double t) { return garbage * Phase(t, collections); });
  s.Fill(leak, 0, 1);
  s.Grows(leak, leak);
}

void LeakWithRisingTraffic(Script& s) {
  const double leak = s.LeakSize();
  const double bend = s.Uniform(0.15, 0.5);
  s.Follow([&](double t) { return leak * t * (1 - bend + bend * t); });
  s.Grows(leak, leak * (1 + bend));
}

void HalfMitigatedLeak(Script& s) {
  const double leak = s.LeakSize();
  const double fix = s.Uniform(0.2, 0.55);
  const double slowing = s.Uniform(2, 4);
  const double rate = leak / (slowing * fix + 1 - fix);
  s.Fill(rate * slowing * fix, 0, fix);
  s.Fill(rate * (1 - fix), fix, 1);
  s.Grows(leak, rate);
}

// Not growing.

void FullLruCache(Script& s) {
  const double full = s.LogUniform(0.04, 0.55);
  const double turnovers = s.LogUniform(1, 15);
  const double size = s.HeldSize(turnovers + 1);
  s.Follow([&](double t) { return size * Ramp(t, 0, full); }, Evict::kOldest,
           turnovers);
}

void DailySessions(Script& s) {
  const double days = s.LogUniform(4, 30);
  const double hour = s.Uniform(0, 1);
  const double swing = s.Uniform(0.2, 0.45);
  const double lifetime = s.Uniform(0.08, 0.2) / days;
  s.Arrive(
      s.HeldSize(1 / lifetime) * 1.5 / lifetime,
      [&](double t) { return 1 - swing + swing * Wave(t, days, hour); },
      [&](double) { return s.Exponential(lifetime); });
}

void DeployWarmUp(Script& s) {
  const double size = s.HeldSize();
  const double pace = s.LogUniform(0.01, 0.11);
  s.Follow([&](double t) { return size * -std::expm1(-t / pace); });
}

void OutageBacklogDrained(Script& s) {
  const double peak = std::max(30.0, s.HeldSize(4));
  const double start = s.Uniform(0.1, 0.6);
  const double repair = start + s.Uniform(0.05, 0.22);
  const double drained = repair + s.Uniform(0.01, 0.1);
  s.Churn(std::max(10.0, peak * 0.05), 0.02);
  s.Follow([&](double t) {
    return peak * (Ramp(t, start, repair) - Ramp(t, repair, drained));
  });
}

void LeakSwitchedOff(Script& s) {
  const double size = s.HeldSize();
  const double stop = s.Uniform(0.25, 0.65);
  s.Churn(size * 0.03, 0.01);
  s.Fill(size, stop * s.Uniform(0, 0.7), stop);
}

void CollectedWrappers(Script& s) {
  const double collections = s.LogUniform(4.5, 50);
  const double size = s.HeldSize(collections);
  const double survivors = s.Uniform(0.1, 0.6);
  s.Follow(
      [&](double t) {
        return size * std::lerp(survivors, 1.0, Phase(t, collections));
      },
      Evict::kAny);
}

// It grows at each new peak of demand until its limit, and never shrinks.
void ConnectionPool(Script& s) {
  const double size = s.HeldSize();
  const int peaks = s.Count(3, 10);
  const double last = s.Uniform(0.15, 0.55);
  for (int i = 0; i < peaks; ++i) {
    const double time = last * std::pow((i + s.Uniform(0, 1)) / peaks, 2);
    s.Fill(size / peaks, time, time + 0.002);
  }
}

void ExpiringCache(Script& s) {
  const double expiry = s.LogUniform(0.02, 0.12);
  const Curve traffic = s.Wander(60);
  s.Arrive(
      std::max(30.0, s.HeldSize(1 / expiry)) / expiry,
      [&](double t) { return 0.8 + 0.2 * traffic(t); },
      [&](double) { return expiry; });
}

void BuffersOfManyHandlers(Script& s) {
  const int handlers = s.Count(30, 512);
  const double lifetime = s.LogUniform(0.004, 0.04);
  s.SetCallers([&s, handlers](double) { return s.Count(1, handlers) - 1; });
  s.Churn(s.HeldSize(1 / lifetime), lifetime);
}

// The old copy is freed only when the new one has loaded.
void ReloadedRoutes(Script& s) {
  const double period = 1 / s.LogUniform(3.5, 25);
  const double size = s.HeldSize(1 / period + 1);
  const double loading = period * s.Uniform(0.02, 0.25);
  for (int i = 0; i * period < 1; ++i) {
    const double loaded = i * period + loading;
    s.Fill(size * s.Uniform(0.97, 1.03), i * period, loaded, loaded + period);
  }
}

// It takes over a dead peer's clients, and keeps them.
void Failover(Script& s) {
  const double size = std::max(20.0, s.HeldSize(8));
  const double own = s.Uniform(0.3, 0.7);
  const double when = s.Uniform(0.2, 0.72);
  const double done = when + s.LogUniform(0.002, 0.03);
  s.Follow(
      [&](double t) { return size * std::lerp(own, 1.0, Ramp(t, when, done)); },
      Evict::kAny, s.Uniform(0, 8));
}

// It refills quickly after each of several flushes at uneven times.
void InvalidatedCache(Script& s) {
  const int flushes = s.Count(4, 12);
  const double size = s.HeldSize(flushes + 1);
  const double refill = s.Uniform(0.15, 0.5) / flushes;
  double start = 0;
  for (int i = 1; i <= flushes + 1; ++i) {
    const double flush = (i + s.Uniform(-0.45, 0.05)) / flushes;
    s.Fill(size, start, start + refill, flush);
    start = flush;
  }
}

constexpr Script::Kind kKinds[] = {
    {"error_path", ErrorPath},
    {"daily_leak", DailyLeak},
    {"leak_after_config_push", LeakAfterConfigPush},
    {"leak_in_shared_helper", LeakInSharedHelper},
    {"sessions_never_closed", SessionsNeverClosed},
    {"cache_still_filling", CacheStillFilling},
    {"consumer_falls_behind", ConsumerFallsBehind},
    {"warm_up_then_leak", WarmUpThenLeak},
    {"reconnect_storms", ReconnectStorms},
    {"pinned_wrappers", PinnedWrappers},
    {"leak_with_rising_traffic", LeakWithRisingTraffic},
    {"half_mitigated_leak", HalfMitigatedLeak},
    {"full_lru_cache", FullLruCache},
    {"daily_sessions", DailySessions},
    {"deploy_warm_up", DeployWarmUp},
    {"outage_backlog_drained", OutageBacklogDrained},
    {"leak_switched_off", LeakSwitchedOff},
    {"collected_wrappers", CollectedWrappers},
    {"connection_pool", ConnectionPool},
    {"expiring_cache", ExpiringCache},
    {"buffers_of_many_handlers", BuffersOfManyHandlers},
    {"reloaded_routes", ReloadedRoutes},
    {"failover", Failover},
    {"invalidated_cache", InvalidatedCache},
};

}  // namespace

std::unique_ptr<Scene> MakeServiceScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
