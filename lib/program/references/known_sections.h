/* Which of the notes and loader's tables the program may refer into. */
#ifndef RIVET_PROGRAM_REFERENCES_KNOWN_SECTIONS_H
#define RIVET_PROGRAM_REFERENCES_KNOWN_SECTIONS_H

#include "program/references.h"

/* For a note: whether the compiler or the linker made it, and not the program's source. */
bool is_toolchains_note(const Section *section);

/* Fills References.watched. */
void watch_tables(const Program *program, References *references, Arena *arena);

/* Whether a reference to this address would show that the program knows where a table is. */
bool is_watched(const References *references, uint64_t address);

/* Half an address leads to this page, and so may name any table there. */
void name_objects_in_page(const Program *program, const References *references, Range page);

/* By section index, for References.is_known_section. */
const bool *find_known_sections(const Program *program, const References *references, Arena *arena);

#endif
