#include "malloc_hooks/attach/request.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/atomic_words.h"
#include "base/dynamic_symbols.h"
#include "base/parse.h"
#include "base/system.h"

namespace heapsift {

bool IsBeingAttached() {
  return std::string_view(OwnObject()->l_name).starts_with(kAttachedPathPrefix);
}

MappedRequest::MappedRequest() {
  auto* own = const_cast<link_map*>(OwnObject());
  const uint64_t descriptor =
      ParseCount(own->l_name + kAttachedPathPrefix.size()).value_or(UINT32_MAX);
  // A debugger or a crash handler would open whatever has that number later.
  Store(own->l_name, const_cast<char*>(kAttachedFileName));
  // Another thread may have closed it, and have opened a file of its own.
  struct stat status {};
  AttachRequest* mapped = nullptr;
  if (Syscall(SYS_newfstatat, descriptor, "", &status, AT_EMPTY_PATH) == 0 &&
      std::cmp_greater(status.st_size, AttachRequest::kSize)) {
    mapped = static_cast<AttachRequest*>(MappingOrNull(Syscall(
        SYS_mmap, nullptr, AttachRequest::kSize, PROT_READ | PROT_WRITE,
        MAP_SHARED, descriptor, status.st_size - AttachRequest::kSize)));
  }
  // To read a mapping of a shorter file would be a fault.
  const auto inode = std::exchange(status.st_ino, 0);
  Syscall(SYS_newfstatat, descriptor, "", &status, AT_EMPTY_PATH);
  if (mapped == nullptr || (status.st_ino == inode && mapped->inode == inode)) {
    request_ = mapped;
  } else {
    UnmapMemory(mapped, AttachRequest::kSize);
  }
}

MappedRequest::~MappedRequest() {
  if (ok()) UnmapMemory(request_, AttachRequest::kSize);
}

void MappedRequest::ReadOptionsInto(Options& options) const {
  const char* entries[32] = {};
  const char* entry = request_->variables;
  for (size_t i = 0; i + 1 < std::size(entries) && *entry != '\0'; ++i) {
    entries[i] = entry;
    entry += std::string_view(entry).size() + 1;
  }
  ReadOptions(entries, options);
}

absl::Span<const uint64_t> MappedRequest::saved_pointers() const {
  const uint64_t* first = request_->saved_pointers;
  const uint64_t* end = std::ranges::find(request_->saved_pointers, 0);
  return absl::MakeConstSpan(first, end);
}

void MappedRequest::Answer(AttachRequest::Outcome outcome) const {
  Store(request_->answer.outcome, outcome);
}

}  // namespace heapsift
