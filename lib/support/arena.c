#include "support/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Under AddressSanitizer every allocation is a block of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || defined(RIVET_SANITIZED)
enum { LARGE_SIZE = 1 };
#else
enum { LARGE_SIZE = 32 << 10 };
#endif
enum {
    FIRST_BLOCK_SIZE = 512 << 10,
    /* Blocks double up to this size, which bounds what the last one wastes. */
    MAX_BLOCK_SIZE = 8 << 20,
    HUGE_PAGE = 2 << 20,
    ALIGNMENT = alignof(max_align_t)
};

struct ArenaBlock {
    ArenaBlock *next, *previous;
    alignas(max_align_t) uint8_t bytes[];
};

static void link_block(Arena *arena, ArenaBlock *block)
{
    block->previous = NULL;
    block->next = arena->blocks;
    if (block->next)
        block->next->previous = block;
    arena->blocks = block;
}

static void unlink_block(Arena *arena, ArenaBlock *block)
{
    if (block->previous)
        block->previous->next = block->next;
    else
        arena->blocks = block->next;
    if (block->next)
        block->next->previous = block->previous;
}

/* Faults on small pages would take a tenth of a large job's time. */
static void ask_for_huge_pages(ArenaBlock *block, size_t size)
{
    enum { PAGE = 4096 };
    size_t into_page = (uintptr_t)block % PAGE;
    if (size >= 2 * (size_t)HUGE_PAGE)
        madvise((uint8_t *)block - into_page, size + into_page, MADV_HUGEPAGE);
}

static ArenaBlock *add_block(Arena *arena, size_t size, bool zeroed)
{
    if (size > PTRDIFF_MAX / 2)
        give_up();
    size += sizeof(ArenaBlock);
    ArenaBlock *block = zeroed ? calloc(1, size) : malloc(size);
    if (!block)
        give_up();
    ask_for_huge_pages(block, size);
    link_block(arena, block);
    return block;
}

static ArenaBlock *block_of(void *large_allocation)
{
    return (ArenaBlock *)((uint8_t *)large_allocation - offsetof(ArenaBlock, bytes));
}

static void *allocate(Arena *arena, size_t size, bool zeroed)
{
    if (size >= LARGE_SIZE)
        return add_block(arena, size, zeroed)->bytes;
    if (!arena->current || arena->used + size > arena->current_size) {
        arena->current_size = MIN(MAX(2 * arena->current_size, FIRST_BLOCK_SIZE), MAX_BLOCK_SIZE);
        arena->current = add_block(arena, arena->current_size, false);
        arena->used = 0;
    }
    void *memory = arena->current->bytes + arena->used;
    arena->used += align_up(size, ALIGNMENT);
    return zeroed ? memset(memory, 0, size) : memory;
}

static size_t total_size(size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        give_up();
    return size;
}

void *arena_alloc(Arena *arena, size_t count, size_t item_size)
{
    return allocate(arena, total_size(count, item_size), true);
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t item_size)
{
    size_t size = total_size(count, item_size);
    void *copy = allocate(arena, size, false);
    return size ? memcpy(copy, items, size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length)
{
    char *copy = allocate(arena, length + 1, false);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_format(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = allocate(arena, size, true);
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(Arena *arena, void *memory, size_t old_size, size_t new_size)
{
    if (old_size < LARGE_SIZE) {
        void *larger = allocate(arena, new_size, false);
        return old_size ? memcpy(larger, memory, old_size) : larger;
    }
    if (new_size > PTRDIFF_MAX / 2)
        give_up();
    ArenaBlock *block = block_of(memory);
    unlink_block(arena, block);
    ArenaBlock *larger = realloc(block, sizeof(ArenaBlock) + new_size);
    link_block(arena, larger ? larger : block);
    if (!larger)
        give_up();
    ask_for_huge_pages(larger, sizeof(ArenaBlock) + new_size);
    return larger->bytes;
}

void arena_release(Arena *arena, void *memory, size_t size)
{
    if (size < LARGE_SIZE)
        return;
    unlink_block(arena, block_of(memory));
    free(block_of(memory));
}

void arena_reset(Arena *arena)
{
    ArenaBlock *kept = arena->current;
    size_t kept_size = arena->current_size;
    if (kept)
        unlink_block(arena, kept);
    arena_destroy(arena);
    if (kept)
        link_block(arena, kept);
    arena->current = kept;
    arena->current_size = kept_size;
}

void arena_destroy(Arena *arena)
{
    for (ArenaBlock *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}
