/* lib/runtime, as it was linked for an architecture when rivet was built. */
#ifndef RIVET_EMIT_RUNTIME_IMAGE_H
#define RIVET_EMIT_RUNTIME_IMAGE_H

#include "elf/output.h"
#include "program/program.h"
#include "runtime/config.h"

#define RUNTIME_SECTION ".text.rivet.runtime"

typedef enum { RUNTIME_COUNTING, RUNTIME_HUGE_PAGES } RuntimeKind;

typedef struct {
    Image image;
    uint64_t address, bias; /* of its section in the output, and that less its linked address */
    void *config;           /* the start of the section's bytes, to be filled in */
} Runtime;

/* Reads one, as if it were to go at its linked address. */
bool runtime_open(uint16_t machine, RuntimeKind kind, Runtime *runtime, Job *job);

/* Adds one and its symbols to the output. */
bool runtime_add(const Isa *isa, RuntimeKind kind, Output *output, Runtime *runtime, Job *job);

/* With these, a signal handler can unwind through the runtime. It lies above all the old code. */
bool runtime_add_frames(const Runtime *runtime, Frames *frames, Job *job);

/* The address in the output of one of its functions. */
uint64_t runtime_symbol(const Runtime *runtime, const char *name);

#endif
