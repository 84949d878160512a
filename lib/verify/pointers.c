/* Pointers compare as they did: a function has one address, and no two functions share one. By
 * default that is its old address, unless it is virtual. A label always keeps its address. */
#include "support/map.h"
#include "support/sort.h"
#include "support/text.h"
#include "verify/equivalence.h"
#include "verify/evidence/vtables.h"

uint64_t proof_place_of(const Proof *proof, const Pointer *pointer)
{
    const Section *section = image_section_at(proof->output, pointer->site);
    return section && section->header->sh_type == SHT_RELA
               ? proof_read(proof->output, pointer->site - offsetof(Elf64_Rela, r_addend), 8)
               : pointer->site;
}

/* Puts the address together from all the places that hold it or a half of it. */
static bool agree(Checker *checker, const Pointer *pointers, size_t count, uint64_t *address)
{
    uint64_t known = 0;
    *address = pointers->original;
    for (const Pointer *pointer = pointers; pointer < pointers + count; pointer++) {
        if ((pointer->value ^ *address) & known & pointer->mask)
            return differs_for(checker, pointer->original, pointer->site,
                               "the address " HEX " is " HEX " here, but " HEX " at " HEX,
                               pointer->original, pointer->value, *address & pointer->mask,
                               pointers->site);
        *address = (*address & ~pointer->mask) | pointer->value;
        known |= pointer->mask;
    }
    return true;
}

static bool names_end_of_code(const Proof *proof)
{
    VEC_EACH (checker, &proof->checkers)
        if (checker->names_end_of_code)
            return true;
    return false;
}

/* Without relocations, an address that is made in two halves cannot be seen to be taken. */
static bool may_be_taken_unseen(const Proof *proof)
{
    return !proof->has_relocations && proof->machine->splits_addresses;
}

static void check_move(Checker *checker, const Pointer *first, uint64_t address, IntMap *taken)
{
    const Proof *proof = checker->proof;
    uint64_t original = first->original;
    proof_mark(proof, MARK_MOVED, original, 1);
    uint32_t *owner = int_map_slot(checker->arena, taken, address);
    if (!proof_marked(proof, MARK_FUNCTION, original) || may_be_taken_unseen(proof)
        || !proof_entry_holds(proof, address, original))
        differs_for(checker, original, first->site,
                    "a pointer to " HEX " has become " HEX ", which does not stand for it",
                    original, address);
    else if (*owner != NO_INDEX || address < proof->input->loaded.end)
        differs_for(checker, original, first->site,
                    "the function at " HEX " now shares the address " HEX, original, address);
    else if (names_end_of_code(proof))
        differs_for(checker, original, first->site,
                    "the function at " HEX
                    " has left the bounds of the code, which the program names",
                    original);
    else if (address % 2 > original % 2) /* C++ takes an odd pointer for a virtual member */
        differs_for(checker, original, first->site,
                    "the function at " HEX " now has the odd address " HEX, original, address);
    *owner = 0;
}

static void check_labels(Checker *checker)
{
    const Proof *proof = checker->proof;
    VEC_EACH (finder, &proof->checkers) {
        VEC_EACH (label, &finder->moved_labels)
            differs_for(checker, label->original, label->site,
                        "the address of the label " HEX " has moved", label->original);
        /* A seccomp filter or a signal handler sees the address that follows a system call. */
        VEC_EACH (next, &finder->copied_system_calls)
            if (proof_marked(proof, MARK_ADDRESS_TAKEN, *next))
                differs(checker, *next,
                        "a system call was copied, but code takes the address that follows it");
    }
}

/* Only the loader and calls use the pointers in the sections that the linker makes. */
static bool is_seen_by_program(const Proof *proof, const Pointer *pointer)
{
    const Section *section = image_section_at(proof->output, proof_place_of(proof, pointer));
    return section && section->header->sh_type == SHT_PROGBITS
           && !starts_with(section->name, ".got");
}

/* A program that has a function's address can write a hook there, which every call must reach. */
static void check_kept_entry(Checker *checker, const Pointer *pointers, size_t count)
{
    const Proof *proof = checker->proof;
    if (!proof_marked(proof, MARK_BYPASSED, pointers->original))
        return;
    for (const Pointer *pointer = pointers; pointer < pointers + count; pointer++) {
        if (is_seen_by_program(proof, pointer)) {
            differs(checker, pointer->original,
                    "a call or a case goes straight to this function's copy, though its address is "
                    "taken at " HEX,
                    proof_place_of(proof, pointer));
            return;
        }
    }
}

void verify_pointers(const Proof *proof, Job *job)
{
    VEC(Pointer) all = {0};
    VEC_EACH (checker, &proof->checkers) {
        VEC_EACH (pointer, &checker->pointers)
            if (!proof_is_code(proof, pointer->site)
                || !proof_marked(proof, MARK_COVERED, pointer->site))
                VEC_PUSH(job->arena, &all, *pointer);
    }
    SORT_BY(job->arena, all.items, all.count, site);
    SORT_BY(job->arena, all.items, all.count, original);

    Checker *checker = proof_own_checker(proof);
    check_labels(checker);
    IntMap taken = {0};
    VEC(Pointer) moved = {0};
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].original == all.items[first].original)
            end++;
        uint64_t address;
        const Pointer *pointers = &all.items[first];
        if (!agree(checker, pointers, end - first, &address))
            continue;
        if (address == pointers->original) {
            check_kept_entry(checker, pointers, end - first);
            continue;
        }
        check_move(checker, pointers, address, &taken);
        if (!proof->map.moves_addresses)
            VEC_APPEND(job->arena, &moved, pointers, end - first);
    }
    verify_only_virtual_functions_move(proof, moved.items, moved.count, job->arena);
    VEC_RELEASE(job->arena, &all);
    VEC_RELEASE(job->arena, &moved);
}
