/* BOLT's text profile. */
#ifndef RIVET_FORMATS_FDATA_H
#define RIVET_FORMATS_FDATA_H

#include "formats/source.h"

bool fdata_recognize(Bytes contents);
bool fdata_read(const Source *source, NamedProfile *profile, Job *job);

/* Parses on all threads, straight to addresses. */
bool fdata_load(const Source *source, Loader *loader, Job *job);

/* The profile is tidy, and has no block edges, nor both transfers and samples. */
void fdata_write(const NamedProfile *profile, Buffer *out);

#endif
