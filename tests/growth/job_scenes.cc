#include "tests/growth/job_scenes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "tests/growth/scene_parts.h"

namespace heapsift::test {
namespace {

// Growing.

// One buffer, extended by realloc a chunk at a time.
void AppendedTranscript(Script& s) {
  const double leak = s.LeakSize();
  const int chunks = s.Count(40, 1500);
  const size_t buffer = s.Allocate(0, leak / chunks);
  for (double i = 1; i < chunks; ++i) {
    s.Resize(buffer, i / chunks, leak * (i + 1) / chunks);
  }
  s.Grows(leak, leak);
}

// Each column is copied to a larger block when full, out of step with the rest.
void ColumnVectors(Script& s) {
  const double leak = s.LeakSize();
  const int columns = s.Count(16, 96);
  const double factor = s.Uniform(1.25, 2);
  const double mean_slack = (factor - 1) / std::log(factor);
  for (double column = 0; column < columns; ++column) {
    double birth = 0;
    double full = 0.01 * std::pow(factor, column / columns);
    while (birth < 1) {
      s.Hold(birth, full, full * leak / (columns * mean_slack));
      birth = full;
      full *= factor;
    }
  }
  s.Grows(leak, leak);
}

void ResidueOfEachBatch(Script& s) {
  const double leak = s.LeakSize();
  const double batches = s.LogUniform(8, 30);
  const double working = leak * s.Uniform(1, 4) / batches;
  for (int i = 0; i < batches; ++i) {
    const double start = i / batches;
    const double read = (i + 0.3) / batches;
    s.Fill(working * s.Uniform(0.85, 1.15), start, read, (i + 0.9) / batches);
    s.Fill(leak / batches, start, read);
  }
  s.Grows(leak, leak);
}

// One big buffer for each epoch.
void CheckpointsKept(Script& s) {
  const double leak = s.LeakSize();
  const int epochs = s.Count(10, 80);
  const double offset = s.Uniform(0.1, 0.9);
  for (int i = 0; i < epochs; ++i) {
    s.Allocate((i + offset) / epochs, leak / epochs);
  }
  s.Grows(leak, leak);
}

// Distinct keys come by Heaps' law.
void DeduplicationSet(Script& s) {
  const double leak = s.LeakSize();
  const double power = s.Uniform(0.6, 0.9);
  s.Follow([&](double t) { return leak * std::pow(t, power); });
  s.Grows(leak, leak * power);
}

// No block lives long, but each generation is larger.
void IndexRebuiltLarger(Script& s) {
  const double leak = s.LeakSize();
  const double first = leak * s.Uniform(0.05, 0.4);
  const double period = 1 / s.LogUniform(10, 30);
  const int shards = s.Count(1, 32);
  for (int i = 0; i * period < 1; ++i) {
    for (double shard = 0; shard < shards; ++shard) {
      const double time = (i + 0.1 * shard / shards) * period;
      s.Hold(time, time + 1.01 * period, (first + leak * time) / shards);
    }
  }
  s.Grows(leak, leak);
}

// Each compaction reclaims less than was written since the last.
void CompactionDebt(Script& s) {
  const double leak = s.LeakSize();
  const double rounds = s.LogUniform(7, 40);
  const double reclaimed = leak * s.Uniform(0.5, 2) / rounds;
  s.Follow([&](double t) { return leak * t + reclaimed * Phase(t, rounds); },
           Evict::kAny);
  s.Grows(leak, leak);
}

void LeakyWorkersScaledOut(Script& s) {
  const double leak = s.LeakSize();
  const double when = s.Uniform(0.3, 0.7);
  const double factor = s.Uniform(2, 6);
  const double rate = leak / (when / factor + 1 - when);
  s.Fill(rate * when / factor, 0, when);
  s.Fill(rate * (1 - when), when, 1);
  s.Grows(leak, rate);
}

// Each task is a caller of its own, which leaks only while it runs.
void EveryTaskLeaks(Script& s) {
  const double leak = s.LeakSize();
  const int tasks = s.Count(40, 512);
  s.SetCallers([tasks](double t) { return static_cast<uint32_t>(t * tasks); });
  s.Fill(leak, 0, 1);
  s.Grows(leak, leak);
}

// The input is loaded and dropped; then the main loop leaks.
void LeakAfterImport(Script& s) {
  const double leak = s.LeakSize();
  const double dropped = s.Uniform(0.1, 0.45);
  const double input = std::min(2000.0, leak * s.LogUniform(0.4, 2));
  s.Fill(input, 0, dropped * s.Uniform(0.2, 0.9), dropped);
  s.Fill(leak, dropped, 1);
  s.Grows(leak, leak / (1 - dropped));
}

// Each page visited adds a little more than one to visit.
void CrawlFrontier(Script& s) {
  const double leak = s.LeakSize();
  const double growth = s.Uniform(0.3, 1);
  const double scale = leak / std::expm1(growth);
  s.Follow(
      [&](double t) { return leak * 0.1 + scale * std::expm1(growth * t); },
      Evict::kAny, s.Uniform(2, 7));
  s.Grows(leak, growth * (scale + leak));
}

// It leaks through each night's run, and is idle between them.
void NightlyExport(Script& s) {
  const double leak = s.LeakSize();
  const int nights = s.Count(7, 30);
  const double length = s.Uniform(0.1, 0.4);
  const double hour = s.Uniform(0, 1 - length);
  for (int i = 0; i < nights; ++i) {
    s.Fill(leak / nights * s.Uniform(0.9, 1.1), (i + hour) / nights,
           (i + hour + length) / nights);
  }
  s.Grows(leak, leak);
}

// Not growing.

void LoadThenCompute(Script& s) {
  const double size = s.HeldSize();
  const double start = s.Uniform(0, 0.15);
  s.Fill(size, start, start + s.LogUniform(0.02, 0.45));
}

void UnevenBatches(Script& s) {
  const double period = 1 / s.LogUniform(6, 40);
  const double size = s.HeldSize(1 / period);
  double start = 0;
  while (start < 1) {
    const double work = s.Uniform(0.7, 1.3);
    const double end = start + period * work;
    s.Fill(size * work, start, std::lerp(start, end, 0.8), end);
    start = end + period * s.Uniform(0, 0.3);
  }
}

// A full table is written out while the next one fills.
void Memtables(Script& s) {
  const double period = 1 / s.LogUniform(4.2, 30);
  const double size = s.HeldSize(1 / period + 1);
  const double flushing = period * s.Uniform(0.02, 0.4);
  for (int i = 0; i * period < 1; ++i) {
    const double full = (i + 1) * period;
    s.Fill(size, i * period, full, full + flushing);
  }
}

// Each worker's buffer is extended by realloc for its largest record so far,
// and records have a limit.
void ScratchBuffers(Script& s) {
  const int workers = s.Count(1, 16);
  const double largest = s.HeldSize() / workers;
  const int records = s.Count(150, 1000);
  for (int worker = 0; worker < workers; ++worker) {
    double capacity = largest / 16;
    const size_t buffer = s.Allocate(0, capacity);
    for (double i = 1; i < records; ++i) {
      const double needed = largest * std::min(1.0, s.LogUniform(0.001, 2));
      if (needed <= capacity) continue;
      capacity = needed;
      s.Resize(buffer, i / records, capacity);
    }
  }
}

// The table doubles until all the keys have been seen.
void RehashedUntilSettled(Script& s) {
  double size = s.HeldSize();
  double birth = s.LogUniform(0.03, 0.3);
  double death = kNever;
  while (size > 0.1) {
    s.Hold(birth, death, size);
    death = birth + 0.001;
    birth /= 2;
    size /= 2;
  }
}

void BoundedPipelineQueue(Script& s) {
  const int turns = s.Count(25, 100);
  const double bound = std::max(20.0, s.HeldSize(turns / 2.0));
  const Curve pressure = s.Wander(turns);
  s.Follow(
      [&](double t) {
        return bound * std::clamp(0.6 + 0.7 * pressure(t), 0.05, 1.0);
      },
      Evict::kOldest, 10);
}

// Mappers fill it, and reducers are still emptying it.
void Shuffle(Script& s) {
  const double size = std::max(30.0, s.HeldSize());
  const double mapped = s.Uniform(0.2, 0.65);
  const double reduced = s.Uniform(0.25, 0.65);
  s.Follow(
      [&](double t) {
        return size * (Ramp(t, 0, mapped) - reduced * Ramp(t, mapped, 1));
      },
      Evict::kAny);
}

// Big segments, of which only the last few are kept.
void RetainedLogSegments(Script& s) {
  const int kept = s.Count(4, 32);
  const double size = s.HeldSize() / kept;
  const double period = s.LogUniform(0.08, 0.5) / kept;
  for (int i = 0; i * period < 1; ++i) {
    s.Hold(i * period, (i + kept + 0.1) * period, size);
  }
}

// Each worker bloats until it is replaced.
void RecycledWorkers(Script& s) {
  const int workers = s.Count(2, 12);
  const double lives = s.LogUniform(4.5, 15);
  const double each = 2 * s.HeldSize(2 * lives) / workers;
  for (int worker = 0; worker < workers; ++worker) {
    const double offset = s.Uniform(0, 1);
    s.Follow([&](double t) { return each * Phase(t + offset, lives); });
  }
}

void OccasionalHugeInputs(Script& s) {
  const double usual = std::min(400.0, s.HeldSize(60));
  const int inputs = s.Count(5, 20);
  s.Churn(usual, 0.02);
  for (int i = 0; i < inputs; ++i) {
    const double start = (i + s.Uniform(0, 1)) / inputs;
    const double end = start + s.LogUniform(0.003, 0.03);
    s.Hold(start, end, usual * s.Uniform(1, 4));
  }
}

// Each stage is a caller of its own, which takes over from the one before.
void StagesHandOver(Script& s) {
  const int stages = s.Count(5, 200);
  const double turnovers = s.Uniform(4, 15);
  const double size = s.HeldSize(turnovers + 1);
  s.SetCallers(
      [stages](double t) { return static_cast<uint32_t>(t * stages); });
  s.Follow([&](double t) { return size * Ramp(t, 0, 1 / turnovers); },
           Evict::kOldest, turnovers);
}

constexpr Script::Kind kKinds[] = {
    {"appended_transcript", AppendedTranscript},
    {"column_vectors", ColumnVectors},
    {"residue_of_each_batch", ResidueOfEachBatch},
    {"checkpoints_kept", CheckpointsKept},
    {"deduplication_set", DeduplicationSet},
    {"index_rebuilt_larger", IndexRebuiltLarger},
    {"compaction_debt", CompactionDebt},
    {"leaky_workers_scaled_out", LeakyWorkersScaledOut},
    {"every_task_leaks", EveryTaskLeaks},
    {"leak_after_import", LeakAfterImport},
    {"crawl_frontier", CrawlFrontier},
    {"nightly_export", NightlyExport},
    {"load_then_compute", LoadThenCompute},
    {"uneven_batches", UnevenBatches},
    {"memtables", Memtables},
    {"scratch_buffers", ScratchBuffers},
    {"rehashed_until_settled", RehashedUntilSettled},
    {"bounded_pipeline_queue", BoundedPipelineQueue},
    {"shuffle", Shuffle},
    {"retained_log_segments", RetainedLogSegments},
    {"recycled_workers", RecycledWorkers},
    {"occasional_huge_inputs", OccasionalHugeInputs},
    {"stages_hand_over", StagesHandOver},
};

}  // namespace

std::unique_ptr<Scene> MakeJobScene(const Stage& stage) {
  return std::make_unique<Script>(stage, kKinds);
}

}  // namespace heapsift::test
