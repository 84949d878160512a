/* What the verifier knows of an architecture. It is written apart from lib/isa, so that one
 * mistake cannot be made on both sides. */
#ifndef RIVET_VERIFY_MACHINE_H
#define RIVET_VERIFY_MACHINE_H

#include "support/basics.h"
#include "llvm/mc.h"

#include <elf.h>

enum { LONGEST_INSTRUCTION = 16 };

/* What an instruction does with the address that it computes from its own. */
typedef enum { AIM_NONE, AIM_JUMP, AIM_BRANCH, AIM_CALL, AIM_ADDRESS, AIM_PAGE, AIM_MEMORY } Aim;

typedef struct {
    uint64_t address, target;
    uint8_t shape[LONGEST_INSTRUCTION]; /* its bytes, with those that hold `target` cleared */
    uint32_t condition; /* of an AIM_BRANCH, in any encoding; the opposite differs in bit 0 */
    Aim aim;
    uint8_t size;
    bool falls_through, is_call;
} Instruction;

/* How a relocated place holds an address. */
typedef enum {
    HOLDS_NOTHING,
    HOLDS_BRANCH,
    HOLDS_PC_ADDRESS, /* an instruction with AIM_ADDRESS */
    HOLDS_WORD_64,    /* for this and the next, Machine.reference leaves `target` to its caller */
    HOLDS_WORD_32,
    HOLDS_PAGE, /* this and the next are the halves of an address */
    HOLDS_PAGE_OFFSET,
    HOLDS_DISTANCE, /* 32 bits of data that count from their table; `target` is not known */
    HOLDS_FIXED,    /* in a way that no rewrite changes */
} Holding;

typedef struct {
    uint64_t site, target;
    Holding holding;
} FoundReference;

/* A static relocation, and the section that it applies to. */
typedef struct {
    uint32_t type;
    const Elf64_Sym *symbol;
    uint64_t addend, site;
    const uint8_t *bytes; /* at `site`; at least 4 can be read */
    size_t bytes_before;
    bool is_in_code;
} Relocation;

static inline uint64_t relocation_value(const Relocation *relocation)
{
    return relocation->symbol->st_value + relocation->addend;
}

/* For one thread at a time. */
typedef struct {
    McDecoder *mc;
    uint32_t pc_register, stack_registers[2];
} Disassembler;

/* Added code that goes to `direct` if an indirect branch would go to `expected`. */
typedef struct {
    uint64_t expected, direct, otherwise;
} GuardFields;

typedef struct {
    uint16_t number; /* e_machine */
    const char *triple, *features, *pc_name;
    const char *stack_names[2];         /* of the registers that a call changes */
    uint8_t alignment;                  /* of instructions */
    uint32_t relative_type, ifunc_type; /* of dynamic relocations */

    bool (*decode)(const Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction);

    /* Reads several instructions that together do what one with a longer reach would. */
    bool (*decode_expansion)(Bytes code, uint64_t address, Instruction *instruction);

    /* If `code` starts with a no-op, a plain landing mark or a direct jump, says where control goes
     * next. */
    bool (*passes_on)(Bytes code, uint64_t address, uint64_t *next);

    /* These give the size of what `code` starts with, or 0 if it is something else: a no-op in a
     * form that assemblers pad with, a trap, and the mark that an indirect branch may need. */
    size_t (*padding_size)(Bytes code);
    size_t (*trap_size)(Bytes code);
    size_t (*landing_size)(Bytes code);

    bool (*is_plain_return)(const Instruction *instruction);

    /* These are NULL if the architecture has no such shortcut. The first is for a call or jump
     * whose target is in memory at `target`. `code` must be all of the guard. */
    bool (*goes_through_slot)(const Instruction *instruction);
    bool (*decode_guard)(Bytes code, uint64_t address, const Instruction *guarded,
                         GuardFields *guard);

    FoundReference (*reference)(const Relocation *relocation);

    /* Reads the address, or its half, from the 4 bytes of an instruction that are `changed` from
     * `original` and lie at `site`. False if the two differ in other bits. */
    bool (*read_field)(Holding holding, uint32_t original, uint32_t changed, uint64_t site,
                       uint64_t *value);

    /* The first bytes at or after `*offset` that look like HOLDS_PC_ADDRESS; steps past them. */
    bool (*find_pc_address)(Bytes code, uint64_t address, size_t *offset, FoundReference *found);
} Machine;

extern const Machine verify_x86_64, verify_aarch64;

#endif
