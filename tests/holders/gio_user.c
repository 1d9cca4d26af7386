/* Reads a file through GIO, and with an argument loses a GString. It declares
 * the little that it needs, so that GLib's headers need not be installed. */

#include <stddef.h>

void* g_file_new_for_path(const char* path);
int g_file_load_contents(void* file, void* cancellable, char** contents,
                         size_t* length, char** tag, void** error);
void g_free(void* block);
void g_object_unref(void* object);
void* g_string_new(const char* text);

__attribute__((noinline)) void LoseString(void) { g_string_new("lost"); }

int main(int argc, char** argv) {
  char* contents = NULL;
  void* file = g_file_new_for_path(argv[0]);
  g_file_load_contents(file, NULL, &contents, NULL, NULL, NULL);
  g_free(contents);
  g_object_unref(file);
  if (argc > 1) LoseString();
  return 0;
}
