/* The bytes of a debug section, which may be compressed with zlib or zstd. */
#ifndef RIVET_DEBUG_CONTENTS_H
#define RIVET_DEBUG_CONTENTS_H

#include "elf/image.h"

typedef struct {
    Bytes stored, plain;
    uint32_t compression; /* ch_type, or 0 */
    /* For zlib: where the last block starts and ends, in bits from the start of the stream. */
    uint64_t last_block_start, last_block_end;
} Contents;

/* False if the section cannot be decompressed. */
bool contents_read(const Section *section, Arena *arena, Contents *contents);

/* The stored form of a compressed section with more bytes at its end. Only those are compressed. */
Bytes contents_extend(const Contents *contents, Bytes added, Arena *arena);

#endif
