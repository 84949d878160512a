/* A C face on LLVM's machine-code layer. Like an arena, it gives up when memory runs out. */
#ifndef RIVET_LLVM_MC_H
#define RIVET_LLVM_MC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MC_MAX_OPERANDS = 12 };

enum {
    MC_CALL = 1 << 0,
    MC_RETURN = 1 << 1,
    MC_BRANCH = 1 << 2,
    MC_CONDITIONAL = 1 << 3,
    MC_INDIRECT = 1 << 4,
    MC_LOADS = 1 << 5,
    MC_STORES = 1 << 6,
    MC_SIDE_EFFECTS = 1 << 7,
    MC_PC_RELATIVE = 1 << 8, /* it has an operand that counts from its address */
};

typedef struct {
    int64_t operands[MC_MAX_OPERANDS]; /* register numbers and immediates, results first */
    const uint16_t *implicit_uses, *implicit_defs;
    uint32_t opcode;
    uint16_t register_operands; /* bit i: operand i is a register; register 0 is none */
    uint16_t properties;        /* MC_* */
    uint8_t size, operand_count, def_count, implicit_use_count, implicit_def_count;
    /* x86: where the displacement of a memory operand or a branch is; size 0 if it has none. */
    uint8_t displacement_offset, displacement_size;
} McInsn;

/* For one thread at a time. */
typedef struct McDecoder McDecoder;

/* NULL if LLVM lacks the target. */
McDecoder *mc_create(const char *triple, const char *features);
void mc_destroy(McDecoder *decoder);

bool mc_decode(McDecoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
               McInsn *insn);

/* Writes the instruction as assembly text, and returns its size, or 0 if it is invalid. */
size_t mc_print(McDecoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, char *text,
                size_t capacity);

/* LLVM's names, such as "LEA64r" and "RAX". Numbers differ between LLVM's versions; names do not.
 */
const char *mc_opcode_name(const McDecoder *decoder, uint32_t opcode);
const char *mc_register_name(const McDecoder *decoder, uint32_t number);
uint32_t mc_register_count(const McDecoder *decoder);
bool mc_registers_overlap(const McDecoder *decoder, uint32_t first, uint32_t second);

#ifdef __cplusplus
}
#endif

#endif
