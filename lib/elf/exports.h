/* Extends the dynamic symbol table, and the tables that run parallel to it. */
#ifndef RIVET_ELF_EXPORTS_H
#define RIVET_ELF_EXPORTS_H

#include "elf/output.h"

/* Whether a dynamic symbol is that of a function, and has a size. */
bool symbol_is_named_by_dladdr(const Image *image, const Elf64_Sym *symbol);

/* Whether the file exports a function, and has tables in the usual form. */
bool exports_can_be_extended(const Image *image);

/* Whether it has them in that form, and every relocation that names a symbol can be found. */
bool exports_can_take_resolver(const Image *image);

/* The index that the resolver gets. The symbols that had this index or a later one move up. */
static inline uint32_t exports_resolver_index(const Image *image)
{
    return MAX(image->dynsym.section->header->sh_info, 1);
}

/* Whether a section is .dynsym, or is written anew whenever that is. .dynstr always is, and the
 * tables with an entry for each symbol are if symbols can be added. */
bool is_copied_with_exports(const Image *image, const Section *section, bool adds_resolver);

/* Whether it is, and the output has a new one. */
static inline bool is_extended_table(const Output *output, const Section *section)
{
    return output->exports && is_copied_with_exports(output->image, section, output->adds_resolver);
}

/* Adds those tables again, with room for the resolver and the aliases. Returns the symbols, to be
 * filled in. */
Elf64_Sym *exports_extend(Output *output);

#endif
