// Built without PIE, this has an undefined malloc symbol that has a value.

#include <cstdlib>

int main() {
  void* (*volatile allocate)(size_t) = &std::malloc;
  std::free(allocate(1));
}
