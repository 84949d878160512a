/* What is known of a binary without decoding it: its functions, and who refers to them. */
#ifndef RIVET_PROGRAM_PROGRAM_H
#define RIVET_PROGRAM_PROGRAM_H

#include "isa/isa.h"
#include "unwind/frames.h"

/* Why a function is not copied, and its bytes are left alone. */
typedef enum {
    PIN_NONE,
    PIN_STUB,
    PIN_OVERLAP,
    PIN_UNEXPLAINED_RELOCATION,
    PIN_TEXT_RELOCATION,
    PIN_SIDE_TABLE,
    PIN_UNWIND_TABLE,
    PIN_EXCEPTION_TABLE,
    PIN_UNDECODABLE,
    PIN_RUNS_OFF_END,
    PIN_MOSTLY_UNREACHED,
    PIN_OWN_ADDRESS,
    PIN_ESCAPED_LABEL,
    PIN_LOOKED_UP,
    PIN_READ_AS_DATA,
    PIN_MARKED_RANGE,
    PIN_RETURN_ADDRESS,
    PIN_PATCH_SITE,
    PIN_LOOPS_TO_ENTRY,
    PIN_WRITABLE,
    PIN_WATCHED,
    PIN_V8,
    PIN_OCAML,
    PIN_TOO_LARGE,
    PIN_OUT_OF_REACH,
    PIN_UNPROFITABLE,
    PIN_UNVERIFIED,
    PIN_BY_REQUEST,
    PIN_COUNT,
} Pin;

/* A name for JSON, and a phrase for people. */
const char *pin_name(Pin pin);
const char *pin_reason(Pin pin);

/* Why a function that is copied keeps its address. program/addresses.c explains each. */
typedef enum {
    KEEP_NONE,
    KEEP_BY_REQUEST,
    KEEP_OBSERVABLE,
    KEEP_PINNED,
    KEEP_UNSEEN_POINTERS,
    KEEP_FIXED_POINTER,
    KEEP_POSSIBLE_POINTER,
    KEEP_NEARBY_POINTER,
    KEEP_LABELLED,
    KEEP_ARITHMETIC,
    KEEP_ORDERED,
    KEEP_PROGRAM_BOUNDS,
    KEEP_OWN_SYMBOLS,
    KEEP_PREFIX_DATA,
    KEEP_UNREACHED_CODE,
    KEEP_RETURN_ADDRESS,
    KEEP_COUNT,
} Keep;

#define UNNAMED_PREFIX "func_"

typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t symbol;       /* in Program.symbols, a global if there is one; or NO_INDEX */
    const char *name;      /* its symbol's; else "name@PLT" for a stub, or "func_<hex address>" */
    const uint8_t *code;   /* its bytes in the file */
    const Fde *fde;        /* NULL if it has none */
    uint32_t parent;       /* for a compiler-made cold part, its function; else NO_INDEX */
    uint32_t next_part;    /* the function's next cold part, or NO_INDEX */
    uint8_t pin;           /* Pin; lifting may find further reasons */
    uint8_t keep;          /* Keep: the first sign, among the references, against a new address */
    bool is_pointed_at;    /* something surely holds its address, or it is exported */
    bool is_address_taken; /* something may hold its address */
    bool is_exported;
    bool is_virtual;          /* vtables hold its address, and nothing else does */
    bool is_entered_anywhere; /* code adds a variable to its address */
    bool is_continuation;     /* its FDE does not start in the state that a call leaves */
} Function;

typedef VEC(Function) FunctionVec;

/* Which functions may get a new address. program/addresses.c has the whole rule. */
typedef enum {
    ADDRESSES_MOVE_VIRTUAL,
    ADDRESSES_MOVE,
    ADDRESSES_KEEP,
} AddressPolicy;

typedef struct References References;

/* From the start of Program.code. */
typedef struct {
    uint32_t start, end;
} Bounds;

enum { NEAR_SHIFT = 8 };

/* Finds functions by address in a way that stays in the caches. */
typedef struct {
    uint32_t *near; /* for each 256 bytes of code, the first function that ends after their start */
    Bounds *bounds; /* by function, and one more that ends after all code */
} FunctionIndex;

typedef struct {
    const Image *image;
    const Isa *isa;
    const SymbolTable *symbols; /* image_symbols */
    Function *functions;        /* sorted by address, and disjoint */
    size_t function_count;
    Range code;         /* from the first executable section to the end of the last */
    Frames frames;      /* .eh_frame */
    Decoder **decoders; /* one for each Worker.index; 0 also serves the job's own thread */
    Linkage linkage;
    VEC(Range) data_in_code; /* sorted: what the symbols say is not instructions */
    bool marks_its_data;     /* it has mapping symbols, so all else is instructions */
    bool has_relocations;    /* and all of them can be read */
    bool has_foreign_relocations;
    bool checks_landings;  /* an indirect branch must arrive at a landing mark */
    bool has_watched_code; /* training saw some made writable, or mapped a second time */
    AddressPolicy address_policy;
    uint8_t lookups;              /* Lookups */
    const References *references; /* NULL until program_find_references */

    FunctionIndex index;
} Program;

/* Finds the functions from the symbols and unwind records. This is quick, and enough to name
 * addresses and to lift code roughly. It accepts rivet's own output. */
bool program_discover(const Image *image, Program *program, Job *job);

/* Verifies the relocations and pins what is unsafe. Rewriting needs it.
 * It refuses programs that must not be rewritten. */
bool program_find_references(Program *program, Job *job);

/* The function that holds an address, or else the next one; `function_count` if there is none. */
static inline uint32_t program_function_after(const Program *program, uint64_t address)
{
    if (!range_contains(program->code, address))
        return address < program->code.start ? 0 : (uint32_t)program->function_count;
    uint64_t offset = address - program->code.start;
    uint32_t index = program->index.near[offset >> NEAR_SHIFT];
    while (program->index.bounds[index].end <= offset)
        index++;
    return index;
}

/* The index of the function that holds an address, or NO_INDEX. */
static inline uint32_t program_function_at(const Program *program, uint64_t address)
{
    uint32_t index = program_function_after(program, address);
    return range_contains(program->code, address)
                   && program->index.bounds[index].start <= address - program->code.start
               ? index
               : NO_INDEX;
}

/* The index of the function that starts at an address, or NO_INDEX. */
static inline uint32_t program_function_starting_at(const Program *program, uint64_t address)
{
    uint32_t index = program_function_at(program, address);
    return index != NO_INDEX && program->index.bounds[index].start == address - program->code.start
               ? index
               : NO_INDEX;
}

/* The function that holds an address, or that function's parent if it is a cold part. */
static inline uint32_t program_owner_at(const Program *program, uint64_t address)
{
    uint32_t index = program_function_at(program, address);
    return index == NO_INDEX || program->functions[index].parent == NO_INDEX
               ? index
               : program->functions[index].parent;
}

/* Whether the symbols say that an address in a code section holds data. */
bool program_marks_as_data(const Program *program, uint64_t address);

/* Whether a jump from an address may not reach the new code. */
static inline bool program_is_far(const Program *program, uint64_t address)
{
    /* The size of the new code is not known yet. This allows for a large program's hot code, and
     * leaves most of the shortest reach, 128 MiB, to the input. */
    enum { MOST_NEW_CODE = 48 << 20 };
    return program->image->loaded.end + MOST_NEW_CODE > address + program->isa->jump_reach;
}

/* Whether it is loaded at the addresses that it was linked for. */
static inline bool program_is_fixed(const Program *program)
{
    return program->image->header->e_type == ET_EXEC;
}

/* Isa.encode_table_load, for one of the program's instructions. */
static inline size_t program_encode_table_load(const Program *program, const Insn *insn,
                                               int64_t distance, uint8_t out[MAX_ENCODING_SIZE])
{
    return program->isa->encode_table_load(
        &(TableRedirection){insn, image_bytes_from(program->image, insn->address).data, distance},
        out);
}

/* False if the bytes at an address are not an instruction. */
bool program_decode(const Program *program, Decoder *decoder, uint64_t address, Insn *insn);

/* Whether `target` may be reached through a register, if it is too far for a direct branch.
 * `branch` is the old instruction that leads there, or NULL. */
bool program_allows_far_branch(const Program *program, const Insn *branch, uint64_t target);

/* Whether only an unwind record describes it. */
static inline bool function_is_unnamed(const Function *function)
{
    return function->symbol == NO_INDEX && function->pin != PIN_STUB;
}

static inline Range function_range(const Function *function)
{
    return (Range){function->address, function->address + function->size};
}

/* Of the reasons given to this function or the next, the first is the one that is reported. */
static inline void function_pin(Function *function, Pin reason)
{
    if (!function->pin)
        function->pin = reason;
}

static inline void function_keep_address(Function *function, Keep reason)
{
    if (!function->keep)
        function->keep = reason;
}

/* The file's own function that a stub leads to unless another file interposes it; or 0. */
uint64_t program_stub_callee(const Program *program, uint64_t stub);

#endif
