/* Reading untrusted bytes. A read past the end yields zero and sets `failed`, which stays set, so
 * a parser checks once after a group of reads. */
#ifndef RIVET_SUPPORT_READER_H
#define RIVET_SUPPORT_READER_H

#include "support/basics.h"

typedef struct {
    const uint8_t *data;
    size_t size, position;
    bool failed;
} Reader;

static inline Reader reader_of(Bytes bytes)
{
    return (Reader){.data = bytes.data, .size = bytes.size};
}

static inline size_t reader_left(const Reader *reader)
{
    return reader->size - reader->position;
}

static inline void reader_fail(Reader *reader)
{
    reader->failed = true;
    reader->position = reader->size;
}

static inline void reader_seek(Reader *reader, uint64_t position)
{
    if (position > reader->size || reader->failed)
        reader_fail(reader);
    else
        reader->position = position;
}

static inline Bytes read_bytes(Reader *reader, uint64_t size)
{
    if (size > reader_left(reader)) {
        reader_fail(reader);
        return (Bytes){0};
    }
    reader->position += size;
    return (Bytes){size ? reader->data + reader->position - size : reader->data, size};
}

/* A little-endian number of 1 to 8 bytes. */
static inline uint64_t read_le(Reader *reader, size_t size)
{
    Bytes bytes = read_bytes(reader, size);
    return bytes.size ? load_le(bytes.data, size) : 0;
}

static inline uint64_t read_leb(Reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift = MIN(shift + 7, 64)) {
        uint64_t byte = read_le(reader, 1);
        if (shift < 64)
            value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && shift + 7 < 64 ? (uint64_t)sign_extend(value, shift + 7) : value;
    }
}

static inline uint64_t read_uleb(Reader *reader)
{
    return read_leb(reader, false);
}

static inline int64_t read_sleb(Reader *reader)
{
    return (int64_t)read_leb(reader, true);
}

/* A terminated string; "" if it has no end. */
static inline const char *read_string(Reader *reader)
{
    size_t left = reader_left(reader);
    size_t length = left ? strnlen((const char *)reader->data + reader->position, left) : 0;
    Bytes bytes = read_bytes(reader, length + 1);
    return bytes.size ? (const char *)bytes.data : "";
}

#endif
