#include "profiler/reports/report.h"

#include <algorithm>
#include <cerrno>

#include "absl/debugging/internal/demangle.h"
#include "base/file.h"
#include "base/log.h"
#include "profiler/encoders/profile_file.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/names/elf_names.h"
#include "profiler/names/frame_names.h"
#include "profiler/process/confinement.h"
#include "profiler/process/identity.h"
#include "profiler/process/options.h"
#include "profiler/snapshot/record_parser.h"
#include "profiler/tables/module_table.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

// A snapshot of nothing but the stack's modules, which is all that naming
// needs.
Snapshot ModulesOf(const StackTrace& stack) {
  Snapshot snapshot;
  for (const Frame frame : stack.frames) {
    const ModuleId id = FrameModule(frame);
    const auto is_same = [id](const Snapshot::Module& known) {
      return known.id == id;
    };
    if (id == kNoModule || std::any_of(snapshot.modules.begin(),
                                       snapshot.modules.end(), is_same)) {
      continue;
    }
    const Module& module = ModuleById(id);
    AddModuleRecord(ToRecord(module), module.path, snapshot);
  }
  return snapshot;
}

// Abseil's demangler uses no heap. It leaves out parameters and template
// arguments.
void AppendReadableName(std::string_view name, Text& out) {
  char readable[1024];
  const TextBuffer<sizeof readable> mangled(name);
  if (absl::debugging_internal::Demangle(mangled.c_str(), readable,
                                         sizeof readable)) {
    out.Append(Plain{readable});
  } else {
    out.Append(Plain{name});
  }
}

}  // namespace

void Report::Stack(const StackTrace& stack) {
  FrameNames names(stack.frames);
  if (!names.failed()) NameOwnFrames(ModulesOf(stack), names);
  for (size_t depth = 0; depth < stack.frames.size(); ++depth) {
    const Frame frame = stack.frames[depth];
    const std::string_view name =
        names.failed() ? "" : names.Function(names.PositionOf(frame));
    TextBuffer<1536> text;
    AppendReadableName(name.empty() ? "??" : name, text);
    if (FrameModule(frame) == kNoModule) {
      text.Append(" (0x", Hex{FrameAddress(frame)}, ")");
    } else {
      // The offset is what addr2line takes.
      const Module& module = ModuleById(FrameModule(frame));
      text.Append(" (", Plain{module.path}, "+0x",
                  Hex{FrameAddress(frame) - module.bias}, ")");
    }
    Line("    #", depth, " ", text);
  }
  if (stack.end != StackEnd::kComplete) Line("    ", RootFrameName(stack.end));
}

void Report::Print() const { WriteToStderr(View(text_)); }

void Report::Save() const {
  const Directory directory = DirectoryToWriteIn(ProfilerOptions().output);
  const ProcessIdentity process = DescribeProcess();
  const auto append_next_path = [&](Text& next) {
    AppendFileName(process, NextFileSequence(), "error", "txt",
                   next.Append(directory.path, "/"));
  };
  Path path;
  const int error = !MayWriteFiles()
                        ? EPERM
                        : AtomicFile(directory, View(text_))
                              .PublishUnderNewName(append_next_path, path);
  if (error == 0) return Log("this report is in ", Plain{path.view()});
  Log("cannot write this report to ", Plain{directory.path}, ": ",
      ErrorText{error});
}

}  // namespace heapsift
