#include "command.h"

/* Each is defined in the file of its name. Help lists them in this order. */
/* clang-format off */
#define EACH_COMMAND(X) \
    X(AUTO_COMMAND) \
    X(OPTIMIZE_COMMAND) \
    X(INSTRUMENT_COMMAND) \
    X(CONVERT_COMMAND) \
    X(MERGE_COMMAND) \
    X(VERIFY_COMMAND) \
    X(REPORT_COMMAND) \
    X(CHECK_COMMAND) \
    X(RUN_COMMAND) \
    X(RECORD_COMMAND) \
    X(DIFF_COMMAND)
/* clang-format on */

#define DECLARE(command) extern const Command command;
EACH_COMMAND(DECLARE)

const Command *const COMMANDS[] = {&AUTO_COMMAND,
#if __has_include("run.c")
                                   &RUN_COMMAND,
#endif
#if __has_include("record.c")
                                   &RECORD_COMMAND,
#endif
                                   &OPTIMIZE_COMMAND, &INSTRUMENT_COMMAND,
                                   &CONVERT_COMMAND,  &MERGE_COMMAND,
                                   &VERIFY_COMMAND,   &REPORT_COMMAND,
#if __has_include("diff.c")
                                   &DIFF_COMMAND,
#endif
                                   &CHECK_COMMAND,    NULL};
