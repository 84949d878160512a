/* A libFuzzer target for the readers of text profiles; utils/fuzz.sh runs it in a folder
 * that has the program "subject". */
#include "profile_targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rivet_result_free(run_target(exercise_text, (ProfileInput){{data, size}, "subject"}));
    return 0;
}
