// Copies strings with each of libc's functions that allocate the copy.

#include <climits>
#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

// Each keeps one copy and frees another.
SITE void ViaStrdup() {
  REQUIRE(strcmp(strdup("abcdef"), "abcdef") == 0);
  free(strdup("abcdef"));
}

SITE void ViaStrndup() {
  REQUIRE(strcmp(strndup("abcdef", 3), "abc") == 0);
  free(strndup("abcdef", 3));
}

SITE void ViaWcsdup() {
  REQUIRE(wcscmp(wcsdup(L"ab"), L"ab") == 0);
  free(wcsdup(L"ab"));
}

SITE void ViaRealpath() {
  REQUIRE(strcmp(realpath("/dev/.", nullptr), "/dev") == 0);
  free(realpath("/dev/.", nullptr));
  char buffer[PATH_MAX];
  REQUIRE(realpath("/dev/.", buffer) == buffer);
}

int main() {
  ViaStrdup();
  ViaStrndup();
  ViaWcsdup();
  ViaRealpath();
  REQUIRE(strdup(Opaque<char*>(nullptr)) == nullptr);
}
