/* What the verifier knows of an architecture. It is written apart from lib/isa, so that one
 * mistake cannot be made on both sides. */
#ifndef RIVET_VERIFY_MACHINE_MACHINE_H
#define RIVET_VERIFY_MACHINE_MACHINE_H

#include "support/architectures.h"
#include "support/map.h"
#include "support/vec.h"
#include "llvm/mc.h"

#include <elf.h>

enum { LONGEST_INSTRUCTION = 16 };

/* Where control goes from an instruction. */
typedef enum {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,   /* this and the later kinds never reach the next instruction */
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
} Flow;

/* What an instruction does with the address that it computes from its own. */
typedef enum { USE_NONE, USE_CONTROL, USE_ADDRESS, USE_MEMORY, USE_PAGE } TargetUse;

typedef struct {
    uint64_t address, target;
    uint8_t shape[LONGEST_INSTRUCTION]; /* its bytes, with those that hold `target` cleared */
    uint32_t condition; /* of a FLOW_BRANCH, in any encoding; the opposite differs in bit 0 */
    Flow flow;
    TargetUse use;
    uint8_t size;
    bool is_doubtful; /* it may depend on its address in a way that `use` does not tell */
} Instruction;

static inline bool falls_through(const Instruction *instruction)
{
    return instruction->flow < FLOW_JUMP;
}

static inline bool is_call(const Instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

/* The general registers have the numbers that encode them, below REGISTER_COUNT. */
enum { REGISTER_COUNT = 32, FLAGS_REGISTER = REGISTER_COUNT, NO_REGISTER };

/* base + some multiple of index + offset */
typedef struct {
    uint64_t offset;
    uint8_t base, index;
} LinearSum;

/* The few things that code does with the address of a table or a function. */
typedef enum {
    OPERATION_OTHER,
    OPERATION_MOVE,      /* result = operand, perhaps extended */
    OPERATION_ADD,       /* result = sum */
    OPERATION_STORE,     /* the operand in memory = `result` */
    OPERATION_INCREMENT, /* the operand in memory grows */
    OPERATION_POP,
    OPERATION_TRANSFER, /* to the operand */
} OperationKind;

/* The operand is in memory at `sum`, or else is the register `sum.base`. */
typedef struct {
    OperationKind kind;
    LinearSum sum;
    uint8_t result;
    bool is_in_memory;
} Operation;

/* How a relocated place holds an address. */
typedef enum {
    FORM_NONE,
    FORM_BRANCH,
    FORM_PC_ADDRESS,  /* an instruction with USE_ADDRESS */
    FORM_ABSOLUTE_64, /* for this and the next, Machine.reference leaves `target` to its caller */
    FORM_ABSOLUTE_32,
    FORM_PAGE, /* this and the next are the halves of an address */
    FORM_PAGE_OFFSET,
    FORM_RELATIVE_32, /* 32 bits of data that count from their table; `target` is not known */
    FORM_FIXED,       /* in a way that no rewrite changes */
    FORM_MEMORY,      /* an instruction that reads from it */
} Form;

typedef struct {
    uint64_t site, target;
    Form form;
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
    uint8_t size, flow, use, target_offset, target_size;
    bool is_doubtful;
} InstructionPattern;

enum { RECENT_PATTERN_BITS = 13, RECENT_PATTERNS = 1 << RECENT_PATTERN_BITS };

typedef struct SecondOpinion SecondOpinion;

/* For one thread at a time. */
typedef struct {
    Arena *arena;
    McDecoder *mc;
    SecondOpinion *second_opinion;
    const uint8_t *registers; /* by LLVM's number: the one that it is a part of */
    uint32_t pc_register;
    IntMap known; /* what has been decoded already, in the architecture's own way */
    VEC(InstructionPattern) patterns;
    InstructionPattern *recent; /* RECENT_PATTERNS of them, by a hash of the first bytes */
} Disassembler;

/* A bit for each register that LLVM says an instruction writes. */
uint64_t written_by(const Disassembler *disassembler, const McInsn *decoded);

/* Whether capstone reads another length, flow or target. False if it does not know the
 * instruction. */
bool second_opinion_differs(SecondOpinion *opinion, Bytes code, const Instruction *instruction);

/* How to ask capstone about an architecture. */
typedef struct CapstoneDialect CapstoneDialect;

/* An architecture fills this in by position, with no member's name in the initialiser. Only then
 * does the compiler refuse a table that lacks a member. */
typedef struct {
    uint16_t number; /* e_machine */
    const char *triple, *features;
    const char *pc_name, *flags_name; /* LLVM's */
    const char *register_names;       /* of the general ones in order, each ended by a space */
    uint32_t preserved_registers;     /* by calls: a bit for each */
    uint8_t stack_register;
    uint8_t link_register;           /* NO_REGISTER if calls push the return address */
    uint8_t split_stack_register;    /* it takes the last argument of __morestack; or absent */
    bool splits_addresses;           /* over two instructions, which only relocations pair */
    uint8_t alignment;               /* of instructions */
    uint8_t first_field, last_field; /* the offsets in an instruction at which a field may start */
    uint32_t relative_relocation, pointer_relocation, ifunc_relocation,
        jump_slot_relocation; /* of dynamic relocations */
    const CapstoneDialect *capstone;
    Bytes frame_on_entry; /* the call frame instructions for a function that has just been called */

    bool (*decode)(Disassembler *disassembler, Bytes code, uint64_t address,
                   Instruction *instruction);

    /* A call does not count as writing what its callee does. */
    bool (*writes)(Disassembler *disassembler, const Instruction *instruction, unsigned number);
    Operation (*operation)(const Disassembler *disassembler, const Instruction *instruction);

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

    /* Of a prefix that code is known to branch past, as glibc does past `lock`; or 0. */
    size_t (*skippable_prefix_size)(const Instruction *instruction);

    bool (*is_plain_return)(const Instruction *instruction);
    bool (*is_system_call)(const Instruction *instruction);

    /* The slot that the PLT stub in `code` jumps through, or 0. */
    uint64_t (*stub_slot)(Bytes code, uint64_t address);
    /* Whether a call or jump has the target that a stub's last instruction has. */
    bool (*goes_where_stub_does)(const Instruction *instruction, const Instruction *jump);

    /* Whether all of `code` does what a load or a jump through a table does, `distance` further on.
     */
    bool (*reads_other_table)(const Instruction *original, Bytes code, uint64_t *distance);

    FoundReference (*reference)(const Relocation *relocation);

    /* Whether an instruction that is decoded at a guess is the one that holds a reference. */
    bool (*holds)(const Disassembler *disassembler, const Instruction *instruction,
                  const FoundReference *reference);

    /* Reads the address, or its half, from the 4 bytes of an instruction that are `changed` from
     * `original` and lie at `site`. False if the two differ in other bits. */
    bool (*read_field)(Form form, uint32_t original, uint32_t changed, uint64_t site,
                       uint64_t *value);

    /* The first bytes at or after `*offset` that look like FORM_PC_ADDRESS; steps past them. */
    bool (*find_pc_address)(Bytes code, uint64_t address, size_t *offset, FoundReference *found);

    /* The same for a direct call. */
    bool (*find_call)(Bytes code, uint64_t address, size_t *offset, FoundReference *found);
} Machine;

#define DECLARE_MACHINE(name, elf_name, llvm_name) \
    extern const Machine verify_##name;            \
    extern const CapstoneDialect name##_capstone;

EACH_ARCHITECTURE(DECLARE_MACHINE)

#endif
