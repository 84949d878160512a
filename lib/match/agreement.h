/* How well a profile that came by name agrees with a program's instructions. */
#ifndef RIVET_MATCH_AGREEMENT_H
#define RIVET_MATCH_AGREEMENT_H

#include "profile/profile.h"

/* Weights are sums of counts. Transfers from outside say nothing, and have none. */
typedef struct {
    double agreeing, disagreeing;
    double unnamed; /* in no function */
    /* The weight that agrees outside stubs and start-up code, which all programs share. */
    double own;
    size_t own_functions;
    /* Set if few functions agree: whether they call any code that is not shared, and whether they
     * call any that disagrees. */
    bool has_own_calls, calls_disagree;
    size_t functions, disagreeing_functions;
} Agreement;

/* The profile must have been through profile_tidy. */
Agreement profile_agreement(const Program *program, const Profile *profile, Job *job);

/* Whether nothing agrees but what any two programs may have in common. A profile that was merged
 * over several binaries can also be mostly unknown, but then this one's part of it agrees. */
bool agreement_is_foreign(const Agreement *agreement, uint64_t unknown);

/* The instruction at an address in a function. */
bool decode_in_function(const Program *program, Decoder *decoder, uint64_t address, Insn *insn);

/* Whether an address is in a PLT stub, or in no function at all. */
bool is_in_stub(const Program *program, uint64_t address);

#endif
