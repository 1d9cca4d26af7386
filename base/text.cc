#include "base/text.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace heapsift {
namespace {

// The length of the printable UTF-8 character that starts `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  // Excludes overlong forms and, at two bytes, the C1 controls.
  constexpr uint32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length] && code <= 0x10ffff && !surrogate ? length
                                                                     : 0;
}

}  // namespace

void Text::Put(std::string_view text) {
  const size_t count = std::min(text.size(), capacity_ - 1 - size_);
  overflowed_ |= count < text.size();
  std::copy_n(text.data(), count, buffer_ + size_);
  size_ += count;
  buffer_[size_] = '\0';
}

void Text::PutDigits(uint64_t value, unsigned base, int width, char fill) {
  char digits[32];
  char* const end = digits + sizeof digits;
  char* first = end;
  do {
    *--first = "0123456789abcdef"[value % base];
    value /= base;
  } while (value != 0);
  while (end - first < width && first > digits) *--first = fill;
  Put(std::string_view(first, end - first));
}

void Text::Put(Hex number) { PutDigits(number.value, 16, number.width, '0'); }

void Text::Put(Padded number) {
  PutDigits(number.value, 10, number.width, number.fill);
}

void Text::Put(HexBytes bytes) {
  for (const char byte : bytes.bytes) {
    Put(Hex{static_cast<unsigned char>(byte), 2});
  }
}

void Text::Put(Percent share) {
  const auto tenths = static_cast<uint64_t>(
      share.part < share.whole ? 1000 * share.part / share.whole : 1000);
  Append(tenths / 10, ".", tenths % 10, "%");
}

// strerror translates and allocates, and old C libraries have nothing else.
void Text::Put(ErrorText error) {
  static constexpr std::pair<int, const char*> kDescriptions[] = {
      {EPERM, "Operation not permitted"},
      {ENOENT, "No such file or directory"},
      {ESRCH, "No such process"},
      {EINTR, "Interrupted system call"},
      {EIO, "Input/output error"},
      {ENXIO, "No such device or address"},
      {E2BIG, "Argument list too long"},
      {ENOEXEC, "Exec format error"},
      {EBADF, "Bad file descriptor"},
      {EAGAIN, "Resource temporarily unavailable"},
      {ENOMEM, "Cannot allocate memory"},
      {EACCES, "Permission denied"},
      {EFAULT, "Bad address"},
      {EBUSY, "Device or resource busy"},
      {EEXIST, "File exists"},
      {EXDEV, "Invalid cross-device link"},
      {ENODEV, "No such device"},
      {ENOTDIR, "Not a directory"},
      {EISDIR, "Is a directory"},
      {EINVAL, "Invalid argument"},
      {ENFILE, "Too many open files in system"},
      {EMFILE, "Too many open files"},
      {ETXTBSY, "Text file busy"},
      {EFBIG, "File too large"},
      {ENOSPC, "No space left on device"},
      {EROFS, "Read-only file system"},
      {EMLINK, "Too many links"},
      {EPIPE, "Broken pipe"},
      {ENAMETOOLONG, "File name too long"},
      {ENOSYS, "Function not implemented"},
      {ELOOP, "Too many levels of symbolic links"},
      {ENOTSUP, "Operation not supported"},
      {ESTALE, "Stale file handle"},
      {EDQUOT, "Disk quota exceeded"},
  };
  for (const auto& [number, description] : kDescriptions) {
    if (number == error.error) return Put(description);
  }
  Append("Error ", error.error);
}

void Text::Put(Plain plain) {
  for (std::string_view rest = plain.text; !rest.empty();) {
    size_t run = 0;
    while (run < rest.size()) {
      const size_t length =
          PrintableLength({rest.data() + run, rest.size() - run});
      if (length == 0) break;
      if (size_ + run + length >= capacity_) {
        // Cut between characters, so that the text stays valid.
        Put(std::string_view(rest.data(), run));
        overflowed_ = true;
        return;
      }
      run += length;
    }
    Put(run > 0 ? std::string_view(rest.data(), run) : "?");
    rest.remove_prefix(std::max<size_t>(run, 1));
  }
}

}  // namespace heapsift
