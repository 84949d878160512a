#include "bolt_jobs.h"

int main(int argc, char **argv)
{
    BoltOptions options = parse_bolt_options(
        "perf2bolt", "perf2bolt BINARY -p RECORDING -o OUTPUT [OPTION...]", argv + (argc > 0));
    return bolt_aggregate(&options);
}
