/* Hashes whose values are the same on every host, so that they may be stored. */
#ifndef RIVET_SUPPORT_HASH_H
#define RIVET_SUPPORT_HASH_H

#include "support/basics.h"

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

#endif
