// Plays every shape at once, in real time, and is then killed.
// usage: player SEED SECONDS INTERVAL

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

#include "tests/growth/shapes.h"
#include "tests/harness/subject.h"

using heapsift::test::kShapeCount;

// Each has a name of its own in the profile, which the test looks for.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function.
#define SHAPE_SITE(number)                                       \
  SITE void* Shape##number(void* block, size_t size) {           \
    return heapsift::subject::Opaque(std::realloc(block, size)); \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define ENTRY(number) Shape##number,
// clang-format off
#define FOR_EACH_SHAPE(DO)                                            \
  DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10)  \
  DO(11) DO(12) DO(13) DO(14) DO(15) DO(16) DO(17) DO(18) DO(19) DO(20)
// clang-format on

FOR_EACH_SHAPE(SHAPE_SITE)

namespace {

class RealHeap final : public heapsift::test::Heap {
 public:
  void* Resize(size_t shape, void* block, size_t size) override {
    static constexpr std::array kSites = {FOR_EACH_SHAPE(ENTRY)};
    static_assert(kSites.size() == kShapeCount);
    if (size != 0) return kSites.at(shape)(block, size);
    std::free(block);
    return nullptr;
  }
};

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  using Clock = std::chrono::steady_clock;
  const std::chrono::duration<double> life(std::stod(argv[2]));
  std::vector<heapsift::test::Player> players;
  for (size_t shape = 0; shape < kShapeCount; ++shape)
    players.emplace_back(shape, std::stoul(argv[1]), std::stoul(argv[3]));
  RealHeap heap;
  const Clock::time_point start = Clock::now();
  for (double time = 0; time < 1; std::this_thread::sleep_for(life / 1000)) {
    time = std::min((Clock::now() - start) / life, 1.0);
    for (heapsift::test::Player& player : players) player.AdvanceTo(time, heap);
  }
  return raise(SIGKILL);
}
