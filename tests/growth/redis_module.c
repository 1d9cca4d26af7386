/* A Redis module whose command `leak` loses 10,000 bytes, and `leak written`
 * writes them first. Debian has no header for modules, so this declares the
 * little that it needs. */

#include <stddef.h>

/* A context starts with the function that looks up the others. */
struct Context {
  int (*look_up)(const char* name, void* function);
};
typedef int Command(struct Context* context, void** arguments, int count);

static void* (*allocate)(size_t size);
static int (*reply)(struct Context* context, long long number);

int PlantedLeak(struct Context* context, void** arguments, int count) {
  (void)arguments;
  const size_t size = 10000;
  char* block = allocate(size);
  for (size_t i = 0; count > 1 && i < size; ++i) block[i] = 1;
  return reply(context, block != NULL ? count : 0);
}

int RedisModule_OnLoad(struct Context* context) {
  void (*name)(struct Context*, const char*, int, int) = NULL;
  int (*create)(struct Context*, const char*, Command*, const char*, int, int,
                int) = NULL;
  if (context->look_up("RedisModule_Alloc", &allocate) != 0 ||
      context->look_up("RedisModule_ReplyWithLongLong", &reply) != 0 ||
      context->look_up("RedisModule_SetModuleAttribs", &name) != 0 ||
      context->look_up("RedisModule_CreateCommand", &create) != 0) {
    return 1;
  }
  name(context, "leaky", 1, 1);
  return create(context, "leak", PlantedLeak, "", 0, 0, 0);
}
