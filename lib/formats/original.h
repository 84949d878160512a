/* Seeing one of rivet's outputs with the symbols of its input. */
#ifndef RIVET_FORMATS_ORIGINAL_H
#define RIVET_FORMATS_ORIGINAL_H

#include "elf/image.h"

/* Replaces the symbols with a copy in which the symbols that moved are back on the old code,
 * and those that were added are gone. It does nothing to other files. */
bool image_restore_symbols(Image *image, Job *job);

#endif
