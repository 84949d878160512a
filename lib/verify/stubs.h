/* Calls that do not go through their PLT stub. */
#ifndef RIVET_VERIFY_STUBS_H
#define RIVET_VERIFY_STUBS_H

#include "verify/proof.h"

/* Whether a span does what the stub does that `original` calls, but ends in a call where the stub
 * jumps. `original` may also be a stub's own jump. `last` gets that call or jump. */
bool proof_skips_stub(const Checker *checker, const Span *span, const Instruction *original,
                      Instruction *last);

#endif
