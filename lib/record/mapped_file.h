#ifndef RIVET_RECORD_MAPPED_FILE_H
#define RIVET_RECORD_MAPPED_FILE_H

#include "record/event.h"

/* Puts the file's build-id in place of its inode, if the very file that was mapped can still be
 * read and has one. Any thread may call this. */
void mapping_add_build_id(MappingStart *mapping, const char *path);

#endif
