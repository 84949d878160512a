/* Sizes and addresses for statements. */
#ifndef RIVET_EMIT_RELAX_H
#define RIVET_EMIT_RELAX_H

#include "emit/assembly.h"

/* Gives each branch the shortest form that reaches, taking other clusters to be far away, and
 * places the clusters from `address` on. Returns where they end. A statement never shrinks, so it
 * can be run again after one has been found to need more. */
uint64_t assembly_relax(const Program *program, Assembly *assembly, uint64_t address, Job *job);

/* The request to encode a STATEMENT_BRANCH or STATEMENT_JUMP that is at `address`. */
Encoding statement_encoding(const Program *program, const FragmentDraft *draft,
                            const Statement *statement, uint64_t address, uint64_t target);

size_t statement_encode(const Program *program, const Statement *statement,
                        const Encoding *encoding, uint8_t *out);

#endif
