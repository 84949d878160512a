#ifndef RIVET_EMIT_SPANS_H
#define RIVET_EMIT_SPANS_H

#include "emit/code.h"

/* Fills in the address map and the stack shifts of code that has been encoded. */
void code_find_spans(const Program *program, Code *code, Job *job);

#endif
