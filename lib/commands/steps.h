/* The steps that the pipelines share. */
#ifndef RIVET_COMMANDS_STEPS_H
#define RIVET_COMMANDS_STEPS_H

#include "emit/code.h"
#include "plan/passes.h"
#include "report/effect.h"
#include "rivet/instrument.h"
#include "rivet/optimize.h"

/* Opens a binary: its functions, references and pins, which last as long as the job. `debug_path`
 * may be NULL. NULL on failure. */
Program *rewrite_read(const char *path, const char *debug_path, Job *job);

/* The same, with a warning of unexplained relocations. */
Program *rewrite_open(const char *path, const char *debug_path, Job *job);

/* Pins the functions that `skip` matches and, if `only` is not empty, those that it does not. */
bool rewrite_select(Program *program, RivetStrings skip, RivetStrings only, Job *job);

/* output_begin, with what is known of the program added to the request. */
void rewrite_begin_output(const Program *program, OutputRequest request, Output *output, Job *job);

/* Adds the unwind tables and the note. Other read-only sections may come before or after, but no
 * patches. */
bool rewrite_add_tables(const Program *program, const Code *code, bool is_instrumented,
                        Output *output, Job *job);

/* The caller commits the file. */
bool rewrite_write(Output *output, bool bolt_marker, Job *job);

/* What `rivet auto` adds to the options of instrumenting. Each member may be zero. */
typedef struct {
    unsigned trusted_filters; /* the output counts under so many seccomp filters */
    uint64_t ticket;          /* with which it asks for its counter file: see runtime/ticket.h */
    void (*see_code)(void *context, const Program *program, const Bodies *bodies, const Code *code);
    void *context;
} StandInSettings;

/* All of rivet_instrument, within a job. */
bool instrument_binary(RivetInstrumentOptions options, StandInSettings settings, Job *job);

typedef struct {
    MovedFigures moved;
    double hot_pages_ratio;
    uint64_t copied_functions, new_code_bytes;
    double profile_match; /* the share of the profile that fits the input */
} OptimizeFigures;

/* Refuses the settings that no input could make right. Call it before any long work. */
bool optimize_read_settings(const RivetOptimizeOptions *options, Passes *passes, Job *job);

/* All of rivet_optimize, within a job. */
bool optimize_binary(const RivetOptimizeOptions *options, OptimizeFigures *figures, Job *job);

/* The same, with the functions that have these indices pinned. */
bool optimize_binary_without(const RivetOptimizeOptions *options, IndexVec left_out, Job *job);

#endif
