/* Making room to grow the program header table in place. A table moved to the end of the file
 * would not survive strip or objcopy. */
#ifndef RIVET_ELF_HEADER_ROOM_H
#define RIVET_ELF_HEADER_ROOM_H

#include "elf/output.h"

/* Sections that move together, as file offsets. */
typedef struct {
    Range from;
    uint64_t offset, address; /* where they go */
} Move;

struct HeaderRoom {
    const Elf64_Phdr *segment; /* that holds the table */
    Move shifted;              /* moves a little, and stays in that segment */
    Move evicted;              /* moves to the new read-only data */
    bool *drops_segment;       /* by index: its entry is reused */
    bool shares_segment;       /* new code and read-only data have one entry between them */
    bool adds_unwind_header;
};

/* Fails if no room can be made. The place of `evicted` is left for the caller to set. */
bool header_room_plan(const Image *image, HeaderRoom *room, Job *job);

/* The move that takes the byte at a file offset, or NULL. */
const Move *header_room_move_of(const HeaderRoom *room, uint64_t offset);

#endif
