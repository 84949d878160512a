/* rivet's own text profile, which keeps the shapes of functions. docs/profiles.md describes it. */
#ifndef RIVET_FORMATS_STORED_H
#define RIVET_FORMATS_STORED_H

#include "formats/source.h"

bool stored_recognize(Bytes contents);
bool stored_read(const Source *source, NamedProfile *profile, Job *job);
void stored_write(const NamedProfile *profile, Buffer *out);

#endif
