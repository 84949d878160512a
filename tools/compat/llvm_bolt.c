#include "bolt_jobs.h"

static const char USAGE[] = "llvm-bolt BINARY -o OUTPUT [-data=PROFILE | -instrument] [OPTION...]";

int main(int argc, char **argv)
{
    BoltOptions options = parse_bolt_options("llvm-bolt", USAGE, argv + (argc > 0));
    if (options.aggregate_only)
        return bolt_aggregate(&options);
    if (!options.output)
        fail(STATUS_FAILED, "-o is missing\nusage: %s", USAGE);
    if (options.instrument)
        return bolt_instrument(&options);

    /* The profile comes first, since the output may replace the input. */
    BoltOptions only_yaml = options;
    only_yaml.output = NULL;
    if (options.yaml_output && bolt_aggregate(&only_yaml) != STATUS_DONE)
        return STATUS_FAILED;
    return bolt_optimize(&options);
}
