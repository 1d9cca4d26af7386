#include "cli/system/process_image.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <set>
#include <thread>
#include <utility>

#include "base/align.h"
#include "base/arch.h"
#include "base/file.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"

namespace heapsift::cli {
namespace {

// One read of pagemap holds the lock for at most this many pages.
constexpr uint64_t kPagesAtATime = 2048;
constexpr uint64_t kPagePresent = uint64_t{1} << 63;

// Reading another process takes its lock on its address space. A reader that
// takes that again at once can keep the process's own mmap waiting, so call
// this between reads.
class Pacer {
 public:
  void Pace() {
    if (Clock::now() - rested_ < std::chrono::microseconds(400)) return;
    std::this_thread::sleep_for(std::chrono::microseconds(30));
    rested_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point rested_ = Clock::now();
};

// process_vm_readv would pin the pages, and so copy those shared since a fork.
class PacedMemory final : public ByteSource {
 public:
  explicit PacedMemory(File file) : file_(std::move(file)) {}

  bool Read(uint64_t address, void* out, size_t size) const override {
    pacer_.Pace();
    return std::cmp_equal(
        pread(file_.fd(), out, size, static_cast<off_t>(address)), size);
  }

 private:
  File file_;
  mutable Pacer pacer_;
};

// See the kernel's admin-guide/mm/pagemap.
void AddPage(uint64_t entry, uint64_t address, uint32_t area,
             ProcessImage& image, RangeSet& guards) {
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  constexpr uint64_t kGuard = uint64_t{1} << 58;
  // Linux 3.10 has the page size in these bits, and so sets both.
  constexpr uint64_t kGuardOrOldSize = kGuard | uint64_t{1} << 57;
  constexpr uint64_t kExclusive = uint64_t{1} << 56;
  constexpr uint64_t kFrame = (uint64_t{1} << 55) - 1;
  if ((entry & kGuardOrOldSize) == kGuard &&
      image.areas[area].kind == Area::kAnonymous)
    guards.Add(Range::Of(address, image.page_size));
  if ((entry & kPagePresent) == 0) return;
  PageRun::Owner owner =
      (entry & kExclusive) != 0 ? PageRun::kProcess : PageRun::kFamily;
  if ((entry & kOfFile) != 0) {
    // Some kernels mark the huge page of zeroes so.
    owner = image.areas[area].kind >= Area::kFile ? PageRun::kFile
                                                  : PageRun::kFamily;
  }
  if (const uint64_t frame = entry & kFrame;
      frame != 0 && owner == PageRun::kFamily)
    image.frames.push_back(frame);
  std::vector<PageRun>& runs = image.runs;
  if (runs.empty() || runs.back().range.end != address ||
      runs.back().owner != owner || runs.back().area != area) {
    runs.push_back({{address, address}, owner, area});
  }
  runs.back().range.end += image.page_size;
}

// Runtimes and sanitizers reserve terabytes, and each page of them takes time
// to ask about.
uint64_t LargestAreaToScan(const ProcessImage& image, bool accessible,
                           uint64_t budget) {
  std::vector<uint64_t> sizes;
  for (const Area& area : image.areas) {
    if (area.accessible == accessible) sizes.push_back(area.range.size());
  }
  std::ranges::sort(sizes);
  for (const uint64_t size : sizes) {
    if (size > budget) return size - 1;
    budget -= size;
  }
  return UINT64_MAX;
}

// Returns the guards that it met.
RangeSet ScanPages(const File& pagemap, uint64_t resident,
                   ProcessImage& image) {
  const uint64_t largest = LargestAreaToScan(
      image, /*accessible=*/true, (uint64_t{256} << 30) + 16 * resident);
  // Most of these were only reserved, but mprotect leaves pages where they are.
  const uint64_t largest_inaccessible = LargestAreaToScan(
      image, /*accessible=*/false, (uint64_t{8} << 30) + 2 * resident);
  RangeSet guards;
  std::array<uint64_t, kPagesAtATime> entries{};
  Pacer pacer;
  for (uint32_t index = 0; index < image.areas.size(); ++index) {
    Area& area = image.areas[index];
    if (area.range.size() >
        (area.accessible ? largest : largest_inaccessible)) {
      area.skipped = area.accessible;
      continue;
    }
    // MAP_HUGETLB. Its pages are present, but no part of RSS.
    if (area.name == "/anon_hugepage") continue;
    const uint64_t end = area.range.end / image.page_size;
    for (uint64_t page = area.range.start / image.page_size; page < end;
         page += kPagesAtATime) {
      pacer.Pace();
      const ssize_t length =
          pread(pagemap.fd(), entries.data(),
                std::min(kPagesAtATime, end - page) * sizeof entries[0],
                static_cast<off_t>(page * sizeof entries[0]));
      if (length <= 0) break;
      for (size_t i = 0; i < length / sizeof entries[0]; ++i) {
        AddPage(entries[i], (page + i) * image.page_size, index, image, guards);
      }
    }
  }
  return guards;
}

// From glibc 2.42 on, nothing else parts one thread's stack from the next.
void SplitAtGuards(const RangeSet& guards, ProcessImage& image) {
  std::vector<Area> areas;
  for (const Area& area : image.areas) {
    const auto add = [&](Range range, bool is_guard) {
      if (range.empty()) return;
      Area& piece = areas.emplace_back(area);
      piece.range = range;
      piece.accessible &= !is_guard;
      piece.writable &= !is_guard;
    };
    Range rest = area.range;
    for (const Range guard : guards.Inside(area.range)) {
      add({rest.start, guard.start}, /*is_guard=*/false);
      add(guard, /*is_guard=*/true);
      rest.start = guard.end;
    }
    add(rest, /*is_guard=*/false);
  }
  uint32_t index = 0;
  for (PageRun& run : image.runs) {
    while (areas[index].range.end <= run.range.start) ++index;
    run.area = index;
  }
  image.areas = std::move(areas);
}

// Programs and libraries stay files, since their static data goes with them.
void MarkFilesInMemory(const std::string& proc, std::vector<Area>& areas) {
  const std::set<uint64_t> devices =
      ParseDevicesInMemory(ReadText(proc + "/mountinfo").value_or(""));
  std::set<std::pair<uint64_t, uint64_t>> with_code;
  for (const Area& area : areas) {
    if (area.executable) with_code.emplace(area.device, area.inode);
  }
  for (Area& area : areas) {
    if (area.kind == Area::kFile && devices.contains(area.device) &&
        !with_code.contains({area.device, area.inode}))
      area.kind = Area::kSharedMemory;
  }
}

// What is written to a private mapping is the process's own, in a tmpfs too.
void MarkPrivateCopies(ProcessImage& image) {
  std::vector<int64_t> surplus_of_copies(image.areas.size());
  for (const PageRun& run : image.runs) {
    const auto bytes = static_cast<int64_t>(run.range.size());
    surplus_of_copies[run.area] += run.owner == PageRun::kFile ? -bytes : bytes;
  }
  for (size_t i = 0; i < image.areas.size(); ++i) {
    Area& area = image.areas[i];
    if (area.kind == Area::kSharedMemory && !area.shared &&
        surplus_of_copies[i] > 0)
      area.kind = Area::kFile;
  }
}

std::vector<std::string> AllocatorSettingsOf(const std::string& proc) {
  std::vector<std::string> entries = FirstEnvironmentOf(proc);
  // Some versions of glibc cut GLIBC_TUNABLES apart where it lies.
  std::erase_if(entries, [](const std::string& entry) {
    return !entry.starts_with("MALLOC_") && !entry.starts_with("MIMALLOC_") &&
           !entry.starts_with("GLIBC_TUNABLES=") &&
           !entry.starts_with("glibc.");
  });
  return entries;
}

// By PAGEMAP_SCAN, which is newer than the headers that we build with.
void FindHugePages(const File& pagemap, ProcessImage& image) {
  struct Request {
    uint64_t size, flags, start, end, walk_end, results, result_count,
        most_pages, inverted, all_of, any_of, wanted;
  };
  struct Result {
    uint64_t start, end, categories;
  };
  constexpr uint64_t kIsHuge = 1 << 6;
  const uint64_t huge_size =
      image.page_size / sizeof(uint64_t) * image.page_size;
  Pacer pacer;
  for (const PageRun& run : image.runs) {
    if (run.owner != PageRun::kProcess) continue;
    const uint64_t end = RoundDown(run.range.end, huge_size);
    std::array<Result, 4> results{};
    const uint64_t step = results.size() * huge_size;
    for (uint64_t at = RoundUp(run.range.start, huge_size); at < end;
         at += step) {
      pacer.Pace();
      Request request = {sizeof request,
                         0,
                         at,
                         std::min(at + step, end),
                         0,
                         reinterpret_cast<uintptr_t>(results.data()),
                         results.size(),
                         0,
                         0,
                         kIsHuge,
                         0,
                         kIsHuge};
      const int count = ioctl(pagemap.fd(), _IOWR('f', 16, Request), &request);
      if (count < 0) return;
      for (int i = 0; i < count; ++i) {
        image.huge_pages.Add({results[i].start, results[i].end});
        image.huge_page_bytes += results[i].end - results[i].start;
      }
    }
  }
}

}  // namespace

absl::StatusOr<ProcessImage> ReadProcessImage(pid_t pid) {
  const std::string proc = ProcDirectory(pid);
  File pagemap = File::Open((proc + "/pagemap").c_str(), O_RDONLY);
  absl::StatusOr<std::vector<Area>> areas = ReadAreas(pid);
  if (!areas.ok()) return areas.status();
  if (!pagemap.ok()) {
    return absl::UnavailableError(
        SystemError("cannot read " + proc + "/pagemap", pagemap.error())
            .message());
  }
  ProcessImage image;
  image.page_size = RealPageSize();
  image.areas = *std::move(areas);
  MarkFilesInMemory(proc, image.areas);
  SplitAtGuards(ScanPages(pagemap, ResidenceOf(proc).bytes, image), image);
  MarkPrivateCopies(image);
  FindHugePages(pagemap, image);
  image.allocator_settings = AllocatorSettingsOf(proc);

  KeyedNumbers status = ReadKeyedNumbers(proc + "/status");
  if (!status.contains("VmRSS")) return absl::NotFoundError("no such process");
  // Older kernels have only statm for this.
  image.file_bytes = status.contains("RssFile")
                         ? status["RssFile"] + status["RssShmem"]
                         : ResidenceOf(proc).in_files;
  image.anonymous_bytes =
      status["VmRSS"] - std::min(image.file_bytes, status["VmRSS"]);
  image.shared_memory_bytes = status["RssShmem"];
  image.locked_bytes = status["VmLck"];
  image.running_threads = std::max<uint64_t>(status["Threads"], 1);
  image.swapped_bytes = status["VmSwap"];
  image.hugetlb_bytes = status["HugetlbPages"];
  if (File memory = File::Open((proc + "/mem").c_str(), O_RDONLY); memory.ok())
    image.memory = std::make_shared<PacedMemory>(std::move(memory));
  image.is_present_now = [file =
                              std::make_shared<const File>(std::move(pagemap)),
                          page_size = image.page_size](uint64_t address) {
    uint64_t entry = 0;
    return file->Read(address / page_size * sizeof entry, &entry,
                      sizeof entry) &&
           (entry & kPagePresent) != 0;
  };
  return image;
}

const Area* AreaAt(const ProcessImage& image, uint64_t address) {
  const auto area = std::ranges::partition_point(
      image.areas,
      [&](const Area& other) { return other.range.end <= address; });
  return area != image.areas.end() && area->range.Holds(address) ? &*area
                                                                 : nullptr;
}

std::span<const PageRun> RunsIn(const ProcessImage& image, Range range) {
  const auto first = std::ranges::partition_point(
      image.runs,
      [&](const PageRun& run) { return run.range.end <= range.start; });
  return {first, std::partition_point(first, image.runs.end(),
                                      [&](const PageRun& run) {
                                        return run.range.start < range.end;
                                      })};
}

std::string HugePageMode() {
  std::ifstream choices("/sys/kernel/mm/transparent_hugepage/enabled");
  std::string mode;
  std::getline(std::getline(choices, mode, '['), mode, ']');
  return choices ? mode : "";
}

}  // namespace heapsift::cli
