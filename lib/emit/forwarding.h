/* Where old addresses lead once the clusters are placed. */
#ifndef RIVET_EMIT_FORWARDING_H
#define RIVET_EMIT_FORWARDING_H

#include "emit/code.h"
#include "program/references.h"

/* Fills in the code's forwardings, door sites and new entries, and decides whose addresses move. */
void code_find_forwardings(const Program *program, const Bodies *bodies, Code *code, Job *job);

/* The forwarding address of an old one, if it has one. */
NewAddress find_forwarding(const Code *code, uint64_t old_address);

/* Whether an address is in a function whose bytes must be left alone. */
bool is_pinned_at(const Program *program, const Bodies *bodies, uint64_t address);

/* What a pointer must hold from now on; none if it stays. */
NewAddress moved_pointer(const Program *program, const Code *code, const Reference *pointer);

/* Changes `bytes`, which are at `site` and hold `from` in some form. Returns how many bytes the
 * field has, or 0 if `to` is out of its reach. */
size_t change_field(const Isa *isa, Form form, uint64_t site, uint64_t from, NewAddress to,
                    uint8_t *bytes);

#endif
