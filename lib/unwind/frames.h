/* Reading .eh_frame and .debug_frame. */
#ifndef RIVET_UNWIND_FRAMES_H
#define RIVET_UNWIND_FRAMES_H

#include "unwind/pointer.h"

typedef struct {
    uint64_t offset; /* of the record in its section */
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    Bytes instructions;
    Target personality; /* its address is 0 if there is none */
    uint32_t index;     /* in Frames.cies */
    uint8_t address_encoding, lsda_encoding;
    bool reads_any_encoding; /* its personality routine is known to; lib/program sets this */
    bool is_wide;            /* in the 64-bit format */
    bool has_augmentation_data, is_signal_frame, uses_b_key, has_tagged_stack;
} Cie;

typedef struct {
    uint64_t start, end; /* the code that it describes */
    uint64_t lsda;       /* the address of its exception table, or 0 */
    const Cie *cie;
    Bytes instructions;
} Fde;

typedef struct {
    const Image *image;
    const Section *section; /* NULL if there is none */
    Fde *fdes;              /* sorted by `start`; none is empty or describes discarded code */
    size_t fde_count;
    Cie *cies; /* sorted by offset */
    size_t cie_count;
} Frames;

/* Reads .eh_frame. A damaged one is an error, since the output could not unwind. */
bool frames_read(const Image *image, Frames *frames, Job *job);

/* Reads the uncompressed contents of a .debug_frame, and leaves out what it does not understand. */
void frames_read_debug(const Image *image, Bytes contents, Frames *frames, Arena *arena);

/* The FDE that covers an address, or NULL. */
const Fde *frames_find(const Frames *frames, uint64_t address);

/* A program that has no index registers its records as it starts. Its linker decides whether that
 * of the entry point is among them, so a new index must not list that one. */
static inline bool fde_may_be_unregistered(const Frames *frames, const Fde *fde)
{
    return fde->start == frames->image->header->e_entry
           && !image_segment_of_type(frames->image, PT_GNU_EH_FRAME);
}

/* Whether the FDE's rules are all understood, and stay true when its code is at another address. */
bool fde_can_move(const Frames *frames, const Fde *fde, Arena *scratch);

#endif
