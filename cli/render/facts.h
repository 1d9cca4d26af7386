// The name and the sentence of each fact.

#ifndef HEAPSIFT_CLI_RENDER_FACTS_H_
#define HEAPSIFT_CLI_RENDER_FACTS_H_

#include <string>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {

// What a sentence may refer to, besides its own values.
struct Context {
  // Null for facts that are of no one capture.
  const Capture* capture = nullptr;
  // It names the target in a command, quoted and with its flags.
  std::string target = {};
};

// For scripts, which may rely on it.
const char* NameOf(FactId id);

// In whole sentences of plain text.
std::string Say(const Fact& fact, const Context& context = {});
std::vector<std::string> SayEach(const Facts& facts,
                                 const Context& context = {});

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_FACTS_H_
