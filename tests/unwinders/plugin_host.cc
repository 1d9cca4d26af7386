// Loads, damages and replaces plugins. Usage: plugin_host SCENARIO PLUGIN...

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

#include "tests/unwinders/fiber.h"

namespace heapsift::subject {

char** plugin_paths = nullptr;

class Plugin {
 public:
  explicit Plugin(const char* path) : handle_(dlopen(path, RTLD_NOW)) {
    REQUIRE(handle_ != nullptr);
  }
  ~Plugin() { REQUIRE(dlclose(handle_) == 0); }

  void* entry() const { return dlsym(handle_, "PluginEntry"); }

  // Inlined, so that the plugin's caller is ours.
  [[gnu::always_inline]] void Allocate(size_t size) const {
    reinterpret_cast<void (*)(size_t)>(entry())(size);
  }

  // The start of .eh_frame_hdr, which .eh_frame follows on the same page.
  uint8_t* Tables() const {
    dl_find_object found;
    REQUIRE(_dl_find_object(entry(), &found) == 0);
    return static_cast<uint8_t*>(found.dlfo_eh_frame);
  }

  void ProtectTables(int protection) const {
    uint8_t* tables = Tables();
    Protect(tables - reinterpret_cast<uintptr_t>(tables) % kPageBytes,
            kPageBytes, protection);
  }

 private:
  void* handle_;
};

SITE void* UseOlder(const char* path) {
  const Plugin plugin(path);
  plugin.Allocate(1111);
  return plugin.entry();
}

SITE void* UseNewer(const char* path) {
  const Plugin plugin(path);
  plugin.Allocate(2222);
  return plugin.entry();
}

// Whatever the profiler maps for its first samples could take the address.
void WarmUp() { const Plugin plugin(plugin_paths[0]); }

void Alternate() {
  WarmUp();
  for (int i = 0; i < Opaque(3); ++i) {
    void* const address = UseOlder(plugin_paths[0]);
    REQUIRE(UseNewer(plugin_paths[1]) == address);
  }
}

void Upgrade() {
  WarmUp();
  void* const address = UseOlder(plugin_paths[0]);
  REQUIRE(rename(plugin_paths[1], plugin_paths[0]) == 0);
  REQUIRE(UseNewer(plugin_paths[0]) == address);
}

SITE void HideTables(bool use_first) {
  const Plugin plugin(plugin_paths[0]);
  if (use_first) plugin.Allocate(100);
  plugin.ProtectTables(PROT_NONE);
  plugin.Allocate(100);
}

constexpr size_t kTableBytes = 256;

void OverwriteTables() {
  const Plugin plugin(plugin_paths[0]);
  plugin.ProtectTables(PROT_READ | PROT_WRITE);
  std::memset(plugin.Tables(), 0xa5, kTableBytes);
  plugin.Allocate(100);
}

void DamageEachByte() {
  const Plugin plugin(plugin_paths[0]);
  plugin.ProtectTables(PROT_READ | PROT_WRITE);
  uint8_t* const tables = plugin.Tables();
  for (size_t i = 0; i < kTableBytes; ++i) {
    for (int bit = 0; bit < 8; ++bit) {
      tables[i] ^= 1 << bit;
      plugin.Allocate(100);
      tables[i] ^= 1 << bit;
    }
  }
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  REQUIRE(argc > 2);
  plugin_paths = argv + 2;
  return RunScenario(argc, argv,
                     {{"use", [] { UseOlder(plugin_paths[0]); }},
                      {"alternate", Alternate},
                      {"upgrade", Upgrade},
                      {"hide_tables", [] { HideTables(false); }},
                      {"hide_used_tables", [] { HideTables(true); }},
                      {"overwrite_tables", OverwriteTables},
                      {"damage_each_byte", DamageEachByte}});
}
