#include "report/listing.h"

#include "report/heat.h"
#include "report/names.h"

#include <inttypes.h>

/* Larger boxes would make the graph unreadable. */
enum { MAX_GRAPH_INSNS = 24, MAX_GRAPH_LINE = 72, MAX_CALLEES_SHOWN = 5 };

static const char *const EDGE_NAMES[] = {
    [EDGE_FALL_THROUGH] = "fall_through", [EDGE_TAKEN] = "taken", [EDGE_TABLE] = "table"};

static void write_title(const Listing *listing, Buffer *out)
{
    const HotFunction *function = listing->function;
    buffer_printf(
        out, "%s\n%.2f%% of the profile; %" PRIu64 " calls; %" PRIu64 " of %" PRIu64 " bytes ran\n",
        printable(out->arena, function->name), 100 * report_share(listing->report, function),
        function->counts->entries, function->hot_size, function->size);
    if (function->body->pin)
        buffer_printf(out, "Left in place: %s.\n", pin_reason(function->body->pin));
    if (listing->report->is_inferred)
        buffer_puts(out, "Counts are inferred from samples, and are only in proportion.\n");
}

static void write_block_title(const Listing *listing, uint32_t index, Buffer *out)
{
    uint64_t count = listing->function->counts->blocks[index];
    buffer_printf(
        out, "block %" PRIu32 "%s: ", index,
        listing->function->body->blocks[index].flags & BLOCK_LANDING_PAD ? " (landing pad)" : "");
    if (count)
        buffer_printf(out, "count %" PRIu64, count);
    else
        buffer_puts(out, "did not run");
    if (listing->ranks[index])
        buffer_printf(out, ", new position %" PRIu32, listing->ranks[index]);
    else
        buffer_puts(out, ", stays in place");
}

static const char *callee_name(const Program *program, uint64_t address, Arena *arena)
{
    uint32_t index = address == OUTSIDE ? NO_INDEX : program_function_at(program, address);
    return index == NO_INDEX
               ? "another file"
               : printable(arena, readable_name(arena, program->functions[index].name));
}

/* The most frequent targets of an indirect call. */
static void write_callees(const Listing *listing, const CallCount *calls, size_t count, Buffer *out)
{
    CallCount *left = arena_copy(out->arena, calls, count, sizeof *calls);
    for (size_t shown = 0; shown < MIN(count, MAX_CALLEES_SHOWN); shown++) {
        CallCount *most = left;
        for (size_t i = 1; i < count; i++)
            most = left[i].count > most->count ? &left[i] : most;
        if (most->count)
            buffer_printf(out, "%14s -> %s: %" PRIu64 "\n", "",
                          callee_name(listing->report->program, most->target, out->arena),
                          most->count);
        most->count = 0;
    }
    if (count > MAX_CALLEES_SHOWN)
        buffer_printf(out, "%14s and %zu more\n", "", count - MAX_CALLEES_SHOWN);
}

static void write_instructions(const Listing *listing, const Block *block, uint32_t *call,
                               Buffer *out)
{
    const BodyCounts *counts = listing->function->counts;
    for (uint32_t i = block->first_insn; i < block->first_insn + block->insn_count; i++) {
        const Insn *insn = &listing->function->body->insns[i];
        buffer_printf(out, "%10" PRIx64 ":  %s\n", insn->address,
                      printable(out->arena, listing->texts[i]));
        uint32_t first = *call;
        while (*call < counts->call_count && counts->calls[*call].insn <= i)
            ++*call;
        if (*call > first && (insn->flow == FLOW_INDIRECT_CALL || insn->flow == FLOW_INDIRECT_JUMP))
            write_callees(listing, counts->calls + first, *call - first, out);
    }
}

static void write_edges(const Listing *listing, const Block *block, Buffer *out)
{
    static const char *const verbs[] = {
        [EDGE_FALL_THROUGH] = "falls", [EDGE_TAKEN] = "taken", [EDGE_TABLE] = "by table"};
    const HotFunction *function = listing->function;
    size_t rare = 0;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        const Edge *edge = &function->body->edges[i];
        uint64_t count = function->counts->edges[i], all = function->counts->blocks[edge->from];
        if (!count || !all)
            continue;
        double percent = 100 * (double)count / (double)all;
        if (edge->kind == EDGE_TABLE && percent < 1)
            rare++;
        else
            buffer_printf(out, "%12s %s to block %" PRIu32 ": %" PRIu64 " (%.1f%%)\n", "",
                          verbs[edge->kind], edge->to, count, percent);
    }
    if (rare)
        buffer_printf(out, "%12s by table to %zu more, each under 1%%\n", "", rare);
}

void listing_write_text(const Listing *listing, Buffer *out)
{
    const Body *body = listing->function->body;
    write_title(listing, out);
    for (uint32_t i = 0, call = 0; i < body->block_count; i++) {
        if (body->blocks[i].flags & BLOCK_PADDING)
            continue;
        buffer_puts(out, "\n");
        write_block_title(listing, i, out);
        buffer_puts(out, "\n");
        write_instructions(listing, &body->blocks[i], &call, out);
        write_edges(listing, &body->blocks[i], out);
    }
}

/* One line of a quoted label. Graphviz reads entities and backslashes there, and wants UTF-8. */
static void write_label_line(Buffer *out, const char *text)
{
    size_t length = strnlen(text, MAX_GRAPH_LINE);
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte < ' ' || byte > '~')
            buffer_printf(out, "\\\\x%02x", byte);
        else if (byte == '&')
            buffer_puts(out, "&amp;");
        else
            buffer_printf(out, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    buffer_puts(out, text[length] ? "...\\l" : "\\l");
}

static void write_node(const Listing *listing, uint32_t index, uint64_t hottest, Buffer *out)
{
    const Block *block = &listing->function->body->blocks[index];
    uint64_t count = listing->function->counts->blocks[index];
    buffer_printf(out, "  b%" PRIu32 " [fillcolor=\"%s80\", label=\"", index,
                  count ? heat_colour((double)count / (double)hottest / 5) : "#ffffff");
    write_block_title(listing, index, out);
    buffer_printf(out, "\\l0x%" PRIx64 "\\l", block->address);
    /* The last instruction says where the block leads, so a long block loses its middle. */
    for (uint32_t i = 0; i < block->insn_count; i++)
        if (i < MAX_GRAPH_INSNS || i + 1 == block->insn_count)
            write_label_line(out, listing->texts[block->first_insn + i]);
        else if (i == MAX_GRAPH_INSNS)
            write_label_line(out, "...");
    buffer_puts(out, "\"];\n");
}

void listing_write_graph(const Listing *listing, Buffer *out)
{
    const Body *body = listing->function->body;
    const BodyCounts *counts = listing->function->counts;
    uint64_t hottest = 1;
    for (uint32_t i = 0; i < body->block_count; i++)
        hottest = MAX(hottest, counts->blocks[i]);

    buffer_puts(out, "digraph function {\n  labelloc=t;\n  label=\"");
    write_label_line(out, listing->function->name);
    buffer_puts(out, "\";\n  node [shape=box, style=filled, fontname=monospace, fontsize=10];\n");
    for (uint32_t i = 0; i < body->block_count; i++)
        if (!(body->blocks[i].flags & BLOCK_PADDING))
            write_node(listing, i, hottest, out);
    for (uint32_t i = 0; i < body->edge_count; i++) {
        const Edge *edge = &body->edges[i];
        if (body->blocks[edge->from].flags & BLOCK_PADDING)
            continue;
        buffer_printf(out,
                      "  b%" PRIu32 " -> b%" PRIu32 " [label=\"%" PRIu64 "\", penwidth=%d%s%s];\n",
                      edge->from, edge->to, counts->edges[i],
                      1 + (int)(4 * (double)MIN(counts->edges[i], hottest) / (double)hottest),
                      edge->kind == EDGE_FALL_THROUGH ? "" : ", style=dashed",
                      counts->edges[i] ? "" : ", color=gray");
    }
    buffer_puts(out, "}\n");
}

static void write_block_json(const Listing *listing, uint32_t index, Json *json)
{
    const Body *body = listing->function->body;
    const Block *block = &body->blocks[index];
    json_address(json, "address", block->address);
    json_count(json, "size", block->size);
    json_count(json, "count", listing->function->counts->blocks[index]);
    if (listing->ranks[index])
        json_count(json, "new_position", listing->ranks[index]);
    json_begin_array(json, "instructions");
    for (uint32_t i = block->first_insn; i < block->first_insn + block->insn_count; i++) {
        json_begin_object(json, NULL);
        json_address(json, "address", body->insns[i].address);
        json_string(json, "text", listing->texts[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "edges");
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        json_begin_object(json, NULL);
        json_count(json, "to", body->edges[i].to);
        json_string(json, "kind", EDGE_NAMES[body->edges[i].kind]);
        json_count(json, "count", listing->function->counts->edges[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

void listing_write_json(const Listing *listing, Json *json)
{
    report_function_json(listing->report, listing->function, json);
    json_begin_array(json, "blocks");
    for (uint32_t i = 0; i < listing->function->body->block_count; i++) {
        json_begin_object(json, NULL);
        write_block_json(listing, i, json);
        json_end_object(json);
    }
    json_end_array(json);
}
