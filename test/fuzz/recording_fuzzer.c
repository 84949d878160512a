/* A libFuzzer target for the perf.data reader; utils/fuzz.sh runs it. */
#include "profile_targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rivet_result_free(run_target(exercise_recording, (ProfileInput){{data, size}, NULL}));
    return 0;
}
