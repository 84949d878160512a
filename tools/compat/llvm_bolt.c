#include "bolt_jobs.h"

int main(int argc, char **argv)
{
    BoltOptions options = parse_bolt_options(
        "llvm-bolt", "llvm-bolt BINARY -o OUTPUT [-data=PROFILE | -instrument] [OPTION...]",
        argv + (argc > 0));
    return options.instrument ? bolt_instrument(&options) : bolt_optimize(&options);
}
