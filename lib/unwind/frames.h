/* Reading .eh_frame and .debug_frame. */
#ifndef RIVET_UNWIND_FRAMES_H
#define RIVET_UNWIND_FRAMES_H

#include "elf/image.h"

typedef struct Cie Cie;

typedef struct {
    uint64_t start, end; /* the code that it describes */
    uint64_t lsda;       /* the address of its exception table, or 0 */
    const Cie *cie;
    Bytes instructions;
    uint64_t offset; /* of the record in its section */
} Fde;

typedef struct {
    const Image *image;
    const Section *section; /* NULL if there is none */
    Fde *fdes;              /* sorted by `start` */
    size_t fde_count;
} Frames;

/* Reads .eh_frame. A damaged one is an error, since the output could not unwind. */
bool frames_read(const Image *image, Frames *frames, Job *job);

/* The FDE that covers an address, or NULL. */
const Fde *frames_find(const Frames *frames, uint64_t address);

/* Whether the FDE's rules are all understood, and stay true when its code is at another address. */
bool fde_can_move(const Frames *frames, const Fde *fde, Arena *scratch);

#endif
