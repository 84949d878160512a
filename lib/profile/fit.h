/* How well a profile that came by name agrees with a program's instructions. */
#ifndef RIVET_PROFILE_FIT_H
#define RIVET_PROFILE_FIT_H

#include "profile/profile.h"

/* Weights are sums of counts. Transfers from outside say nothing, and have none. */
typedef struct {
    double fitting, misfitting;
    double unnamed; /* in no function */
    /* The part that fits outside stubs and start-up code, which all programs share. */
    double own;
    size_t own_functions;
    /* If those are few: whether they call any but shared code, and any that does not fit. */
    bool has_own_calls, calls_misfit;
    size_t functions, misfitting_functions;
} Fit;

/* The profile is tidy. */
Fit profile_fit(const Program *program, const Profile *profile, Job *job);

/* Whether nothing fits but what any two programs may have in common. A profile that was merged
 * over several binaries can also be mostly unknown, but then this one's part of it fits. */
bool fit_is_foreign(const Fit *fit, uint64_t unknown);

/* The instruction at an address in a function. */
bool program_decode(const Program *program, Decoder *decoder, uint64_t address, Insn *insn);

#endif
