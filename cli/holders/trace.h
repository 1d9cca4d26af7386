// What one graph says of each sample: the best path to it, or the unreached
// structure that it lies in.

#ifndef HEAPSIFT_CLI_HOLDERS_TRACE_H_
#define HEAPSIFT_CLI_HOLDERS_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/holders/host_program.h"
#include "cli/holders/python_objects.h"
#include "cli/layout/heap_graph.h"
#include "cli/model/holders.h"

namespace heapsift::cli {

struct Sighting {
  // Lost only as far as this graph shows. If the graph lacks the block itself,
  // it is unknown and unsettled.
  Holder holder;
  // Of a lost one: the address and the size of its structure.
  uint64_t head = 0;
  uint64_t structure_bytes = 0;
};

struct TraceRequest {
  const HeapGraph& graph;
  HostProgram& program;
  std::optional<PythonHost> python;
  std::span<const ThreadState> threads;
  std::span<const uint64_t> epoll_data;
  std::span<const Range> samples;
};

// One for each sample. `progress` is as for the graph, with the share of the
// blocks that have been reached.
absl::StatusOr<std::vector<Sighting>> Trace(const TraceRequest& request,
                                            GraphProgress progress);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_TRACE_H_
