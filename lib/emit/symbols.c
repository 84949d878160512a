#include "emit/symbols.h"

static void add_symbol(Output *output, const Function *function, const char *suffix, Range range)
{
    VEC_PUSH(output->arena, &output->symbols,
             (NewSymbol){function->name, suffix, range.start, range.end - range.start, STT_FUNC});
}

static void move_symbols(const Program *program, const Code *code, const SymbolTable *table,
                         const uint32_t *entry_sizes, Output *output)
{
    bool is_dynamic = table == &program->image->dynsym;
    for (uint32_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t index = program_function_starting_at(program, symbol->st_value);
        if (index != NO_INDEX && entry_sizes[index] && (!is_dynamic || code->address_moves[index]))
            VEC_PUSH(
                output->arena, &output->moved_symbols,
                (MovedSymbol){i, is_dynamic, code->new_entries[index].value, entry_sizes[index]});
    }
}

void code_add_symbols(const Program *program, const Code *code, Output *output)
{
    const AddressMap *map = &code->map;
    uint32_t *entry_sizes = ARENA_NEW(output->arena, uint32_t, program->function_count);
    uint32_t *fragment_counts = ARENA_NEW(output->arena, uint32_t, program->function_count);
    if (program->isa->code_symbol && code->bytes.size)
        VEC_PUSH(output->arena, &output->symbols,
                 (NewSymbol){.name = program->isa->code_symbol,
                             .address = code->address,
                             .type = STT_NOTYPE});
    for (size_t i = 0; i < map->fragment_count; i++) {
        uint32_t index = program_function_at(program, map->fragments[i].old.start);
        const Function *function = &program->functions[index];
        /* The padding after a fragment counts as part of it. */
        Range range = {map->fragments[i].range.start, i + 1 < map->fragment_count
                                                          ? map->fragments[i + 1].range.start
                                                          : code->address + code->bytes.size};
        if (range_contains(range, code->new_entries[index].value)) {
            entry_sizes[index] = (uint32_t)(range.end - code->new_entries[index].value);
            range.end = code->new_entries[index].value;
        }
        if (range.start < range.end)
            add_symbol(output, function,
                       arena_format(output->arena, ".hot.%u", ++fragment_counts[index]), range);
    }
    for (size_t i = 0; i < program->function_count; i++)
        if (entry_sizes[i])
            add_symbol(output, &program->functions[i], ".old",
                       function_range(&program->functions[i]));
    move_symbols(program, code, &program->image->symtab, entry_sizes, output);
    move_symbols(program, code, &program->image->dynsym, entry_sizes, output);
}
