/* Bytes or text being built. Start one with `Buffer buffer = {.arena = arena}`. */
#ifndef RIVET_SUPPORT_BUFFER_H
#define RIVET_SUPPORT_BUFFER_H

#include "support/arena.h"

#include <stdarg.h>

typedef struct {
    Arena *arena;
    uint8_t *data;
    size_t size, capacity;
} Buffer;

/* Appends `size` bytes for the caller to fill. */
uint8_t *buffer_extend(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *bytes, size_t size);
void buffer_align(Buffer *buffer, size_t alignment, uint8_t filler);

/* Appends the low `size` bytes of `value`. */
void buffer_le(Buffer *buffer, size_t size, uint64_t value);
void buffer_uleb(Buffer *buffer, uint64_t value);
void buffer_sleb(Buffer *buffer, int64_t value);

/* Text is appended without a terminator. */
void buffer_puts(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The contents as a string, valid until the next append. */
const char *buffer_text(Buffer *buffer);

static inline Bytes buffer_bytes(const Buffer *buffer)
{
    return (Bytes){buffer->data, buffer->size};
}

#endif
