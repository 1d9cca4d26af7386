#ifndef HEAPSIFT_RUNTIMES_RUBY_DESCRIPTION_H_
#define HEAPSIFT_RUNTIMES_RUBY_DESCRIPTION_H_

#include <string_view>

#include "runtimes/description.h"

namespace heapsift {

constexpr std::string_view RubyTrouble(RuntimeState state) {
  switch (state) {
    case RuntimeState::kOff:
      return "its frames are left out, by HEAPSIFT_RUBY or HEAPPROFILE";
    case RuntimeState::kUnknownBuild:
      return "this build is not one that heapsift can read (3.1 to 4.0), so "
             "stacks are native";
    default:
      return "";
  }
}

inline constexpr RuntimeDescription kRubyDescription = {
    .key = "ruby",
    .title = "Ruby",
    .variable = "HEAPSIFT_RUBY",
    .trouble = RubyTrouble,
    .unread_stacks = "stacks kept native, as its frames were not safe to read"};

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_RUBY_DESCRIPTION_H_
