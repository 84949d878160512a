#ifndef RIVET_TOOLS_RESPONSE_FILE_H
#define RIVET_TOOLS_RESPONSE_FILE_H

#include <rivet/job.h>

/* The arguments, which end with NULL, with each @FILE replaced by the words in FILE. */
RivetStrings expand_response_files(char **arguments);

#endif
