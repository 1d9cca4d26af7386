#include "tests/growth/scene_parts.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>
#include <utility>

namespace heapsift::test {
namespace {

constexpr int kSteps = 2000;
constexpr double kBlockBudget = 60000;

}  // namespace

double Ramp(double time, double start, double end) {
  return std::clamp((time - start) / (end - start), 0.0, 1.0);
}

double Phase(double time, double cycles) {
  return time * cycles - std::floor(time * cycles);
}

double Wave(double time, double cycles, double offset) {
  return std::sin(2 * std::numbers::pi * (time * cycles + offset));
}

Script::Script(const Stage& stage, std::span<const Kind> kinds)
    : stage_(stage), random_(stage.seed) {
  const Kind& kind = kinds[stage.seed % kinds.size()];
  name_ = kind.name;
  mean_block_ = LogUniform(0.125, 0.5);
  // A quarter of sites have blocks of just one size.
  block_spread_ = std::max(0.0, Uniform(-0.3, 0.9));
  kind.write(*this);
  std::stable_sort(
      events_.begin(), events_.end(),
      [](const Event& a, const Event& b) { return a.time < b.time; });
}

void Script::AdvanceTo(double seconds, Heap& heap) {
  const double now = seconds / stage_.seconds;
  while (played_ < events_.size() && events_[played_].time <= now) {
    const Event& event = events_[played_++];
    Block& block = blocks_[event.block];
    block.address = heap.Resize(block.address, event.bytes, block.caller);
  }
}

double Script::present_rate() const {
  return rate_ * stage_.interval / stage_.seconds;
}

double Script::leaked_bytes() const { return leaked_ * stage_.interval; }

// The standard distributions differ between libraries; the engine does not.
double Script::Uniform(double low, double high) {
  return low + (high - low) * (random_() >> 11) * 0x1p-53;
}

double Script::LogUniform(double low, double high) {
  return low * std::pow(high / low, Uniform(0, 1));
}

double Script::Exponential(double mean) {
  return -mean * std::log1p(-Uniform(0, 1));
}

int Script::Count(int low, int high) {
  return std::min(high, static_cast<int>(LogUniform(low, high + 1)));
}

double Script::BlockSize() {
  return mean_block_ * (1 + block_spread_ * Uniform(-1, 1));
}

double Script::HeldSize(double turnovers) {
  const double affordable = kBlockBudget * mean_block_ / turnovers;
  return LogUniform(10, std::clamp(affordable, 10.0, 2000.0));
}

Curve Script::Wander(int turns) {
  std::vector<double> values(turns + 2);
  for (double& value : values) value = Uniform(-1, 1);
  return [values = std::move(values), turns](double time) {
    const auto turn = static_cast<size_t>(time * turns);
    return std::lerp(values[turn], values[turn + 1], Phase(time, turns));
  };
}

void Script::Grows(double leaked, double rate) {
  leaked_ = leaked;
  rate_ = rate;
}

void Script::SetCallers(std::function<uint32_t(double time)> choose) {
  choose_caller_ = std::move(choose);
}

size_t Script::Allocate(double time, double size) {
  blocks_.push_back({nullptr, choose_caller_ ? choose_caller_(time) : 0});
  Resize(blocks_.size() - 1, time, size);
  return blocks_.size() - 1;
}

void Script::Resize(size_t block, double time, double size) {
  if (time > 1) return;
  const auto bytes = static_cast<size_t>(std::ceil(size * stage_.interval));
  events_.push_back({time, block, bytes});
}

void Script::Hold(double birth, double death, double size) {
  Resize(Allocate(birth, size), death, 0);
}

void Script::Fill(double amount, double start, double end, double death) {
  for (double made = 0; made < amount;) {
    // The last block takes what is left, so that the sum is exact.
    const double next = std::min(amount, made + BlockSize());
    Hold(std::lerp(start, end, made / amount), death, next - made);
    made = next;
  }
}

void Script::Follow(const Curve& level, Evict evict, double turnovers) {
  std::deque<std::pair<size_t, double>> live;  // Blocks and their sizes.
  double held = 0;
  double stale = 0;
  const auto evict_one = [&](double time) {
    if (evict == Evict::kAny) {
      std::swap(live[random_() % live.size()], live.back());
    }
    const auto victim = evict == Evict::kOldest ? live.begin() : live.end() - 1;
    const auto [block, size] = *victim;
    live.erase(victim);
    Resize(block, time, 0);
    held -= size;
    return size;
  };
  for (int step = 0; step < kSteps; ++step) {
    const double time = (step + 0.5) / kSteps;
    const double wanted = level(time);
    stale += held * turnovers / kSteps;
    while (!live.empty() && stale > 0) stale -= evict_one(time);
    while (!live.empty() && held > wanted + 2 * mean_block_) evict_one(time);
    while (held < wanted) {
      const double size = BlockSize();
      live.emplace_back(Allocate(time, size), size);
      held += size;
    }
  }
}

void Script::Arrive(double peak_flow, const Curve& load,
                    const Curve& lifetime) {
  const double gap = mean_block_ / peak_flow;
  double time = Exponential(gap);
  while (time < 1) {
    if (Uniform(0, 1) < load(time)) {
      const double death = time + lifetime(time);
      Hold(time, death, BlockSize());
    }
    time += Exponential(gap);
  }
}

void Script::Churn(double level, double lifetime) {
  Arrive(
      std::min(level / lifetime, kBlockBudget * mean_block_),
      [](double) { return 1; }, [&](double) { return Exponential(lifetime); });
}

}  // namespace heapsift::test
