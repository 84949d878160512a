/* What an instruction does to integers and addresses, in terms that hold for every architecture.
 * It is enough to follow a value from where it is made to where it is used, and no more. */
#ifndef RIVET_ISA_OPERATION_H
#define RIVET_ISA_OPERATION_H

#include "support/basics.h"

/* General registers are numbered from 0, the stack pointer among them. */
enum { REGISTER_COUNT = 32, NO_REGISTER = 0xff, ARGUMENT_COUNT = 6 };

/* base + (index << shift) + offset, or what memory holds there. An address that the instruction
 * computes from its own is already in `offset`. */
typedef struct {
    uint64_t offset;
    uint8_t base, index, shift;
    uint8_t index_width; /* the index is extended from this many bytes */
    bool index_is_signed, in_memory;
} Term;

typedef enum {
    OPERATION_OTHER,    /* only `written` is known, and perhaps a term that is in memory */
    OPERATION_MOVE,     /* result = right */
    OPERATION_STORE,    /* left = right; then `second`, if there is one */
    OPERATION_ADD,      /* result = left + right; with no result, it goes to `left` */
    OPERATION_SUBTRACT, /* as OPERATION_ADD; it may set the flags as a comparison does */
    OPERATION_AND,      /* as OPERATION_ADD */
    OPERATION_MIX,      /* as OPERATION_ADD, for other arithmetic */
    OPERATION_COMPARE,  /* the flags say how left compares with right */
    OPERATION_SELECT,   /* result = left or right */
    OPERATION_TRANSFER, /* an indirect call, jump or return to `right` */
} OperationKind;

/* What an instruction asks of the last comparison. The orders that are named are unsigned. */
typedef enum {
    CONDITION_NONE,
    CONDITION_EQUALITY,
    CONDITION_BELOW,
    CONDITION_BELOW_OR_EQUAL,
    CONDITION_ABOVE_OR_EQUAL,
    CONDITION_ABOVE,
    CONDITION_OTHER_ORDER,
} Condition;

typedef struct {
    Term left, right;
    uint64_t written;  /* the roles of all the registers that it changes */
    int32_t base_step; /* added afterwards to the base of its memory term, as by a push */
    uint8_t kind;      /* OperationKind */
    uint8_t condition; /* Condition */
    uint8_t result;
    uint8_t second; /* a further register that is loaded or stored, after the first */
    uint8_t width;  /* of the operands in bytes; a narrow result is extended */
    bool is_signed;
    bool keeps_upper_bytes; /* a narrow result is not extended: the rest of the register stays */
} Operation;

/* The registers that the ABI gives a purpose. Sets have bit N for register N. */
typedef struct {
    uint8_t stack, frame;
    uint8_t link;                      /* NO_REGISTER where a call pushes its return address */
    uint8_t arguments[ARGUMENT_COUNT]; /* the first few, in order */
    uint32_t results, preserved;
} Convention;

static inline Term term_constant(uint64_t value)
{
    return (Term){.offset = value, .base = NO_REGISTER, .index = NO_REGISTER, .index_width = 8};
}

static inline Term term_register(unsigned number)
{
    Term term = term_constant(0);
    term.base = (uint8_t)number;
    return term;
}

static inline Term term_memory(unsigned base, int64_t offset)
{
    Term term = term_register(base);
    term.offset = (uint64_t)offset;
    term.in_memory = true;
    return term;
}

static inline uint32_t register_bit(uint8_t number)
{
    return number == NO_REGISTER ? 0 : UINT32_C(1) << number;
}

static inline uint32_t term_registers(const Term *term)
{
    return register_bit(term->base) | register_bit(term->index);
}

static inline bool term_is_constant(const Term *term)
{
    return !term->in_memory && !term_registers(term);
}

static inline bool term_is_register(const Term *term)
{
    return !term->in_memory && term->base != NO_REGISTER && term->index == NO_REGISTER
           && !term->offset;
}

static inline bool terms_are_equal(const Term *a, const Term *b)
{
    return a->offset == b->offset && a->base == b->base && a->index == b->index
           && a->shift == b->shift && a->in_memory == b->in_memory;
}

static inline Operation operation_unknown(void)
{
    return (Operation){term_constant(0), term_constant(0), .result = NO_REGISTER,
                       .second = NO_REGISTER, .width = 8};
}

#endif
