/* The two halves of verify_unwinding. */
#ifndef RIVET_VERIFY_UNWINDING_H
#define RIVET_VERIFY_UNWINDING_H

#include "verify/frames.h"
#include "verify/proof.h"

/* Compares everything in two records' CIEs that is not an encoding. */
bool proof_same_common(Checker *checker, const FrameRecord *record, const FrameRecord *original);

/* Each byte of new code has the rules and the handlers of the old byte that it stands for. */
void verify_copied_frames(const Proof *proof, const FrameList *before, const FrameList *after,
                          Job *job);

#endif
