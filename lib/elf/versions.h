/* The symbol versions that a file needs. */
#ifndef RIVET_ELF_VERSIONS_H
#define RIVET_ELF_VERSIONS_H

#include "elf/image.h"

/* The highest N of the versions GLIBC_2.N without which the file does not load; 0 if none. */
unsigned long needed_glibc_release(const Image *image);

#endif
