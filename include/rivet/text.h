/* Reading a list that a person saved, as rivet reads its own. */
#ifndef RIVET_TEXT_H
#define RIVET_TEXT_H

#include "rivet/job.h"

/* Takes UTF-8, or UTF-16 with a byte-order mark, with any line ending. The result's summary has the
 * lines that are not blank, in UTF-8, each trimmed and ended by a line feed. `name` is for errors.
 */
RIVET_API RivetResult *rivet_text_lines(const void *bytes, size_t size, const char *name);

#endif
