#include "unwind/process/module_description.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cerrno>

#include "base/align.h"
#include "base/arch.h"
#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/launcher.h"
#include "base/libc.h"
#include "base/permanent_memory.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

// Written once, by InitializeModules.
constinit struct {
  const link_map* hidden = nullptr;
  const link_map* musl = nullptr;
  uint64_t executable_headers = 0;
  size_t executable_header_count = 0;
  uint64_t vdso = 0;
  bool has_interpreter = false;
  std::string_view executable_path;
  std::string_view program_name;
} startup;

bool IsPermanent(const link_map* object) {
  const link_map* at = FirstObject();
  while (at != nullptr && at != object) at = NextInSearchOrder(at);
  return at != nullptr;
}

uint64_t Fingerprint(AddressRange range) {
  uint64_t hash = 0;
  for (uint64_t at = range.begin; at < range.end; at += sizeof(uint64_t)) {
    hash = (hash ^ hash >> 32) * kGoldenRatio + LoadWord(at);
  }
  return hash;
}

void ChooseFingerprint(Module& module) {
  const AddressRange id = module.image.build_id;
  const AddressRange words = {RoundDown(id.begin, sizeof(uint64_t)),
                              RoundUp(id.end, sizeof(uint64_t))};
  const AddressRange first_page = {module.map_start,
                                   module.map_start + kPageSize};
  module.recognisable =
      id.begin != id.end &&
      first_page.Contains(words.begin, words.end - words.begin);
  // Without a build id, the headers and the start of the symbol table must do.
  module.fingerprinted = module.recognisable ? words : first_page;
  module.fingerprint = Fingerprint(module.fingerprinted);
}

LinkTarget AppendMappedFile(const Module& module, Text& path) {
  const AddressRange first = module.image.segments[0].range;
  if (MayBeUnderLaunchersFilter()) return AppendPathMappedAt(first.begin, path);
  const TextBuffer<80> link("/proc/self/map_files/",
                            Hex{RoundDown(first.begin, RealPageSize())}, "-",
                            Hex{RoundUp(first.end, RealPageSize())});
  return AppendLinkTarget(link.c_str(), path);
}

LinkTarget AppendExecutable(Text& path) {
  return MayBeUnderLaunchersFilter()
             ? AppendPathMappedAt(startup.executable_headers, path)
             : AppendLinkTarget("/proc/self/exe", path);
}

void AppendPath(const Module& module, Text& path) {
  if (module.is_executable) {
    path.Append(startup.executable_path);
  } else if (startup.vdso != 0 && module.map_start == startup.vdso) {
    path.Append("[vdso]");
  } else if (module.loader_name.starts_with('/') &&
             !module.loader_name.starts_with("/proc/")) {
    path.Append(module.loader_name);
  } else {
    // The name was relative to a directory or descriptor that may be gone.
    if (AppendMappedFile(module, path) == LinkTarget::kUnreadable) {
      AppendAbsolutePath(module.loader_name, path);
    }
  }
}

// Of the file that was loaded, which `path` may no longer be; 0 if unknown.
uint64_t IdentifyFile(const Module& module, const char* path) {
  struct stat status {};
  if (module.is_executable && startup.has_interpreter &&
      StatPath("/proc/self/exe", status)) {
    return FileIdentity(status);
  }
  Path mapped;
  return StatPath(path, status) &&
                 AppendMappedFile(module, mapped) != LinkTarget::kDeleted
             ? FileIdentity(status)
             : 0;
}

}  // namespace

void InitializeModules(const link_map* hidden) {
  startup.hidden = hidden;
  startup.musl = LibcIsMusl() ? LibcObject() : nullptr;
  InitializeLocator();
  const int saved_errno = errno;
  startup.executable_headers = getauxval(AT_PHDR);
  startup.executable_header_count = getauxval(AT_PHNUM);
  startup.vdso = getauxval(AT_SYSINFO_EHDR);
  // With no interpreter, the loader itself was run, and /proc names the loader.
  startup.has_interpreter = getauxval(AT_BASE) != 0;
  const char* executed = ExecutedFileName();
  // musl leaves them describing its loader.
  if (startup.musl != nullptr && !startup.has_interpreter) {
    startup.executable_header_count = 0;
  }
  errno = saved_errno;

  Path path;
  if (!startup.has_interpreter ||
      AppendExecutable(path) == LinkTarget::kUnreadable) {
    AppendAbsolutePath(executed != nullptr ? executed : "unknown", path);
  }
  startup.executable_path = CopyPermanent(path.view());
  // As it was run: redis-server is a link to redis-check-rdb.
  const bool by_descriptor = executed == nullptr ||
                             std::string_view(executed).starts_with("/proc/") ||
                             std::string_view(executed).starts_with("/dev/fd/");
  startup.program_name =
      CopyPermanent(BaseName(by_descriptor ? path.view() : executed));
}

std::string_view ProgramName() { return startup.program_name; }

bool DescribeModule(const LocatedObject& found, Module& module, Text& path) {
  const link_map* object = found.object;
  module.object = object;
  module.is_executable = object == FirstObject();
  module.unloadable = !IsPermanent(object);
  module.hidden = object == startup.hidden;
  module.recognisable = true;
  module.bias = object->l_addr;
  module.map_start = found.map_start;
  module.eh_frame_hdr = found.eh_frame_hdr;
  module.loader_name = object->l_name;
  const std::string_view name = BaseName(module.loader_name);
  module.is_musl = object == startup.musl;
  module.is_c_runtime = module.is_musl || name == "libc.so.6" ||
                        name == "libpthread.so.0" || name == "libdl.so.2" ||
                        name.starts_with("ld-linux");
  // On aarch64 it holds the signal trampoline.
  module.is_c_runtime |= name.starts_with("linux-vdso");

  // For an object with gaps, the loader reports only the segment.
  ProbedMemory memory({}, /*in_doubt=*/Readable::kYes);
  ModuleImage& image = module.image;
  if (!(module.is_executable &&
        image.ReadFromProgramHeaders(memory, startup.executable_headers,
                                     startup.executable_header_count,
                                     module.bias)) &&
      !image.ReadFromElfHeader(memory, module.map_start, module.bias) &&
      (module.unloadable ||
       !image.ReadFromElfHeader(memory, module.bias, module.bias))) {
    return false;
  }
  // These reads are unchecked, so only of a module that is there for good.
  module.has_go = !module.unloadable && DynamicSymbols(object).FindSymbol(
                                            "_cgo_topofstack") != nullptr;
  std::copy_n(reinterpret_cast<const char*>(image.build_id.begin),
              module.build_id().size(), module.build_id_bytes);
  if (module.eh_frame_hdr == 0) {
    module.made_header.eh_frame = FindEhFrame(image, memory);
  }
  if (module.unloadable) ChooseFingerprint(module);

  AppendPath(module, path);
  if (module.build_id().empty()) {
    module.file_identity = IdentifyFile(module, path.c_str());
  }
  return true;
}

bool HasPlaceOf(const Module& module, const LocatedObject& found) {
  return module.map_start == found.map_start &&
         module.eh_frame_hdr == found.eh_frame_hdr;
}

// The loader reuses both addresses and link_map blocks, so only the contents
// tell one plugin from the next. They are read from the first page, which every
// object has.
bool IsSameModule(const Module& module, const LocatedObject& found) {
  if (!module.unloadable) return module.object == found.object;
  return HasPlaceOf(module, found) &&
         module.fingerprint == Fingerprint(module.fingerprinted) &&
         module.loader_name == found.object->l_name;
}

}  // namespace heapsift
