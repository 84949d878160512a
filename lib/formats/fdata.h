/* BOLT's text profile. */
#ifndef RIVET_FORMATS_FDATA_H
#define RIVET_FORMATS_FDATA_H

#include "formats/source.h"

bool fdata_recognize(Bytes contents);
bool fdata_read(const Source *source, NamedProfile *profile, Job *job);

/* Parses on all threads, straight to addresses. */
bool fdata_load(const Source *source, Loader *loader, Job *job);

/* The profile must have been through named_tidy. It has no block edges, and not both transfers and
 * samples. */
void fdata_write(const NamedProfile *profile, Buffer *out);

#endif
