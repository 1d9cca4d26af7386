// Sites whose names mislead: a namespace that Rust also has, two instances of
// one template, and two methods of a class with a long name. Each keeps 8 MiB.

#include <cstdlib>

void* volatile kept;

#define SITE(name) \
  [[gnu::noinline]] static void name() { kept = std::malloc(8 << 20); }

namespace core {
struct Cache {
  SITE(Load)
};
}  // namespace core

namespace alloc {
SITE(Index)
}  // namespace alloc

struct Session;
struct Texture;

template <typename T>
struct Pool {
  SITE(Grow)
};

#define TWICE(name) name##name
using Long =
    struct TWICE(AVeryLongNameThatAGeneratorOfCodeHasMadeUpFromAWholePath) {
  SITE(Open)
  SITE(Copy)
};

int main() {
  core::Cache::Load();
  alloc::Index();
  Pool<Session>::Grow();
  Pool<Texture>::Grow();
  Long::Open();
  Long::Copy();
}
