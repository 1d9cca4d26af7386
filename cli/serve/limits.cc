#include "cli/serve/limits.h"

#include "absl/strings/str_format.h"

namespace heapsift::cli {
namespace {

constexpr int kLongestWaitSeconds = 30;

}  // namespace

void Turns::Ender::operator()(Turns* turns) const {
  const absl::MutexLock lock(&turns->mutex_);
  ++turns->free_;
}

absl::StatusOr<Turns::Turn> Turns::Take() {
  const absl::MutexLock lock(&mutex_);
  const auto one_is_free = [this] {
    mutex_.AssertReaderHeld();
    return free_ > going_first_;
  };
  if (!mutex_.AwaitWithTimeout(absl::Condition(&one_is_free),
                               absl::Seconds(kLongestWaitSeconds))) {
    return absl::UnavailableError(
        absl::StrFormat("the server is busy with other answers, and this "
                        "request has waited %d s for its turn; try again later",
                        kLongestWaitSeconds));
  }
  --free_;
  return Turn(this);
}

Turns::Turn Turns::TakeNext(absl::Duration patience) {
  const absl::MutexLock lock(&mutex_);
  ++going_first_;
  const bool is_free =
      mutex_.AwaitWithTimeout(absl::Condition(
                                  +[](int* free) { return *free > 0; }, &free_),
                              patience);
  --going_first_;
  if (!is_free) return nullptr;
  --free_;
  return Turn(this);
}

}  // namespace heapsift::cli
