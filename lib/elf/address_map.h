/* What each byte of new code stands for. Unwind tables, debug information and the note in the
 * output all come from this. */
#ifndef RIVET_ELF_ADDRESS_MAP_H
#define RIVET_ELF_ADDRESS_MAP_H

#include "elf/image.h"

/* An address in the new code, or 0 for none. A plain uint64_t is an address in the input, so the
 * compiler refuses one in place of the other. */
typedef struct {
    uint64_t value;
} NewAddress;

/* These numbers are stored in the note. */
typedef enum {
    /* The old instructions, one for one and of the same sizes; only address fields differ. */
    SPAN_COPY = 0,
    /* One old instruction, encoded anew as one or more: a branch that was inverted, lengthened or
     * made direct, a call that skips its stub, an address that is out of reach. */
    SPAN_RECODED = 1,
    /* A jump that the old code did not have; `old_address` is where the old code is at that point,
     * which is where the jump leads or, if that is outside the function, the instruction that
     * leads there. `old_size` is 0, as for the next three. */
    SPAN_JUMP = 2,
    /* No-ops before the instruction at `old_address`. */
    SPAN_PADDING = 3,
    /* Other added code that runs before the instruction at `old_address`: counters, the setting of
     * a link register, and in version 1 the tests of an indirect call's target. */
    SPAN_ADDED = 4,
    /* Copied from a leaf function, in place of the call at `old_address`. In version 1 only. */
    SPAN_INLINED = 5,
    /* A no-op that starts a fragment. The fragment before it is an inlined copy: it stands in place
     * of the call at `old_address`, whose size is `old_size`, and returns to the end of this. */
    SPAN_RETURN_SITE = 6,
    /* That call, made on the way from the inlined copy to other code. */
    SPAN_LATE_CALL = 7,
} SpanKind;

typedef struct {
    NewAddress new_address;
    uint64_t old_address;
    uint32_t new_size;
    unsigned old_size : 28;
    unsigned kind : 3; /* SpanKind */
    unsigned is_inlined : 1;
} Span;

/* Consecutive new code from one old function, with a symbol and an FDE of its own. Its spans leave
 * no gaps, and their old addresses are all inside `old`. Old code may have several copies. */
typedef struct {
    Range range;
    Range old; /* the whole old function */
    uint32_t first_span, span_count;
} Fragment;

/* An old function that has no copy of its own, and uses that of another with the same code. */
typedef struct {
    uint64_t address, twin, size;
} Fold;

typedef VEC(Fold) FoldVec;

/* Spans and fragments are sorted by new address. Between fragments there is only padding that
 * traps. */
typedef struct {
    Span *spans;
    size_t span_count;
    Fragment *fragments;
    size_t fragment_count;
    FoldVec folds;        /* sorted; no twin is folded itself */
    bool binds_calls;     /* copies may call the file's own functions in place of their stubs */
    bool moves_addresses; /* pointers to any function, not only a virtual one, may have changed */
} AddressMap;

static inline uint64_t span_end(const Span *span)
{
    return span->new_address.value + span->new_size;
}

/* The old instruction that a new address stands for. */
static inline uint64_t span_origin(const Span *span, NewAddress address)
{
    return span->old_address
           + (span->kind == SPAN_COPY ? address.value - span->new_address.value : 0);
}

/* NULL if the address is not in new code. */
const Span *address_map_find(const AddressMap *map, NewAddress address);

/* Sets Span.is_inlined. False if a return site has no inlined copy before it. */
bool address_map_mark_inlined(AddressMap *map);

/* The return site of an inlined copy; NULL for any other fragment. */
static inline const Span *fragment_return_site(const AddressMap *map, const Fragment *fragment)
{
    const Span *first = &map->spans[fragment->first_span];
    return fragment->span_count && first->is_inlined ? first + fragment->span_count : NULL;
}

const Fragment *address_map_fragment_of(const AddressMap *map, const Span *span);

static inline const Span *address_map_return_site(const AddressMap *map, const Span *inlined)
{
    return fragment_return_site(map, address_map_fragment_of(map, inlined));
}

/* The copies' own tables of labels. Each follows two words: the address of the old table, and the
 * number of entries. */
#define OWN_TABLES_SECTION ".rodata.rivet.tables"

/* The loaded note that every output has; docs/output.md gives its format. */
#define REWRITE_NOTE_SECTION ".note.rivet"
#define REWRITE_NOTE_OWNER "rivet"
enum { REWRITE_NOTE_TYPE = 0x52495654, REWRITE_NOTE_VERSION = 3 };

typedef struct {
    bool is_instrumented; /* then the map is empty */
    Bytes original_build_id;
    AddressMap map;
    bool uses_debug_symbols; /* the input was stripped, and had its symbols in another place */
    uint64_t version;        /* set by reading; a note is always written in the latest */
} RewriteNote;

/* Appends the whole ELF note, header included. */
void rewrite_note_encode(const RewriteNote *note, Buffer *out);

bool image_is_rewritten(const Image *image);

/* Fails if the note is missing, damaged or from a later version. */
bool rewrite_note_read(const Image *image, RewriteNote *note, Job *job);

/* The same without the map, which takes the time. */
bool rewrite_note_read_origin(const Image *image, RewriteNote *note, Job *job);

#endif
