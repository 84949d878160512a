/* Start-up code that moves the new code to huge pages. */
#ifndef RIVET_EMIT_HUGE_PAGES_H
#define RIVET_EMIT_HUGE_PAGES_H

#include "emit/code.h"
#include "emit/runtime_image.h"
#include "runtime/huge_pages/config.h"

/* Warns if the binary has nowhere to start it from. */
bool huge_pages_can_start(const Image *image, Job *job);

/* Call it after code_redirect, with the RUNTIME_HUGE_PAGES that comes before the code. */
void huge_pages_connect(const Runtime *runtime, const Code *code, Output *output);

#endif
