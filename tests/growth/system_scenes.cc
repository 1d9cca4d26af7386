#include "tests/growth/system_scenes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Load that peaks at 1 once a day, and falls by a third or more at night.
Curve DailyLoad(Script& s, double days) {
  const double swing = s.Uniform(0.17, 0.42);
  const double offset = s.Uniform(0, 1);
  return [=](double t) { return 1 - swing + swing * Wave(t, days, offset); };
}

// Calls `run(start, end)` for uneven spans, about `count` of them in the life.
template <typename Run>
void Repeat(Script& s, double count, double jitter, Run run) {
  for (double start = 0; start < 1;) {
    const double end = start + (1 + jitter * s.Uniform(-1, 1)) / count;
    run(start, end);
    start = end;
  }
}

// A few callers are hot, and most are rare.
void UseManyCallers(Script& s) {
  const int callers = s.Count(24, 512);
  s.SetCallers(
      [&s, callers](double) -> uint32_t { return s.Count(1, callers) - 1; });
}

// Growing.

// Checkpoints trim a database's log, until a replica stalls and pins it.
void StalledReplica(Script& s) {
  const double leak = s.LeakSize();
  const double stall = s.Uniform(0.25, 0.72);
  const double checkpoints = s.Uniform(20, 70);
  const double rate = leak / (1 - stall);
  s.Follow([=](double t) {
    return rate * (Phase(std::min(t, stall), checkpoints) / checkpoints +
                   std::max(0.0, t - stall));
  });
  s.Grows(leak, rate);
}

// A broker's consumer falls behind, so the backlog grows though none of it
// stays.
void LaggingConsumer(Script& s) {
  const double leak = s.LeakSize();
  const double onset = s.Uniform(0, 0.6);
  const Curve in_flight = DailyLoad(s, s.Uniform(10, 30));
  const Curve level = [&](double t) {
    return leak * (Ramp(t, onset, 1) + 0.08 * in_flight(t));
  };
  s.Follow(level, Evict::kOldest, s.Uniform(4, 12));
  s.Grows(leak, leak / (1 - onset));
}

// A game server frees most of each match's entities.
void MatchLeftovers(Script& s) {
  const double leak = s.LeakSize();
  const double match = leak * s.Uniform(0.05, 0.25);
  Repeat(s, s.Uniform(20, 50), 0.4, [&](double start, double end) {
    const double loaded = std::lerp(start, end, 0.15);
    s.Fill(match * s.Uniform(0.8, 1.2), start, loaded,
           std::lerp(start, end, 0.9));
    s.Fill(leak * (end - start), loaded, end);
  });
  s.Grows(leak, leak);
}

// A proxy loses connections in step with its daily load.
void HalfClosedSockets(Script& s) {
  const double leak = s.LeakSize();
  const double days = s.Uniform(8, 30);
  const double offset = s.Uniform(0, 1);
  const double open = leak * s.Uniform(0.1, 0.4);
  s.Follow([=](double t) { return open * (0.7 + 0.3 * Wave(t, days, offset)); },
           Evict::kAny, 12);
  s.Follow([=](double t) {
    return leak * (t + 0.12 * Wave(t, days, offset - 0.25) / days);
  });
  s.Grows(leak, leak);
}

// A compile service meets new names ever more slowly, by Heaps' law.
void SymbolInterner(Script& s) {
  const double leak = s.LeakSize();
  const double power = s.Uniform(0.55, 0.85);
  s.Fill(leak * s.Uniform(0, 0.5), 0, 0.01);
  s.Follow([=](double t) { return leak * std::pow(t, power); });
  s.Grows(leak, leak * power);
}

// Training keeps each step's graph, and pauses to validate after each epoch.
void RetainedGraphs(Script& s) {
  const double leak = s.LeakSize();
  const double training = s.Uniform(0.5, 0.85);
  s.Fill(s.HeldSize(), 0, 0.02);
  Repeat(s, s.Uniform(8, 30), 0.05, [&](double start, double end) {
    s.Fill(leak * (end - start), start, std::lerp(start, end, training));
  });
  s.Grows(leak, leak);
}

// A metrics index gains labels, and is rebuilt beside its old copy.
void SeriesIndex(Script& s) {
  const double leak = s.LeakSize();
  const double base = leak * s.Uniform(0.1, 0.6);
  Repeat(s, s.Uniform(7, 16), 0.05, [&](double start, double end) {
    const double overlap = 0.06 * (end - start);
    s.Fill(base + leak * start, start, start + overlap, end + overlap);
    s.Fill(leak * (end - start), start, end, end + overlap);
  });
  s.Grows(leak, leak);
}

// A daemon's one array of events, which realloc extends by a small share.
void EventArray(Script& s) {
  const double leak = s.LeakSize();
  const double onset = s.Uniform(0, 0.4);
  const double factor = s.Uniform(1.04, 1.125);
  double size = s.BlockSize();
  const size_t array = s.Allocate(0, size);
  while (size < leak) {
    s.Resize(array, std::lerp(onset, 1.0, size / leak), size * factor);
    size *= factor;
  }
  s.Grows(size, leak / (1 - onset) * (1 + factor) / 2);
}

// Each room of a chat server keeps its transcript in a vector.
void RoomTranscripts(Script& s) {
  const double leak = s.LeakSize();
  const int rooms = s.Count(24, 150);
  const double factor = s.Count(1, 2) == 1 ? 1.5 : 2;
  // Rooms are staggered, so capacity is a steady multiple of content.
  const double content = leak / rooms * std::log(factor) / (factor - 1);
  double total = 0;
  for (int room = 0; room < rooms; ++room) {
    double size =
        content / 64 * std::pow(factor, (room + s.Uniform(0, 1)) / rooms);
    const size_t transcript = s.Allocate(0, size);
    while (size < content) {
      s.Resize(transcript, size / content, size * factor);
      size *= factor;
    }
    total += size;
  }
  s.Grows(total, leak);
}

// A string helper, used everywhere, misses a release now and then.
void MissedRelease(Script& s) {
  UseManyCallers(s);
  const double leak = s.LeakSize();
  const double onset = s.Uniform(0, 0.5);
  s.Churn(leak * s.Uniform(0.03, 0.15), 0.02);
  s.Fill(leak, onset, 1);
  s.Grows(leak, leak / (1 - onset));
}

// A script runtime collects at a multiple of a live set that keeps rising.
void RisingCollectorFloor(Script& s) {
  const double leak = s.LeakSize();
  const double base = leak * s.Uniform(0.1, 0.5);
  const double garbage = s.Uniform(0.1, 0.25);
  s.Fill(base, 0, 0.01);
  s.Fill(leak, 0, 1);
  Repeat(s, s.Uniform(20, 60), 0.3, [&](double start, double end) {
    s.Fill(garbage * (base + leak * start), start, end, end);
  });
  s.Grows(leak, leak * (1 + garbage / 2));
}

// Each reload of a gateway's routes strands the old table.
void StrandedRoutes(Script& s) {
  const double leak = s.LeakSize();
  Repeat(s, s.LogUniform(14, 70), 0.5, [&](double start, double end) {
    s.Fill(leak * (end - start), start, start + 0.001);
  });
  s.Grows(leak, leak);
}

// A service's sessions never expire, and its traffic keeps rising.
void RisingTraffic(Script& s) {
  const double leak = s.LeakSize();
  const double bend = s.Uniform(0.3, 0.9);
  s.Churn(leak * 0.04, 0.01);
  s.Follow([=](double t) { return leak * std::lerp(t, t * t, bend); });
  s.Grows(leak, leak * (1 + bend));
}

// An operator flushes an agent's spool and throttles it, but it still fills.
void ThrottledSpool(Script& s) {
  const double leak = s.LeakSize();
  const double flush = s.Uniform(0.3, 0.65);
  const double before = leak * s.Uniform(0.8, 2.5);
  s.Fill(before * 0.8, 0, flush, flush);
  s.Fill(before * 0.2, 0, flush);
  s.Fill(leak, flush, 1);
  s.Grows(leak, leak / (1 - flush));
}

// Not growing.

// A database's pool warms ever more slowly, reaches its cap, and then evicts.
void BufferPool(Script& s) {
  const double cap = s.HeldSize(6);
  const double full = s.Uniform(0.08, 0.55);
  s.Follow([=](double t) { return cap * std::pow(Ramp(t, 0, full), 0.6); },
           Evict::kAny, s.Uniform(0, 5));
}

// A full memtable is flushed while the next one fills.
void Memtables(Script& s) {
  const double flushes = s.LogUniform(5, 50);
  const double size = s.HeldSize(flushes);
  Repeat(s, flushes, 0.25, [&](double start, double end) {
    s.Fill(size, start, end, end + s.Uniform(0.05, 0.3) / flushes);
  });
}

// A broker queues through an outage, and then catches up.
void DrainedBacklog(Script& s) {
  const double peak = s.HeldSize(4);
  const double down = s.Uniform(0.1, 0.5);
  const double back = down + s.Uniform(0.1, 0.25);
  const double drained = back + s.Uniform(0.02, 0.12);
  s.Churn(10, 0.005);
  s.Follow([=](double t) {
    return peak * (Ramp(t, down, back) - Ramp(t, back, drained));
  });
}

// Players come with the evening, and more of them at weekends.
void OnlinePlayers(Script& s) {
  const double days = s.Uniform(22, 30);
  const double weekday = s.Uniform(0, 1);
  const double stay = s.Uniform(0.1, 0.25) / days;
  const Curve daily = DailyLoad(s, days);
  s.Arrive(
      s.HeldSize(1 / stay) / stay,
      [&](double t) {
        return daily(t) * (Phase(t + weekday, days / 7) < 0.3 ? 1 : 0.65);
      },
      [&](double) { return s.Exponential(stay); });
}

// A new model's tensors are loaded before the old one's are dropped.
void ModelSwaps(Script& s) {
  const double model = s.HeldSize(12) / 2 + 5;
  const int tensors = s.Count(8, 200);
  Repeat(s, s.Uniform(4, 12), 0.3, [&](double start, double end) {
    const double tensor = model / tensors * s.Uniform(0.97, 1.03);
    for (int i = 0; i < tensors; ++i) {
      s.Hold(start + 0.008 * i / tensors, end + 0.012, tensor);
    }
  });
}

// Each inference slot extends its attention cache until its request ends.
void AttentionCaches(Script& s) {
  const int slots = s.Count(4, 32);
  const double longest = 2 * s.HeldSize() / slots;
  for (int slot = 0; slot < slots; ++slot) {
    Repeat(s, 30, 0.9, [&](double start, double end) {
      const double page = longest * (end - start);
      const size_t cache = s.Allocate(start, page);
      for (int pages = 1; pages <= 16; ++pages) {
        s.Resize(cache, std::lerp(start, end, pages / 16.0),
                 pages < 16 ? page * (pages + 1) : 0);
      }
    });
  }
}

// Workers' scratch buffers double until they reach the largest request allowed.
void ScratchBuffers(Script& s) {
  const int workers = s.Count(2, 64);
  const double limit = s.HeldSize() / workers;
  const double settled = s.Uniform(0.1, 0.6);
  for (int worker = 0; worker < workers; ++worker) {
    const double full = settled * s.Uniform(0.2, 1);
    const size_t buffer = s.Allocate(0, limit / 64);
    for (int left = 5; left >= 0; --left) {
      s.Resize(buffer, full / std::pow(3, left), std::ldexp(limit, -left));
    }
  }
}

// A monitoring agent keeps a long window of points, and drops whole chunks.
void RetentionWindow(Script& s) {
  const double window = s.Uniform(0.1, 0.5);
  const double flow = s.HeldSize(1 / window) / window;
  Repeat(s, s.Uniform(6, 24) / window, 0, [&](double start, double end) {
    s.Fill(flow * (end - start), start, end, start + window);
  });
}

// A real leak, until its feature is switched off. What it lost stays lost.
void DisabledFeature(Script& s) {
  const double lost = s.HeldSize();
  const double on = s.Uniform(0, 0.3);
  s.Fill(lost, on, s.Uniform(on + 0.1, 0.68));
  s.Churn(lost * 0.03, 0.01);
}

// Compile jobs overlap, and build their trees through many callers.
void CompileJobs(Script& s) {
  UseManyCallers(s);
  const double jobs = s.LogUniform(30, 150);
  const double tree = s.HeldSize(jobs) / 2 + 5;
  s.Fill(tree, 0, 0.03);
  Repeat(s, jobs, 0.9, [&](double start, double) {
    const double work = s.LogUniform(0.2, 2.5);
    const double end = start + work / jobs;
    s.Fill(tree * work / 2, start, end, end + 0.3 / jobs);
  });
}

// An operator raises a cache's limit once, and it soon fills again.
void RaisedCacheLimit(Script& s) {
  const double cap = s.HeldSize(8);
  const double first = s.Uniform(0.3, 0.7);
  const double raised = s.Uniform(0.3, 0.72);
  const double full = raised + s.Uniform(0.005, 0.06);
  const Curve level = [=](double t) {
    return cap * std::lerp(Ramp(t, raised, full), Ramp(t, 0, 0.04), first);
  };
  s.Follow(level, Evict::kAny, s.Uniform(0, 7));
}

// Clients slowly leave a server that its balancer no longer favours.
void DrainingServer(Script& s) {
  const double peak = s.HeldSize(6);
  const double turn = s.Uniform(0.15, 0.6);
  const double decay = s.Uniform(0.5, 2.5);
  const Curve level = [=](double t) {
    return peak * Ramp(t, 0, turn) * std::exp(-decay * Ramp(t, turn, 1));
  };
  s.Follow(level, Evict::kAny, 5);
}

// A desktop indexer sweeps now and then, and may be in a sweep at the end.
void IndexerSweeps(Script& s) {
  const double sweep = s.HeldSize(20);
  const double busy = s.Uniform(0.15, 0.6);
  s.Fill(10 + sweep * s.Uniform(0, 0.2), 0, 0.02);
  Repeat(s, s.Uniform(5, 20), 0.2, [&](double start, double end) {
    s.Fill(sweep * s.Uniform(0.65, 0.8), std::lerp(end, start, busy), end, end);
  });
}

// A pool follows its load up and down, and its members are recycled.
void ElasticPool(Script& s) {
  const double size = s.HeldSize(25);
  const double step = 1.0 / s.Count(6, 20);
  const Curve load = s.Wander(s.Count(25, 80));
  const Curve level = [&](double t) {
    return size * step * std::ceil((0.7 + 0.3 * load(t)) / step);
  };
  s.Follow(level, Evict::kOldest, s.Uniform(2, 15));
}

constexpr Script::Kind kKinds[] = {
    {"stalled_replica", StalledReplica},
    {"lagging_consumer", LaggingConsumer},
    {"match_leftovers", MatchLeftovers},
    {"half_closed_sockets", HalfClosedSockets},
    {"symbol_interner", SymbolInterner},
    {"retained_graphs", RetainedGraphs},
    {"series_index", SeriesIndex},
    {"event_array", EventArray},
    {"room_transcripts", RoomTranscripts},
    {"missed_release", MissedRelease},
    {"rising_collector_floor", RisingCollectorFloor},
    {"stranded_routes", StrandedRoutes},
    {"rising_traffic", RisingTraffic},
    {"throttled_spool", ThrottledSpool},
    {"buffer_pool", BufferPool},
    {"memtables", Memtables},
    {"drained_backlog", DrainedBacklog},
    {"online_players", OnlinePlayers},
    {"model_swaps", ModelSwaps},
    {"attention_caches", AttentionCaches},
    {"scratch_buffers", ScratchBuffers},
    {"retention_window", RetentionWindow},
    {"disabled_feature", DisabledFeature},
    {"compile_jobs", CompileJobs},
    {"raised_cache_limit", RaisedCacheLimit},
    {"draining_server", DrainingServer},
    {"indexer_sweeps", IndexerSweeps},
    {"elastic_pool", ElasticPool}};

}  // namespace

std::unique_ptr<Scene> MakeSystemScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
