/* Finds the functions from the symbol table, the PLT and the unwind records. */
#include "program/program.h"

#include "program/functions/cold_parts.h"
#include "program/functions/unwind_records.h"
#include "support/sort.h"

/* Decoding takes memory for each byte of a function, and no compiler's function comes near this. */
enum { MAX_FUNCTION_SIZE = 128 << 20 };
#define MAX_CODE_SPAN (UINT32_MAX - 1)

typedef enum { MARK_FUNCTION, MARK_DATA, MARK_CODE, MARK_LABEL } CodeSymbolKind;

/* A symbol in an executable section. */
typedef struct {
    uint64_t address;
    uint32_t symbol;
    uint32_t kind; /* CodeSymbolKind */
} CodeSymbol;

typedef VEC(CodeSymbol) CodeSymbolVec;

static CodeSymbolKind kind_of(const SymbolTable *table, const Elf64_Sym *symbol)
{
    switch (ELF64_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC: return MARK_FUNCTION;
    case STT_OBJECT: return MARK_DATA;
    default: break;
    }
    /* Arm's mapping symbols: $d starts data and $x code. */
    const char *name = symbol_name(table, symbol);
    bool is_mapping = name[0] == '$' && name[1] && (!name[2] || name[2] == '.');
    return !is_mapping ? MARK_LABEL : name[1] == 'd' ? MARK_DATA : MARK_CODE;
}

static CodeSymbolVec collect_marks(const Program *program, Arena *arena)
{
    const Image *image = program->image;
    const SymbolTable *table = program->symbols;
    CodeSymbolVec marks = {0};
    for (uint32_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        if (symbol->st_shndx >= image->section_count)
            continue;
        const Section *section = &image->sections[symbol->st_shndx];
        if (section_is_code(section) && range_contains(section_range(section), symbol->st_value))
            VEC_PUSH(arena, &marks, (CodeSymbol){symbol->st_value, i, kind_of(table, symbol)});
    }
    SORT_BY(arena, marks.items, marks.count, address);
    return marks;
}

static const Section *section_of(const Program *program, const CodeSymbol *mark)
{
    return &program->image->sections[program->symbols->items[mark->symbol].st_shndx];
}

/* Where the next symbol that is more than a label starts, or else the section ends. */
static uint64_t next_boundary(const Program *program, const CodeSymbolVec *marks,
                              const CodeSymbol *mark)
{
    uint64_t end = section_range(section_of(program, mark)).end;
    for (const CodeSymbol *next = mark + 1; next < marks->items + marks->count; next++)
        if (next->address > mark->address && next->kind != MARK_LABEL)
            return MIN(next->address, end);
    return end;
}

static int binding_rank(const Elf64_Sym *symbol)
{
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
}

static void add_function(const Program *program, const CodeSymbolVec *marks, const CodeSymbol *mark,
                         FunctionVec *functions, Arena *arena)
{
    const Elf64_Sym *symbol = &program->symbols->items[mark->symbol];
    const Section *section = section_of(program, mark);
    uint64_t room = section_range(section).end - mark->address;
    Function function = {
        .address = mark->address,
        .size = (uint32_t)MIN(symbol->st_size, room),
        .symbol = mark->symbol,
        .name = symbol_name(program->symbols, symbol),
        .code = section->bytes.data + (mark->address - section->header->sh_addr),
        .pin = symbol->st_size > room ? PIN_OVERLAP : PIN_NONE,
    };
    Function *last = functions->count ? VEC_LAST(functions) : NULL;
    if (last && last->address == function.address) {
        const Elf64_Sym *rival = &program->symbols->items[last->symbol];
        if (symbol->st_size > rival->st_size
            || (symbol->st_size == rival->st_size && binding_rank(symbol) > binding_rank(rival))) {
            function.size = function.size ? function.size : last->size;
            *last = function;
        }
        return;
    }
    if (last && function.address < function_range(last).end) {
        /* One inside another is a second entry, unless the outer size is not to be believed. */
        if (last->pin != PIN_OVERLAP && function_range(&function).end <= function_range(last).end)
            return;
        last->size = (uint32_t)(function.address - last->address);
        last->pin = PIN_OVERLAP;
    }
    if (!function.size)
        function.size = (uint32_t)(next_boundary(program, marks, mark) - mark->address);
    VEC_PUSH(arena, functions, function);
}

static void add_data(Program *program, const CodeSymbolVec *marks, const CodeSymbol *mark,
                     Arena *arena)
{
    uint64_t size = program->symbols->items[mark->symbol].st_size;
    uint64_t room = section_range(section_of(program, mark)).end - mark->address;
    Range range = {mark->address,
                   size ? mark->address + MIN(size, room) : next_boundary(program, marks, mark)};
    Range *last = program->data_in_code.count ? VEC_LAST(&program->data_in_code) : NULL;
    if (last && range.start <= last->end)
        last->end = MAX(last->end, range.end);
    else
        VEC_PUSH(arena, &program->data_in_code, range);
}

static const char *name_of_slot(const Program *program, uint64_t slot)
{
    const Elf64_Sym *symbol = linkage_slot_symbol(&program->linkage, slot);
    return symbol ? symbol_name(&program->image->dynsym, symbol) : NULL;
}

static void add_stubs(const Program *program, Range section, FunctionVec *functions, Arena *arena)
{
    enum { STUB_ALIGNMENT = 8 };
    for (uint64_t address = section.start; address < section.end;) {
        Bytes code = image_bytes_from(program->image, address);
        code.size = MIN(code.size, section.end - address);
        uint64_t slot;
        uint32_t size;
        if (!code.size)
            return;
        if (!program->isa->stub_slot(code, address, &slot, &size)) {
            address += STUB_ALIGNMENT;
            continue;
        }
        const char *name = name_of_slot(program, slot);
        if (name)
            VEC_PUSH(arena, functions,
                     (Function){.address = address,
                                .size = size,
                                .symbol = NO_INDEX,
                                .name = arena_format(arena, "%s@PLT", name),
                                .code = code.data,
                                .pin = PIN_STUB});
        address += align_up(size, STUB_ALIGNMENT);
    }
}

static void find_functions(Program *program, Arena *arena)
{
    CodeSymbolVec marks = collect_marks(program, arena);
    FunctionVec functions = {0};
    VEC_RESERVE(arena, &functions, marks.count);
    VEC_EACH (mark, &marks) {
        if (mark->kind == MARK_FUNCTION && !linkage_is_stub(&program->linkage, mark->address))
            add_function(program, &marks, mark, &functions, arena);
        else if (mark->kind == MARK_DATA)
            add_data(program, &marks, mark, arena);
        program->marks_its_data |= mark->kind == MARK_CODE && program->isa->code_symbol;
    }
    VEC_RELEASE(arena, &marks);
    VEC_EACH (section, &program->linkage.stubs)
        if (range_contains(program->code, section->start) && section->end <= program->code.end)
            add_stubs(program, *section, &functions, arena);
    SORT_BY(arena, functions.items, functions.count, address);

    program->functions = functions.items;
    VEC_EACH (function, &functions) {
        /* Only sections that overlap can make these overlap. */
        size_t count = program->function_count;
        if (!count || function->address >= function_range(&functions.items[count - 1]).end)
            functions.items[program->function_count++] = *function;
    }
    add_unwind_records(program, arena);
    for (size_t i = 0; i < program->function_count; i++)
        if (program->functions[i].size > MAX_FUNCTION_SIZE)
            program->functions[i].pin = PIN_TOO_LARGE;
}

static void index_functions(Program *program, Arena *arena)
{
    uint64_t base = program->code.start;
    size_t count = ((program->code.end - base) >> NEAR_SHIFT) + 1;
    FunctionIndex *index = &program->index;
    index->near = ARENA_NEW(arena, uint32_t, count);
    index->bounds = ARENA_NEW(arena, Bounds, program->function_count + 1);
    for (size_t i = 0; i < program->function_count; i++) {
        Range range = function_range(&program->functions[i]);
        index->bounds[i] = (Bounds){(uint32_t)(range.start - base), (uint32_t)(range.end - base)};
    }
    index->bounds[program->function_count] = (Bounds){UINT32_MAX, UINT32_MAX};
    uint32_t function = 0;
    for (size_t i = 0; i < count; i++) {
        while (index->bounds[function].end <= i << NEAR_SHIFT)
            function++;
        index->near[i] = function;
    }
}

bool program_marks_as_data(const Program *program, uint64_t address)
{
    const Range *data = program->data_in_code.items;
    size_t at = LOWER_BOUND(data, program->data_in_code.count, end, address + 1);
    return at < program->data_in_code.count && data[at].start <= address;
}

bool program_decode(const Program *program, Decoder *decoder, uint64_t address, Insn *insn)
{
    return program->isa->decode(decoder, image_bytes_from(program->image, address), address, insn);
}

/* A far jump takes a register. That is free on the way to a stub, which takes it too. Any other
 * jump may lead to more of the same function, however much its target looks like a function of its
 * own: to a cold part, or to a linker's patch for an erratum. */
bool program_allows_far_branch(const Program *program, const Insn *branch, uint64_t target)
{
    /* It is indirect, and the target of a direct branch need not have a mark that allows that. */
    if (program->checks_landings)
        return false;
    return (branch && insn_is_call(branch)) || linkage_is_stub(&program->linkage, target);
}

static bool find_code(Program *program, Job *job)
{
    const Image *image = program->image;
    program->code = (Range){UINT64_MAX, 0};
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        if (section_is_code(section)) {
            program->code.start = MIN(program->code.start, section_range(section).start);
            program->code.end = MAX(program->code.end, section_range(section).end);
        }
        program->has_foreign_relocations |= section_has_foreign_relocations(section);
        if (!section_is_loaded(section) && section_relocations(section).count)
            program->has_relocations |=
                section_is_loaded(&image->sections[section->header->sh_info]);
    }
    if (!program->code.end)
        return job_fail(job, "%s has no code\ngive an executable or shared object that has",
                        image->path);
    if (program->code.end - program->code.start >= MAX_CODE_SPAN)
        return job_fail(job, "the code of %s spans over 4 GiB\nsplit it into shared objects",
                        image->path);
    return true;
}

bool program_discover(const Image *image, Program *program, Job *job)
{
    *program = (Program){.image = image, .isa = isa_of(image, job)};
    if (!program->isa || !find_code(program, job) || !frames_read(image, &program->frames, job))
        return false;
    program->checks_landings =
        program->isa->checks_landings && program->isa->checks_landings(image);
    program->symbols = image_symbols(image);
    program->has_relocations &= image->symtab.section && !program->has_foreign_relocations;
    linkage_read(image, &program->linkage, job->arena);
    find_functions(program, job->arena);
    index_functions(program, job->arena);
    program->decoders = decoders_create(program->isa, job);
    if (!program->decoders)
        return false;
    join_cold_parts(program, job->arena);
    return true;
}

uint64_t program_stub_callee(const Program *program, uint64_t stub)
{
    uint64_t slot;
    uint32_t size;
    if (!linkage_is_stub(&program->linkage, stub)
        || !program->isa->stub_slot(image_bytes_from(program->image, stub), stub, &slot, &size))
        return 0;
    const Elf64_Sym *symbol = linkage_slot_symbol(&program->linkage, slot);
    return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
               ? symbol->st_value
               : 0;
}
