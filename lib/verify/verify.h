/* Checks that an output behaves as its input, with none of the code that wrote it. */
#ifndef RIVET_VERIFY_VERIFY_H
#define RIVET_VERIFY_VERIFY_H

#include "support/job.h"

/* Adds lines to the job's summary and a "verify" object to its JSON. The output is read from
 * `output_path`, which may be a temporary file, and is called `output_name` in messages. */
bool verify_rewrite(const char *input_path, const char *output_path, const char *output_name,
                    Job *job);

#endif
