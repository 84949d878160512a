/* What reading a file by address showed, beside its counts. The command judges and prints it. */
#ifndef RIVET_FORMATS_FINDINGS_H
#define RIVET_FORMATS_FINDINGS_H

#include "formats/perf/account.h"
#include "formats/traces.h"

typedef struct Findings {
    const RecordingAccount *recording; /* NULL for other formats */
    const char *near_miss;             /* about a recorded file that is almost the binary */
    uint64_t samples;                  /* of the recording, in the binary */
    TraceCounts traces;
} Findings;

#endif
