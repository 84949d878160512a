/* Checks that an output behaves as its input. docs/verify.md says what it shares with the rewriter.
 */
#ifndef RIVET_VERIFY_VERIFY_H
#define RIVET_VERIFY_VERIFY_H

#include "support/job.h"

/* What a rejection says about how to do better. It lasts as long as the job. */
typedef struct {
    AddressVec old_code; /* addresses in the functions that the differences have to do with */
    const char *first_difference;
} Doubts;

typedef struct {
    const char *input_path;
    const char *output_path; /* may be a temporary file */
    const char *output_name; /* for messages */
    bool checks_lines;
    Doubts *doubts; /* receives them, unless it is NULL */
} VerifyRequest;

/* Adds lines to the job's summary and a "verify" object to its JSON. */
bool verify_rewrite(const VerifyRequest *request, Job *job);

#endif
