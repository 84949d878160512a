/* Making room to grow the program header table in place. Only where there is none does the table
 * move to the end of the file, where it may not survive strip or objcopy. */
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
    bool adds_zeroed_segment; /* the last old one cannot take zeroed data */
    bool moves_table;
    uint64_t table_address; /* if it moves */
    size_t most_entries;
    uint64_t claimed_until; /* the file offset up to which the table and the moves reach */
};

/* The places of `evicted` and of a moved table are left for the caller to set. */
void header_room_plan(const OutputRequest *request, const bool *is_vacated, HeaderRoom *room,
                      Arena *arena);

/* The move that takes the byte at a file offset, or NULL. */
const Move *header_room_move_of(const HeaderRoom *room, uint64_t offset);

#endif
