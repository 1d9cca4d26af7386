// A pretend server with a leak to find. RenderPage allocates the most but
// frees it all; OpenSession is what stays in use.

#include <array>
#include <cstdio>
#include <vector>

namespace {

constexpr int kRequests = 20000;

struct Session {
  std::array<char, 16384> state;
};

Session* OpenSession() { return new Session(); }

std::vector<char> RenderPage(const Session& session) {
  std::vector<char> page(session.state.begin(), session.state.end());
  page.push_back('\n');
  return page;
}

size_t HandleRequest(bool authorized) {
  Session* session = OpenSession();
  // The bug: this return forgets the session.
  if (!authorized) return 0;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
  const size_t sent = RenderPage(*session).size();
  delete session;
  return sent;
}

}  // namespace

int main() {
  size_t sent = 0;
  for (int request = 0; request < kRequests; ++request) {
    sent += HandleRequest(/*authorized=*/request % 5 != 0);
  }
  std::printf("served %d requests, %zu bytes\n", kRequests, sent);
}
