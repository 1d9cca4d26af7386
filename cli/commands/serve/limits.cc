#include "cli/commands/serve/limits.h"

#include "absl/strings/str_format.h"
#include "absl/time/time.h"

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
  const absl::Condition one_is_free(
      +[](int* free) { return *free > 0; }, &free_);
  if (!mutex_.AwaitWithTimeout(one_is_free,
                               absl::Seconds(kLongestWaitSeconds))) {
    return absl::UnavailableError(
        absl::StrFormat("the server is busy with other answers, and this "
                        "request has waited %d s for its turn; try again later",
                        kLongestWaitSeconds));
  }
  --free_;
  return Turn(this);
}

}  // namespace heapsift::cli
