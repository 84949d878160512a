/* Which functions get a new address, and which must be entered through their old one. */
#ifndef RIVET_PROGRAM_ADDRESSES_H
#define RIVET_PROGRAM_ADDRESSES_H

#include "program/body.h"

/* Call it before any body is lifted. With `binds_calls`, the user has said that no other file takes
 * the place of this one's functions. */
void addresses_set_policy(Program *program, AddressPolicy policy, bool binds_calls);

/* What is known before the function is decoded; KEEP_NONE if its address may still move. */
Keep address_kept_by_references(const Program *program, const Function *function);

/* Why the function keeps its address once it is copied; KEEP_NONE if that may move. */
Keep address_kept(const Program *program, const Body *body, const Function *function);

/* Whether the program may write a hook over the function's entry. If such a function keeps its
 * address, even direct calls must arrive there. */
static inline bool function_is_hookable(const Function *function)
{
    return function->is_address_taken && function->parent == NO_INDEX;
}

/* A function that has no bytes may share the address of a cold part, and be called there. */
static inline bool cold_part_may_be_function(const Function *function)
{
    return function->is_address_taken && function->parent != NO_INDEX;
}

static inline bool address_must_be_entered(const Program *program, const Body *body)
{
    const Function *function = &program->functions[body->function];
    return function_is_hookable(function) && address_kept(program, body, function);
}

/* Whether no call may bypass the function's entry, old or new. A program can also hook a virtual
 * function, at the address that it finds in a vtable. */
static inline bool function_needs_its_entry(const Program *program, const Body *body)
{
    return program->address_policy == ADDRESSES_MOVE
               ? address_must_be_entered(program, body)
               : function_is_hookable(&program->functions[body->function]);
}

/* A name for JSON. */
const char *keep_name(Keep keep);

#endif
