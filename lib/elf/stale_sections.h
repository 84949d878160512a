/* GNU strip drops the relocation sections of an --emit-relocs link, and so renumbers the sections
 * after them, but leaves the numbers in .dynsym as they were. The loader goes by addresses. */
#ifndef RIVET_ELF_STALE_SECTIONS_H
#define RIVET_ELF_STALE_SECTIONS_H

#include "elf/image.h"

/* If the numbers are stale, `dynsym.items` becomes a copy that has those of the symbols' addresses.
 */
void image_renumber_dynamic_symbols(Image *image, Arena *arena);

#endif
