/* Gives the copies jump tables of their own, side by side in the order of the code. */
#ifndef RIVET_EMIT_PACKED_TABLES_H
#define RIVET_EMIT_PACKED_TABLES_H

#include "emit/code.h"

#define PACKED_TABLES_SECTION ".rodata.rivet"

/* Changes the assembled bytes, and adds a section if any table is packed. Returns how many are. */
size_t code_pack_tables(const Program *program, Code *code, Output *output);

#endif
