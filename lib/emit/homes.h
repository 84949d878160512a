/* Where old addresses lead once the chunks are placed. */
#ifndef RIVET_EMIT_HOMES_H
#define RIVET_EMIT_HOMES_H

#include "emit/code.h"
#include "program/references.h"

/* Fills in the code's homes, doorways and entry homes, and decides whose addresses move. */
void code_find_homes(const Program *program, const Bodies *bodies, Code *code, Job *job);

/* The home in a sorted array, or 0. */
uint64_t find_home(const Home *homes, size_t count, uint64_t old_address);

/* Whether an address is in a function whose bytes must be left alone. */
bool is_pinned_at(const Program *program, const Bodies *bodies, uint64_t address);

/* What a pointer must hold from now on; 0 if it stays. */
uint64_t moved_pointer(const Program *program, const Code *code, const Reference *pointer);

/* Changes `bytes`, which are at `site` and hold `from` in some form. Returns how many bytes the
 * field has, or 0 if `to` is out of its reach. */
size_t change_field(const Isa *isa, Form form, uint64_t site, uint64_t from, uint64_t to,
                    uint8_t *bytes);

#endif
