// Usage: keeper ways plain|reuse|busy, keeper broker [mended], keeper shelves,
// keeper copies plain|wide|tagged, keeper leftovers, keeper lookalikes,
// keeper table, keeper crowd
//
// Keeps or loses blocks in known ways. Each function whose name starts with a
// verb allocates for one holder. It prints "ready" once its heap is built.

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/harness/subject.h"

// No path may show it.
constexpr char kSecret[] = "hunter2";

void SayReady() {
  std::puts("ready");
  std::fflush(stdout);
}

[[noreturn]] void Idle() {
  SayReady();
  while (true) pause();
}

// Four ways: held by a global, lost in cycles, lost, and held by main.

struct Account {
  virtual ~Account() = default;
  std::string token;
};
struct Twin {
  virtual ~Twin() = default;
  std::shared_ptr<Twin> other;
  std::string notes;
};
struct Parcel {
  std::array<int64_t, 4> before;
  char* contents;
  std::array<int64_t, 7> after;
};

std::unordered_map<int64_t, std::shared_ptr<Account>> accounts;
std::vector<std::vector<char>> buffers;

SITE void OpenAccount(int64_t id) {
  auto account = std::make_shared<Account>();
  account->token.assign(300, 't');
  accounts[id] = std::move(account);
}

SITE void TieTwins() {
  const auto one = std::make_shared<Twin>();
  one->other = std::make_shared<Twin>();
  one->other->other = one;
  one->notes.assign(400, 'n');
  one->other->notes.assign(400, 'n');
}

SITE Parcel* PackParcel() {
  auto* parcel = new Parcel();
  parcel->contents =
      static_cast<char*>(std::memset(std::malloc(520), 'c', 520));
  return parcel;
}

SITE void QueueWork(std::vector<std::string>& backlog) {
  backlog.emplace_back(640, 'w');
}

// It moves pointers between tables, from where a scan has yet to read to where
// it has read.
[[noreturn]] void Shuffle(int64_t count, std::vector<std::string>* backlog) {
  std::minstd_rand random(1);
  for (int step = 1;; ++step) {
    const auto one = static_cast<int64_t>(random() % count);
    const auto other = static_cast<int64_t>(random() % count);
    if (step % 64 == 0) {
      accounts.erase(one);
      OpenAccount(one);
      usleep(1000);
    }
    std::swap(accounts[one], accounts[other]);
    std::swap((*backlog)[one / 4], (*backlog)[other / 4]);
  }
}

[[noreturn]] void PlayWays(std::string_view mode) {
  constexpr int64_t kCount = 60'000;
  const auto backlog = std::make_unique<std::vector<std::string>>();
  {
    std::vector<Parcel*> parcels;
    for (int64_t id = 0; id < kCount; ++id) {
      OpenAccount(id);
      if (id % 4 != 0) continue;
      TieTwins();
      parcels.push_back(PackParcel());
      QueueWork(*backlog);
    }
    for (const Parcel* parcel : parcels) delete parcel;
  }
  // These take the parcels' blocks, and so have their pointers.
  for (int64_t i = 0; mode == "reuse" && i < kCount / 8; ++i) {
    buffers.emplace_back().reserve(sizeof(Parcel));
    buffers.back().push_back(1);
  }
  if (mode == "busy") std::thread(Shuffle, kCount, backlog.get()).detach();
  SayReady();
  while (true) {
    pause();
    QueueWork(*backlog);
  }
}

// A broker, all of whose messages come from one line.

using Message = std::shared_ptr<const std::string>;

struct Feed;
struct Client {
  Message greeting;
  std::vector<std::shared_ptr<Feed>> feeds;
};
struct Feed {
  std::shared_ptr<Client> client;
};

[[gnu::noinline]] Message MakeMessage(size_t size) {
  return std::make_shared<const std::string>(size, 'm');
}

class Broker {
 public:
  explicit Broker(bool is_mended) : is_mended_(is_mended) {}

  // Of twenty messages, two are logged, one is watched and one is lost.
  void Handle(uint64_t id, const Message& message) {
    switch (id % 20) {
      case 0:
      case 1:
        log_[id] = message;
        break;
      case 2:
        watchers_.emplace_back([message] { return message->size(); });
        break;
      case 3:
        Connect(message);
        break;
      default:
        Cache(id, message);
    }
  }
  void ClearLog() { log_.clear(); }

 private:
  void Connect(const Message& message) const {
    const auto client = std::make_shared<Client>();
    client->greeting = message;
    client->feeds.push_back(std::make_shared<Feed>());
    if (!is_mended_) client->feeds.back()->client = client;
  }

  void Cache(uint64_t id, const Message& message) {
    constexpr size_t kCapacity = 3000;
    recent_.emplace_front(id, message);
    places_[id] = recent_.begin();
    if (places_.size() <= kCapacity) return;
    places_.erase(recent_.back().first);
    recent_.pop_back();
  }

  bool is_mended_;
  std::list<std::pair<uint64_t, Message>> recent_;
  std::unordered_map<uint64_t, decltype(recent_)::iterator> places_;
  std::vector<std::function<size_t()>> watchers_;
  std::unordered_map<uint64_t, Message> log_;
};

Broker* broker = nullptr;
volatile std::sig_atomic_t clears_log = 0;

// From SIGUSR1 on, it keeps its log empty.
[[noreturn]] void PlayBroker(bool is_mended) {
  broker = new Broker(is_mended);
  std::signal(SIGUSR1, [](int) { clears_log = 1; });
  std::minstd_rand random(1);
  for (uint64_t id = 0;; ++id) {
    broker->Handle(id, MakeMessage(1000 + random() % 3000));
    if (id % 50 != 0) continue;
    if (clears_log != 0) broker->ClearLog();
    if (id == 40'000) SayReady();
    usleep(10'000);
  }
}

// Many kinds of holder, with a few MiB in each.

constexpr int kItems = 2000;
constexpr size_t kItemSize = 1000;
constexpr uintptr_t kTag = uintptr_t{0xabcd} << 48;

struct Item {
  std::array<char, kItemSize> bytes = {};
};
struct Link {
  Link* next = nullptr;
  Item* item = nullptr;
};
struct Hook {
  Hook* next = nullptr;
};
struct Hooked {
  Item item;
  Hook hook;
};
struct Plugin {
  virtual ~Plugin() = default;
};
struct Journal final : Plugin {
  std::vector<std::unique_ptr<Item>> pages;
};
struct [[gnu::packed]] Packed {
  char tag;
  Item* item;
};

struct Label {
  int64_t length;
  int64_t room;
};
struct Cellar {
  std::vector<std::vector<Item*>> racks{kItems};
};
// A pool has three owners: of its first object, of a list, and of something
// whose type is not known.
struct Pool {
  Label label;
  std::array<Link, kItems> links;
  std::array<Item*, kItems> hidden;
};

namespace shop {
struct Shelves {
  std::map<std::string, std::string> by_name;
  std::multimap<int, std::unique_ptr<Item>> by_rank;
  std::set<std::shared_ptr<Item>> unique;
  std::deque<std::unique_ptr<Item>> queue;
  std::forward_list<std::string> forward;
  std::optional<std::vector<std::string>> maybe;
  std::array<Item*, kItems> fixed = {};
  Item** plain = nullptr;
  Link* chain = nullptr;
  Hook* hooks = nullptr;
  Link* pooled = nullptr;
  std::unique_ptr<Plugin> plugin;
  void* opaque = nullptr;
  std::vector<uintptr_t> tagged;
  std::vector<std::weak_ptr<Twin>> observers;
  std::vector<Packed> packed;
  std::vector<Item*> shrunk;
  std::array<std::deque<Item*>, 100> inboxes;
  Cellar* cellar = nullptr;
  Label* label = nullptr;
  Link* list_in_pool = nullptr;
  void* hidden_in_pool = nullptr;
} shelves;
}  // namespace shop

thread_local std::vector<std::string> scratch;

SITE void FillMap(int i) {
  shop::shelves.by_name[kSecret + std::to_string(i)].assign(kItemSize, 'v');
}
SITE void FillMultimap(int i) {
  shop::shelves.by_rank.emplace(i / 2, std::make_unique<Item>());
}
SITE void FillSet() { shop::shelves.unique.insert(std::make_shared<Item>()); }
SITE void FillDeque() {
  shop::shelves.queue.push_back(std::make_unique<Item>());
}
SITE void FillForwardList() {
  shop::shelves.forward.emplace_front(kItemSize, 'f');
}
SITE void FillOptional(std::vector<std::string>& texts) {
  texts.emplace_back(kItemSize, 'o');
}
SITE void FillArray(int i) { shop::shelves.fixed.at(i) = new Item; }
SITE void FillPlainArray(int i) { shop::shelves.plain[i] = new Item; }
SITE void FillChain() {
  shop::shelves.chain = new Link{shop::shelves.chain, new Item};
}
SITE void FillIntrusive() {
  auto* hooked = new Hooked{{}, {shop::shelves.hooks}};
  shop::shelves.hooks = &hooked->hook;
}
SITE void FillPool(Link* pool, int i) {
  pool[i].item = new Item;
  shop::shelves.pooled = pool + kItems / 2;
}
SITE void FillPlugin(Journal& journal) {
  journal.pages.push_back(std::make_unique<Item>());
}
SITE void FillOpaque(Journal& journal) { journal.pages.emplace_back(new Item); }
SITE void FillStatic() {
  static std::vector<std::string> seen;
  seen.emplace_back(kItemSize, 's');
}
SITE void FillTagged() {
  shop::shelves.tagged.push_back(reinterpret_cast<uintptr_t>(new Item) | kTag);
}
SITE void FillThreadLocal() { scratch.emplace_back(kItemSize, 'l'); }
SITE void FillMapping(Item** slot) { *slot = new Item; }
SITE void FillEpoll(int set) {
  epoll_event event = {.events = EPOLLIN,
                       .data = {.ptr = std::calloc(8, kItemSize)}};
  epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0), &event);
}
SITE void FillObserved() {
  const auto twin = std::make_shared<Twin>();
  twin->other = twin;
  twin->notes.assign(kItemSize, 'n');
  shop::shelves.observers.push_back(twin);
}
SITE void FillPacked() { shop::shelves.packed.push_back({1, new Item}); }
SITE void FillAndShrink() { shop::shelves.shrunk.push_back(new Item); }
SITE void FillPastInbox(int i) {
  std::deque<Item*>& inbox = shop::shelves.inboxes.at(i % 100);
  inbox.push_back(new Item);
  shop::shelves.cellar->racks[i].push_back(inbox.front());
  inbox.pop_front();
}
SITE void FillListInPool(Link& link) {
  link = {std::exchange(shop::shelves.list_in_pool, &link), new Item};
}
SITE void FillHiddenInPool(Item*& slot) { slot = new Item; }
SITE void DropOneTree() {
  auto* tree = new std::map<int, Item>;
  for (int i = 0; i < kItems; ++i) (*tree)[i];
}

// So that no copy of a pointer stays past the top of the stack.
SITE void WipeStack() {
  std::array<volatile char, 64 << 10> junk;
  for (volatile char& byte : junk) byte = 0;
}

[[noreturn]] void PlayShelves() {
  shop::Shelves& shelves = shop::shelves;
  auto* journal = new Journal;
  shelves.plugin.reset(journal);
  auto* hidden = new Journal;
  shelves.opaque = hidden;
  shelves.plain = new Item*[kItems];
  std::vector<std::string>& maybe = shelves.maybe.emplace();
  auto* mapped =
      static_cast<Item**>(mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  auto* pool = new Link[kItems];
  auto* shared = new Pool();
  shelves.label = &shared->label;
  shelves.hidden_in_pool = &shared->hidden;
  shelves.cellar = new Cellar;
  const int set = epoll_create1(0);
  shelves.packed.reserve(kItems);
  shelves.shrunk.reserve(kItems);
  for (int i = 0; i < kItems; ++i) {
    FillMap(i);
    FillMultimap(i);
    FillSet();
    FillDeque();
    FillForwardList();
    FillOptional(maybe);
    FillArray(i);
    FillPlainArray(i);
    FillChain();
    FillIntrusive();
    FillPool(pool, i);
    FillPlugin(*journal);
    FillOpaque(*hidden);
    FillStatic();
    FillTagged();
    FillThreadLocal();
    FillMapping(mapped + i);
    if (i % 8 == 0) FillEpoll(set);
    FillObserved();
    FillPacked();
    FillAndShrink();
    FillPastInbox(i);
    FillListInPool(shared->links.at(i));
    FillHiddenInPool(shared->hidden.at(i));
  }
  shelves.shrunk.clear();
  DropOneTree();
  WipeStack();
  Idle();
}

template <size_t kWords>
using Version = std::vector<std::array<uintptr_t, kWords>>;
template <size_t kWords>
Version<kWords>* version = nullptr;
std::array<void* volatile, 1 << 16> fillers;

SITE uintptr_t FillVersion() { return reinterpret_cast<uintptr_t>(new Item); }

// No copy of the table lasts for as long as a scan. The heap grows meanwhile,
// so that most lie in memory that is newer than the scan.
template <size_t kWords>
void PlayCopies(int count, uintptr_t tag) {
  Version<kWords>*& current = version<kWords>;
  current = new Version<kWords>;
  for (int i = 0; i < count; ++i) current->push_back({FillVersion() | tag});
  SayReady();
  for (size_t round = 0;; ++round, usleep(1000)) {
    Version<kWords>* old =
        std::exchange(current, new Version<kWords>(*current));
    const size_t size = old->size() * kWords * sizeof(uintptr_t);
    explicit_bzero(static_cast<void*>(old->data()), size);
    delete old;
    // The next copy is too large for what this leaves of the hole.
    if (round < fillers.size()) fillers[round] = calloc(1, size / 8);
  }
}

// It has the size of glibc's cache for a thread, and a list where that has one.
struct Index {
  std::array<char, 128> name;
  Link* first;
  std::array<char, 512> notes;
};
// Any three neighbours look like a vector.
std::array<void* volatile, 40'000> pages;

SITE void FillIndex(Index& index) {
  index.first = new Link{index.first, new Item};
}
SITE void DropItem() { heapsift::subject::Opaque(new Item); }

[[noreturn]] void PlayLookalikes() {
  auto* volatile index = new Index();
  for (int i = 0; i < kItems; ++i) FillIndex(*index);
  for (void* volatile& page : pages) page = std::malloc(4200);
  for (int i = 0; i < kItems; ++i) DropItem();
  Idle();
}

SITE void DropUninitialised() { heapsift::subject::Opaque(malloc(20'000)); }

// What it loses lies where the nodes of a queue have been, and keeps their
// pointers.
[[noreturn]] void PlayLeftovers() {
  std::deque<void*> queue;
  for (int tick = 0; tick < 700; ++tick) {
    for (int i = 0; i < 100; ++i) queue.push_back(malloc(4096));
    for (; queue.size() > 5000; queue.pop_front()) free(queue.front());
    if (tick > 200) DropUninitialised();
  }
  Idle();
}

// A global of many pointers, and others into memory that was never touched.
std::array<Link*, 2'000'000> table;
std::array<char*, 8000> reserved;

SITE void FillTable() {
  for (Link*& link : table) link = new Link;
  constexpr size_t kStride = 2 << 20;
  auto* room = static_cast<char*>(
      mmap(nullptr, reserved.size() * kStride, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  for (char*& place : reserved) place = std::exchange(room, room + kStride);
}

SITE void FillCrowd() {
  for (int i = 0; i < 9'000'000; ++i)
    shop::shelves.chain = new Link{shop::shelves.chain, nullptr};
}

int main(int argc, char** argv) {
  const std::string_view scene = argc > 1 ? argv[1] : "";
  const std::string_view mode = argc > 2 ? argv[2] : "";
  if (scene == "ways") PlayWays(mode);
  if (scene == "broker") PlayBroker(mode == "mended");
  if (scene == "shelves") PlayShelves();
  if (scene == "copies" && mode == "wide") PlayCopies<16>(kItems, 0);
  if (scene == "copies") PlayCopies<1>(5 * kItems, mode == "tagged" ? kTag : 0);
  if (scene == "lookalikes") PlayLookalikes();
  if (scene == "leftovers") PlayLeftovers();
  if (scene == "table") FillTable();
  if (scene == "crowd") FillCrowd();
  Idle();
}
