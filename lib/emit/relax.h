/* Sizes and addresses for pieces. */
#ifndef RIVET_EMIT_RELAX_H
#define RIVET_EMIT_RELAX_H

#include "emit/assembly.h"

/* Gives each branch the shortest form that reaches, taking other chunks to be far away, and places
 * the chunks from `address` on. Returns where they end. A piece never shrinks, so it can be run
 * again after one has been found to need more. */
uint64_t assembly_relax(const Program *program, Assembly *assembly, uint64_t address, Job *job);

/* The request to encode a PIECE_BRANCH or PIECE_JUMP that is at `address`. */
Encoding piece_encoding(const Program *program, const Run *run, const Piece *piece,
                        uint64_t address, uint64_t target);

size_t piece_encode(const Program *program, const Piece *piece, const Encoding *encoding,
                    uint8_t *out);

/* The request for a PIECE_GUARD, but for its targets. */
Guard piece_guard(const Program *program, const Piece *piece, uint64_t address);

#endif
