#include "support/buffer.h"

#include "support/vec.h"

#include <stdio.h>

uint8_t *buffer_extend(Buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->size)
        buffer->data = vec_grow(buffer->arena, buffer->data, &buffer->capacity,
                                saturating_add(buffer->size, size), 1);
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_align(Buffer *buffer, size_t alignment, uint8_t filler)
{
    size_t gap = align_up(buffer->size, alignment) - buffer->size;
    memset(buffer_extend(buffer, gap), filler, gap);
}

void buffer_le(Buffer *buffer, size_t size, uint64_t value)
{
    uint8_t *bytes = buffer_extend(buffer, size);
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[i] = (uint8_t)value;
}

void buffer_uleb(Buffer *buffer, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *buffer_extend(buffer, 1) = (uint8_t)(value | 0x80);
    *buffer_extend(buffer, 1) = (uint8_t)value;
}

void buffer_sleb(Buffer *buffer, int64_t value)
{
    for (; !fits_signed(value, 7); value >>= 7)
        *buffer_extend(buffer, 1) = (uint8_t)(value | 0x80);
    *buffer_extend(buffer, 1) = (uint8_t)(value & 0x7f);
}

void buffer_puts(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
{
    va_list measuring;
    va_copy(measuring, arguments);
    int length = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    if (length <= 0)
        return;
    size_t size = (size_t)length + 1;
    (void)vsnprintf((char *)buffer_extend(buffer, size), size, format, arguments);
    buffer->size--;
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(Buffer *buffer)
{
    *buffer_extend(buffer, 1) = '\0';
    buffer->size--;
    return (const char *)buffer->data;
}
