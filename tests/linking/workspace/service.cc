// Leaks 64 MiB through operator new.

char* volatile block;

extern "C" [[gnu::noinline]] void PlantedLeak() { block = new char[64 << 20]; }

int main() { PlantedLeak(); }
