#include "cli/symbols/call_counts.h"

#include <dwarf.h>
#include <gelf.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>
#include <utility>

namespace heapsift::cli {
namespace {

template <typename Number>
Number NumberAt(std::string_view bytes, size_t at) {
  Number number = 0;
  std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
}

// Fewer at the end of the file.
std::string ReadPart(const File& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<intptr_t>(file.ReadSome(offset, bytes.data(), size), 0));
  return bytes;
}

}  // namespace

CallCounts::CallCounts(Elf* elf, const File& file) {
  constexpr uint64_t kPart = 1 << 20;
  constexpr size_t kMostSegments = 64;
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return;
  std::vector<GElf_Phdr> segments;
  for (GElf_Phdr segment; segments.size() < kMostSegments &&
                          gelf_getphdr(elf, static_cast<int>(segments.size()),
                                       &segment) != nullptr;) {
    segments.push_back(segment);
    if (segment.p_type == PT_GNU_EH_FRAME)
      ReadStarts(file, segment.p_offset, segment.p_vaddr, segment.p_filesz);
  }
  for (const GElf_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    // A call that straddles two parts is missed, which cannot matter to a
    // count.
    for (uint64_t at = 0; at < segment.p_filesz && !functions_.empty();
         at += kPart) {
      const std::string code = ReadPart(file, segment.p_offset + at,
                                        std::min(kPart, segment.p_filesz - at));
      if (code.empty()) break;
      Scan(code, segment.p_vaddr + at, header.e_machine);
    }
  }
}

// .eh_frame_hdr: 12 bytes, and then pairs of a function's start and its entry.
void CallCounts::ReadStarts(const File& file, uint64_t offset, uint64_t address,
                            uint64_t size) {
  constexpr size_t kHeader = 12;
  constexpr size_t kPair = 8;
  constexpr uint64_t kLargest = 64 << 20;
  const std::string table = ReadPart(file, offset, std::min(size, kLargest));
  functions_.clear();
  if (table.size() < kHeader || table[2] != DW_EH_PE_udata4 ||
      table[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return;
  for (size_t at = kHeader; at + kPair <= table.size(); at += kPair)
    functions_.push_back({address + NumberAt<int32_t>(table, at)});
  std::ranges::sort(functions_, {}, &Function::start);
}

// Bytes that only look like a call are harmless: they must also lead to the
// very start of a function.
void CallCounts::Scan(std::string_view code, uint64_t address, int machine) {
  if (machine == EM_X86_64) {
    constexpr char kCall = '\xe8';
    constexpr size_t kLength = 5;
    for (size_t at = code.find(kCall);
         at != std::string_view::npos && at + kLength <= code.size();
         at = code.find(kCall, at + 1)) {
      CountCall(address + at,
                address + at + kLength + NumberAt<int32_t>(code, at + 1));
    }
  } else if (machine == EM_AARCH64) {
    constexpr uint32_t kBranchWithLink = 0b100101;  // Over 26 bits of words.
    for (size_t at = 0; at + 4 <= code.size(); at += 4) {
      const auto word = NumberAt<uint32_t>(code, at);
      if (word >> 26 == kBranchWithLink)
        CountCall(address + at,
                  address + at + (static_cast<int32_t>(word << 6) >> 4));
    }
  }
}

std::optional<uint32_t> CallCounts::Holding(uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(functions_, address, {}, &Function::start);
  if (after == functions_.begin()) return std::nullopt;
  return after - functions_.begin() - 1;
}

// Calls come in the order of their addresses, so those of one caller are
// adjacent.
void CallCounts::CountCall(uint64_t from, uint64_t to) {
  if (to > functions_.back().start) return;
  const std::optional<uint32_t> callee = Holding(to);
  if (!callee || functions_[*callee].start != to) return;
  Function& function = functions_[*callee];
  const uint32_t caller = Holding(from).value_or(0);
  if (std::exchange(function.last_caller, caller) != caller) ++function.callers;
}

uint32_t CallCounts::CallersOf(uint64_t address) const {
  const std::optional<uint32_t> function = Holding(address);
  return function ? functions_[*function].callers : 0;
}

}  // namespace heapsift::cli
