#include "common/memory.h"

#include "common/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Allocation {
    struct Allocation *previous;
    max_align_t contents[];
} Allocation;

/* Chained, so that a leak checker reports only the library's memory. */
static Allocation *latest;

void *allocate(size_t size)
{
    Allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        fail(STATUS_FAILED, "out of memory\nraise the memory limit");
    allocation->previous = latest;
    latest = allocation;
    return allocation->contents;
}

char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1), text, length);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void strings_add(RivetStrings *strings, const char *text)
{
    const char **items = (const char **)strings->items;
    bool is_full = (strings->count & (strings->count - 1)) == 0;
    if (is_full) {
        /* One more than is used, so that the items end with NULL as an argument vector does. */
        items = allocate((2 * strings->count + 2) * sizeof *items);
        for (size_t i = 0; i < strings->count; i++)
            items[i] = strings->items[i];
    }
    items[strings->count++] = text;
    strings->items = items;
}

void strings_add_split(RivetStrings *strings, const char *text, char separator)
{
    while (*text) {
        const char *end = strchrnul(text, separator);
        if (end > text)
            strings_add(strings, copy_text(text, (size_t)(end - text)));
        text = *end ? end + 1 : end;
    }
}
