#include "cli/commands/serve/connections.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "cli/commands/serve/limits.h"
#include "cli/text.h"

namespace heapsift::cli {

// Only here is a socket closed, so no other thread can meet a reused number.
Connections::Entry::~Entry() {
  if (thread.joinable()) thread.join();
  close(client.socket);
}

Connections::~Connections() {
  for (Entry& entry : entries_) entry.client.state = Client::kDropped;
}

bool Connections::DropSlowest() {
  const auto slowest = std::ranges::find_if(entries_, [](Entry& entry) {
    return entry.client.TryChange(Client::kSlow, Client::kDropped);
  });
  if (slowest == entries_.end()) return false;
  shutdown(slowest->client.socket, SHUT_RDWR);
  entries_.erase(slowest);
  return true;
}

void Connections::CloseFinished() {
  entries_.remove_if([](const Entry& entry) { return entry.done.load(); });
}

void Connections::Add(int socket) {
  CloseFinished();
  if (entries_.size() >= most_ && !DropSlowest()) {
    // Those that have just come have had no time to prove slow.
    std::this_thread::sleep_until(last_added_ + 2 * kPause);
    CloseFinished();
  }
  if (entries_.size() >= most_ && !DropSlowest()) {
    Refuse(socket, absl::StrCat("the server is busy with ", most_,
                                " other requests; try again later"));
    close(socket);
    return;
  }
  last_added_ = std::chrono::steady_clock::now();
  Entry& entry = entries_.emplace_back(socket);
  try {
    entry.thread = std::thread([this, &entry] {
      try {
        AnswerConnection(entry.client, handler_);
      } catch (const std::exception& error) {
        PrintMessage(absl::StrCat("dropped a request: ", error.what()));
      }
      shutdown(entry.client.socket, SHUT_RDWR);
      entry.done = true;
    });
  } catch (const std::system_error&) {
    Refuse(socket, "the server cannot start another thread; try again later");
    entries_.pop_back();
  }
}

}  // namespace heapsift::cli
