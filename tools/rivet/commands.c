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
    X(CHECK_COMMAND)
/* clang-format on */

#define DECLARE(command) extern const Command command;
EACH_COMMAND(DECLARE)

#define ADDRESS(command) &(command),
const Command *const COMMANDS[] = {EACH_COMMAND(ADDRESS) NULL};
