/* A copy is at another address than its original, and a program can tell the two apart in countless
 * ways. It can sort function pointers, save them as offsets, ask which segment they lie in, or
 * write a hook over the code that they lead to. No search can rule all that out. So a function
 * keeps its address: every pointer still leads to the old entry, where a door leads on to the copy.
 *
 *     table: .quad f  ---->  f:  jmp f'  ---->  f':  ...the copy...
 *     call f  ---------------^
 *
 * Direct calls go the same way if the address is taken anywhere, so that a hook on it sees them
 * all.
 *
 * The one exception is a C++ virtual function. The language gives no way to its address, so its
 * vtables may lead straight to the copy. The user may also ask for every address to move. In both
 * cases all pointers must be known, and nothing may suggest that they are more than a way to call.
 */
#include "program/addresses.h"

static const char *const NAMES[KEEP_COUNT] = {
    [KEEP_NONE] = "none",
    /* --keep-addresses was given, or the file is being instrumented. */
    [KEEP_BY_REQUEST] = "by_request",
    /* It is not proved to be virtual, so the program may order, save or hook its address. */
    [KEEP_OBSERVABLE] = "observable",
    /* It is not copied. */
    [KEEP_PINNED] = "pinned",
    /* The file lacks the relocations that would show every pointer. */
    [KEEP_UNSEEN_POINTERS] = "unseen_pointers",
    /* A pointer to it has a form, or lies in a place, that cannot be changed. */
    [KEEP_FIXED_POINTER] = "fixed_pointer",
    /* A word that has no relocation leads to it, if it is read as an address or a distance. */
    [KEEP_POSSIBLE_POINTER] = "possible_pointer",
    /* A pointer leads close to it, and may be its address with a bias or a tag. */
    [KEEP_NEARBY_POINTER] = "nearby_pointer",
    /* A label marks its start or end, or data names a place inside it. */
    [KEEP_LABELLED] = "labelled",
    /* Code computes with its address, or with a neighbour's. */
    [KEEP_ARITHMETIC] = "arithmetic",
    /* Code asks whether the address of some function is above another address. */
    [KEEP_ORDERED] = "ordered",
    /* The program names the start or the end of its own code, beyond which the copies lie. */
    [KEEP_PROGRAM_BOUNDS] = "program_bounds",
    /* The program reads its own .dynsym, which has to stay true. */
    [KEEP_OWN_SYMBOLS] = "own_symbols",
    /* Data lies just before its entry, where callers look for such things as a type hash. */
    [KEEP_PREFIX_DATA] = "prefix_data",
    /* Nothing leads to some code in or beside it, which may be reached by arithmetic. */
    [KEEP_UNREACHED_CODE] = "unreached_code",
    /* It starts where a call ends, so a pointer to it may mean that return address. */
    [KEEP_RETURN_ADDRESS] = "return_address",
};

const char *keep_name(Keep keep)
{
    return NAMES[keep];
}

/* Another file may take the address of any export. A file with more exports than this has exported
 * all that it has, and a door on each of its calls would cost most of what a new layout gains. */
enum { MOST_EXPORTS_OF_AN_INTERFACE = 512 };

void addresses_set_policy(Program *program, AddressPolicy policy, bool binds_calls)
{
    program->address_policy = policy;
    size_t exports = 0;
    for (size_t i = 0; i < program->function_count; i++)
        exports += program->functions[i].is_exported;
    if (binds_calls || exports > MOST_EXPORTS_OF_AN_INTERFACE)
        return;
    for (size_t i = 0; i < program->function_count; i++) {
        Function *function = &program->functions[i];
        function->is_address_taken |= function->is_exported;
        /* A hook on it then holds, even if it is virtual. */
        function->is_virtual &= !function->is_exported;
    }
}

Keep address_kept_by_references(const Program *program, const Function *function)
{
    if (program->address_policy == ADDRESSES_KEEP)
        return KEEP_BY_REQUEST;
    if (program->address_policy == ADDRESSES_MOVE_VIRTUAL && !function->is_virtual)
        return KEEP_OBSERVABLE;
    if (function->pin)
        return KEEP_PINNED;
    return function->keep;
}

Keep address_kept(const Program *program, const Body *body, const Function *function)
{
    Keep keep = address_kept_by_references(program, function);
    if (keep)
        return keep;
    if (body->pin)
        return KEEP_PINNED;
    return body->keep;
}
