// The request with which `heapsift attach` has loaded this library.

#ifndef HEAPSIFT_MALLOC_HOOKS_ATTACH_REQUEST_H_
#define HEAPSIFT_MALLOC_HOOKS_ATTACH_REQUEST_H_

#include <cstdint>

#include "absl/types/span.h"
#include "base/options.h"
#include "profiler/format/attach_protocol.h"

namespace heapsift {

// Whether it has. Only for the constructor, before there is a MappedRequest.
bool IsBeingAttached();

class MappedRequest {
 public:
  MappedRequest();
  MappedRequest(const MappedRequest&) = delete;
  MappedRequest& operator=(const MappedRequest&) = delete;
  ~MappedRequest();

  // The rest needs this.
  bool ok() const { return request_ != nullptr; }

  void ReadOptionsInto(Options& options) const;
  absl::Span<const uint64_t> saved_pointers() const;
  const v2::Descent& descent() const { return request_->descent; }
  void Answer(AttachRequest::Outcome outcome) const;

 private:
  AttachRequest* request_ = nullptr;
};

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_ATTACH_REQUEST_H_
