/* Where a program spends its time, and what optimising it would do. */
#ifndef RIVET_REPORT_H
#define RIVET_REPORT_H

#include "rivet/job.h"

typedef struct {
    size_t size;
    /* The binary that was profiled. With NULL, the result lists what the profiles hold. */
    const char *input;
    RivetStrings profiles; /* added up; any format, told by its content */

    /* Show this function's annotated disassembly instead: a symbol, a demangled name with or
     * without its parameters, or an address such as "0x401000". */
    const char *function;
    const char *html; /* a self-contained page to write as well */
    unsigned top;     /* how many functions to list; 0: 20 in the summary, and all in the JSON */
    bool dot;         /* the summary is the graph of `function`, in Graphviz's language */
    char padding[3];

    const char *debug_file; /* names for a stripped input; by default, found as gdb finds it */
} RivetReportOptions;

RIVET_API RivetResult *rivet_report(const RivetReportOptions *options,
                                    const RivetSettings *settings);

#endif
