/* BOLT's YAML profile. It has no addresses, but the low bits of a block's hash are its offset. */
#ifndef RIVET_FORMATS_YAML_H
#define RIVET_FORMATS_YAML_H

#include "formats/source.h"

/* A block's hash has only 16 bits for its offset. */
enum { YAML_OFFSET_LIMIT = 1 << 16 };

/* BOLT refuses a key that it does not know, so watched functions and time are in comments. */
#define YAML_WATCHED_COMMENT "# rivet-watched "
#define YAML_TIME_COMMENT "# rivet-time "

bool yaml_recognize(Bytes contents);
bool yaml_read(const Source *source, NamedProfile *profile, Job *job);

/* The profile must have been through named_tidy. A function without an outline has the hash 0,
 * which BOLT calls stale. The hashes of blocks have only the offset. */
void yaml_write(const NamedProfile *profile, const char *binary, Buffer *out);

#endif
