/* What the verifier knows of an architecture. It is written apart from lib/isa, so that one
 * mistake cannot be made on both sides. */
#ifndef RIVET_VERIFY_MACHINE_MACHINE_H
#define RIVET_VERIFY_MACHINE_MACHINE_H

#include "support/map.h"
#include "support/vec.h"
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
    bool is_indirect_jump; /* to a register or to memory; a return is not */
    bool is_doubtful;      /* it may depend on its address in a way that `aim` does not tell */
} Instruction;

static inline bool is_direct_flow(const Instruction *instruction)
{
    return instruction->aim == AIM_JUMP || instruction->aim == AIM_BRANCH
           || instruction->aim == AIM_CALL;
}

/* The general registers have the numbers that encode them, below GENERAL_REGISTERS. */
enum { GENERAL_REGISTERS = 32, FLAGS_REGISTER = GENERAL_REGISTERS, ABSENT_REGISTER };

/* base + some multiple of index + offset */
typedef struct {
    uint64_t offset;

    uint8_t base, index;
} LinearSum;

/* The few things that code does with the address of a table or a function. */
typedef enum {
    EFFECT_OTHER,
    EFFECT_MOVE, /* result = operand, perhaps extended */
    EFFECT_SUM,  /* result = sum */
    EFFECT_BUMP, /* the operand in memory grows */

    EFFECT_POP,
    EFFECT_JUMP, /* to the operand */
} EffectKind;

/* The operand is in memory at `sum`, or else is the register `sum.base`. */
typedef struct {
    EffectKind kind;
    LinearSum sum;
    uint8_t result;
    bool is_in_memory;
} Effect;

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
    HOLDS_LOAD,     /* an instruction that reads from it */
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

/* What x86-64 instructions that differ only in displacement and immediate have in common. */
typedef struct {
    uint64_t head, head_mask; /* the bytes that they have in common */
    uint64_t written;         /* a bit for each register */
    uint32_t condition;
    uint8_t size, aim, target_offset, target_size;
    bool falls_through, is_call, is_indirect_jump, is_doubtful;
} InstructionForm;

enum { RECENT_FORM_BITS = 13, RECENT_FORMS = 1 << RECENT_FORM_BITS };

typedef struct SecondOpinion SecondOpinion;

/* For one thread at a time. */
typedef struct {
    Arena *arena;
    McDecoder *mc;
    SecondOpinion *second_opinion;
    const uint8_t *registers; /* by LLVM's number: the one that it is a part of */
    uint32_t pc_register;
    IntMap known; /* what has been decoded already, in the architecture's own way */
    VEC(InstructionForm) forms;
    InstructionForm *recent; /* RECENT_FORMS of them, by a hash of the first bytes */
} Disassembler;

/* A bit for each register that LLVM says an instruction writes. */
uint64_t written_by(const Disassembler *disassembler, const McInsn *decoded);

/* Whether capstone reads another length, flow or target. False if it does not know the
 * instruction. */
bool second_opinion_differs(SecondOpinion *opinion, Bytes code, const Instruction *instruction);

/* Added code that goes to `direct` if an indirect branch would go to `expected`. */
typedef struct {
    uint64_t expected, direct, otherwise;
} GuardFields;

typedef struct {
    uint16_t number; /* e_machine */
    const char *triple, *features;
    const char *pc_name, *flags_name; /* LLVM's */
    const char *register_names;       /* of the general ones in order, each ended by a space */
    uint32_t preserved_registers;     /* by calls: a bit for each */
    uint8_t stack_register;
    uint8_t link_register;        /* ABSENT_REGISTER if calls push the return address */
    uint8_t split_stack_register; /* it takes the last argument of __morestack; or absent */
    bool splits_addresses;        /* over two instructions, which only relocations pair */
    uint8_t alignment;            /* of instructions */
    uint32_t relative_type, pointer_type, ifunc_type; /* of dynamic relocations */

    bool (*decode)(Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction);

    /* A call does not count as writing what its callee does. */
    bool (*writes)(Disassembler *disassembler, const Instruction *instruction, unsigned number);
    Effect (*effect)(const Disassembler *disassembler, const Instruction *instruction);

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

    /* The slot that the PLT stub in `code` jumps through, or 0. */
    uint64_t (*stub_slot)(Bytes code, uint64_t address);
    /* Whether a call or jump has the target that a stub's last instruction has. */
    bool (*goes_where_stub_does)(const Instruction *instruction, const Instruction *jump);

    /* NULL if the architecture has no guards. `code` must be all of the guard. */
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

Effect x86_64_effect(const Disassembler *disassembler, const Instruction *instruction);
Effect aarch64_effect(const Disassembler *disassembler, const Instruction *instruction);

#endif
