/* Extends the dynamic symbol table, and the tables that run parallel to it. */
#ifndef RIVET_ELF_EXPORTS_H
#define RIVET_ELF_EXPORTS_H

#include "elf/output.h"

#define ALIAS_SECTION ".dynsym.rivet"

/* Whether a dynamic symbol is that of a function, and has a size. */
bool symbol_is_named_by_dladdr(const Image *image, const Elf64_Sym *symbol);

/* Whether the file exports a function, and has tables in the usual form. */
bool exports_can_be_extended(const Image *image);

/* Whether a section is .dynsym, or one of its hash tables. */
bool is_export_table(const Image *image, const Section *section);

/* Adds those tables again, with room for Output.aliases. Returns the symbols, to be filled in. */
Elf64_Sym *exports_extend(Output *output);

#endif
