/* The order of functions, read from a file and written to one. */
#ifndef RIVET_COMMANDS_ORDER_FILE_H
#define RIVET_COMMANDS_ORDER_FILE_H

#include "plan/plan.h"
#include "rivet/optimize.h"

/* The functions that a file names, in its order. `path` may be NULL. */
bool order_file_read(const Program *program, const char *path, IndexVec *functions, Job *job);

/* The contents of a file that lists the plan's functions, in the order of their entries. */
Bytes order_file_contents(const Program *program, const Plan *plan, RivetOrderFormat format,
                          Job *job);

#endif
