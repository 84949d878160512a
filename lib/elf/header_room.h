/* Making room to grow the program header table in place. Only where there is none does the table
 * move to the end of the file, where it may not survive strip or objcopy. */
#ifndef RIVET_ELF_HEADER_ROOM_H
#define RIVET_ELF_HEADER_ROOM_H

#include "elf/output.h"

/* Only a section that starts within this many bytes of the table's end can be made to give way. */
enum { HEADER_ROOM_REACH = 1024 };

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
    bool evicts_notes;      /* to the new read-only segment */
    uint64_t table_address; /* if it moves */
    size_t most_entries;
    Range unused; /* file offsets: what is left of the sections that have given way; or all 0 */
    /* By section index: it is in the way, and need not move, since exports.c writes it anew. */
    bool *is_overwritten;
    bool overwrites_exports; /* there is such a section */
};

/* The places of `evicted` and of a moved table are left for the caller to set. */
void header_room_plan(const OutputRequest *request, HeaderRoom *room, Arena *arena);

/* The move that takes the byte at a file offset, or NULL. */
const Move *header_room_move_of(const HeaderRoom *room, uint64_t offset);

#endif
