#include "cli/accounting/accounts.h"

#include <algorithm>
#include <numeric>

namespace heapsift::cli {

Accounts& Accounts::operator+=(const Accounts& other) {
  for (size_t part = 0; part < kPartCount; ++part) {
    parts[part] += other.parts[part];
    for (const auto& [name, bytes] : other.named[part])
      named[part][name] += bytes;
  }
  in_use_variance += other.in_use_variance;
  arenas = std::max(arenas, other.arenas);
  trimmable += other.trimmable;
  in_fast_bins += other.in_fast_bins;
  written_in_files += other.written_in_files;
  allocator_tables += other.allocator_tables;
  unjoined_threads += other.unjoined_threads;
  return *this;
}

double Accounts::total() const {
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace heapsift::cli
