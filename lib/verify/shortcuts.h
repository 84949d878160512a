/* The guards and packed jump tables that release 0.1 could write. */
#ifndef RIVET_VERIFY_SHORTCUTS_H
#define RIVET_VERIFY_SHORTCUTS_H

#include "verify/proof.h"

/* Records a difference if it returns false. */
bool verify_guard(Checker *checker, const Span *span);

/* Whether an address is that of a new jump table whose entries stand for those of an old one. */
bool proof_table_holds(const Proof *proof, uint64_t address, uint64_t original);

#endif
