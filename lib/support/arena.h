/* Memory that is freed all at once. Allocation never returns NULL: when memory runs out it gives
 * up, which fails the job. */
#ifndef RIVET_SUPPORT_ARENA_H
#define RIVET_SUPPORT_ARENA_H

#include "support/basics.h"
#include "support/recovery.h"

typedef struct ArenaBlock ArenaBlock;

/* For one thread at a time. */
typedef struct {
    ArenaBlock *blocks;
    ArenaBlock *current; /* the block that small allocations are cut from */
    size_t used, current_size;
} Arena;

/* Zeroed room for `count` items. */
void *arena_alloc(Arena *arena, size_t count, size_t item_size);
#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

void *arena_copy(Arena *arena, const void *items, size_t count, size_t item_size);
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Enlarges an allocation of `old_size` bytes from this arena. The added bytes are not zeroed. */
void *arena_grow(Arena *arena, void *memory, size_t old_size, size_t new_size);

/* Gives an allocation of `size` bytes back early, if it is large enough to be worth it. */
void arena_release(Arena *arena, void *memory, size_t size);

/* Frees everything, but keeps a block for the next use. */
void arena_reset(Arena *arena);
void arena_destroy(Arena *arena);

#endif
