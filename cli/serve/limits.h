// What keeps clients from stalling the server or filling its memory.

#ifndef HEAPSIFT_CLI_SERVE_LIMITS_H_
#define HEAPSIFT_CLI_SERVE_LIMITS_H_

#include <chrono>
#include <cstddef>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace heapsift::cli {

inline constexpr size_t kMostConnections = 256;
// For a whole request to arrive, and for a whole answer to be taken.
inline constexpr std::chrono::seconds kRequestTime{5};
inline constexpr std::chrono::seconds kAnswerTime{30};
// A client that is silent for this long may lose its place to a new one.
inline constexpr std::chrono::milliseconds kPause{50};
// Of all the bodies and answers that are on their way.
inline constexpr size_t kMostBytesInTransit = 128 << 20;

// Lets a few requests at a time do the work that takes memory.
class Turns {
 public:
  struct Ender {
    void operator()(Turns* turns) const;
  };
  using Turn = std::unique_ptr<Turns, Ender>;

  explicit Turns(int count) : free_(count) {}

  // Fails with Unavailable if none comes free in time.
  absl::StatusOr<Turn> Take();
  // Goes before all that wait in Take. Null if none comes free in time.
  Turn TakeNext(absl::Duration patience);

 private:
  absl::Mutex mutex_;
  int free_ ABSL_GUARDED_BY(mutex_);
  int going_first_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVE_LIMITS_H_
