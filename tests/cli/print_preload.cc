// Prints LD_PRELOAD.

#include <cstdio>
#include <cstdlib>

int main() {
  if (const char* preload = std::getenv("LD_PRELOAD")) std::puts(preload);
}
