/* What code does with the address of code. */
#ifndef RIVET_PROGRAM_TRACER_H
#define RIVET_PROGRAM_TRACER_H

#include "program/references.h"

enum {
    TRACE_READS = 1 << 0,      /* reads or writes memory through it */
    TRACE_CHANGES = 1 << 1,    /* does any arithmetic with it */
    TRACE_INDEXES = 1 << 2,    /* adds a variable to it */
    TRACE_ORDERS = 1 << 3,     /* asks whether it is above another, or how far */
    TRACE_JUMPS_PAST = 1 << 4, /* goes to a place that it has worked out from it */
    TRACE_RETURNS = 1 << 5,    /* hands it to the caller, and to nothing else */
    TRACE_EXPORTS = 1 << 6,    /* passes it to another file's function */
    TRACE_COMPARES = 1 << 7,   /* TRACE_ORDERS, by a comparison */
    TRACE_SUBTRACTS = 1 << 8,  /* TRACE_ORDERS, by a subtraction */
};

/* Enough for both ends of two ranges. `order_count` goes on counting past it. */
enum { MAX_ORDER_SITES = 4 };

typedef struct {
    unsigned uses;
    uint64_t address;
    Range span; /* from it to the addresses of code that it was compared with, or is read up to */
    uint64_t order_sites[MAX_ORDER_SITES]; /* the first instructions that order it */
    unsigned order_count;
} Trace;

/* The table of pointers to code whose address an instruction takes, or loads from the GOT; or 0. */
uint64_t table_taken_by(const Program *program, const References *references,
                        const Reference *taker);

/* Follows the address that one of References.takers takes. The first pointer of a table stands for
 * all. */
Trace trace_taken_address(const Program *program, const References *references, Decoder *decoder,
                          const Reference *taker);

/* Whether an instruction may start or end at an address. Between functions, one always may. */
bool is_instruction_boundary(const Program *program, Decoder *decoder, uint64_t address);

typedef enum {
    RETURN_NOT_TRACED,
    RETURN_PLAIN,   /* it only returns there */
    RETURN_ORDERED, /* it also compares it by order, to look its caller up in a range or a table */
    RETURN_ODD,     /* it reads what lies there, or may return elsewhere */
} ReturnUse;

/* What the function at an address does with its return address. */
ReturnUse callee_return_use(const Program *program, Decoder *decoder, uint64_t address);

#endif
