/* Extends the dynamic symbol table, and the tables that run parallel to it. */
#ifndef RIVET_ELF_EXPORTS_H
#define RIVET_ELF_EXPORTS_H

#include "elf/output.h"

#define ALIAS_SECTION ".dynsym.rivet"

/* Whether a dynamic symbol is that of a function, and has a size. */
bool symbol_is_named_by_dladdr(const Image *image, const Elf64_Sym *symbol);

/* Whether the file exports a function, and has tables in the usual form. */
bool exports_can_be_extended(const Image *image);

/* Whether it has them in that form, and has symbol versions. */
bool exports_can_take_resolver(const Image *image);

/* Whether a section is .dynsym or runs parallel to it, and the output gets a longer one. */
bool is_extended_table(const Output *output, const Section *section);

/* Adds those tables again, with room for the resolver and the aliases. Returns the symbols, to be
 * filled in. */
Elf64_Sym *exports_extend(Output *output);

#endif
