#include "report/heat.h"

#include <inttypes.h>

/* A cell stands for one cache line, or for as many more as make the picture fit a screen. */
enum { COLUMNS = 64, MOST_ROWS = 40, SMALLEST_CELL = 64 };

/* In pixels. */
enum { CELL = 7, MARGIN = 16, GRID_WIDTH = COLUMNS * CELL, TITLE_HEIGHT = 26, SWATCH_WIDTH = 84 };

/* One colour for each power of ten, hottest first. */
static const struct {
    double least;
    const char *label, *colour;
} LEVELS[] = {{1e-1, "10%", "#67001f"},   {1e-2, "1%", "#c4161c"},     {1e-3, "0.1%", "#f2602b"},
              {1e-4, "0.01%", "#fba43e"}, {1e-5, "0.001%", "#fdd271"}, {0, "less", "#fdf0b8"}};

#define UNUSED_COLOUR "#e3e7ec"

typedef struct {
    double weight, hottest_weight;
    uint32_t hottest; /* the function of its hottest block, in Report.functions */
} Cell;

typedef struct {
    const char *title;
    uint64_t start, cell_size;
    Cell *cells;
    size_t count;
    unsigned x, y;
} Grid;

enum { GRID_BEFORE, GRID_OLD, GRID_NEW, GRID_COUNT };

static size_t level_of(double share)
{
    size_t level = 0;
    while (share < LEVELS[level].least)
        level++;
    return level;
}

const char *heat_colour(double share)
{
    return LEVELS[level_of(share)].colour;
}

static unsigned grid_bottom(const Grid *grid)
{
    return grid->y + (unsigned)(grid->count + COLUMNS - 1) / COLUMNS * CELL;
}

/* All on one scale, so that areas can be compared. */
static void make_grids(const Report *report, Grid grids[GRID_COUNT], Arena *arena)
{
    Range code = report->program->code;
    uint64_t size = code.end - code.start, cell_size = SMALLEST_CELL;
    while (MAX(size, report->new_size) / cell_size >= COLUMNS * MOST_ROWS)
        cell_size *= 2;
    size_t count = size / cell_size + 1, new_count = (report->new_size + cell_size - 1) / cell_size;
    unsigned top = MARGIN + TITLE_HEIGHT, right = 3 * MARGIN + GRID_WIDTH;
    grids[GRID_BEFORE] = (Grid){"Before", code.start, .count = count, .x = MARGIN, .y = top};
    grids[GRID_NEW] = (Grid){"After: the new segment", 0, .count = new_count, .x = right, .y = top};
    grids[GRID_OLD] = (Grid){"After: the old code", code.start, .count = count, .x = right,
                             .y = grid_bottom(&grids[GRID_NEW]) + MARGIN / 2 + TITLE_HEIGHT};
    for (Grid *grid = grids; grid < grids + GRID_COUNT; grid++) {
        grid->cell_size = cell_size;
        grid->cells = ARENA_NEW(arena, Cell, grid->count);
    }
}

static void add_heat(Grid *grid, uint64_t address, uint32_t size, double weight, uint32_t function)
{
    uint64_t offset = address - grid->start;
    for (uint64_t left = size, piece; left && offset / grid->cell_size < grid->count;
         left -= piece) {
        Cell *cell = &grid->cells[offset / grid->cell_size];
        piece = MIN(left, grid->cell_size - offset % grid->cell_size);
        double added = weight * (double)piece / size;
        cell->weight += added;
        if (added > cell->hottest_weight)
            *cell = (Cell){cell->weight, added, function};
        offset += piece;
    }
}

static double block_weight(const HotFunction *function, uint32_t block)
{
    return (double)function->counts->blocks[block] * function->body->blocks[block].insn_count;
}

/* Spreads the function's share over its blocks, so that the map agrees with the table. */
static void add_function(const Report *report, uint32_t index, Grid grids[GRID_COUNT])
{
    const HotFunction *function = &report->functions.items[index];
    double total = 0;
    for (uint32_t i = 0; i < function->body->block_count; i++)
        total += block_weight(function, i);
    for (uint32_t i = 0; i < function->body->block_count; i++) {
        const Block *block = &function->body->blocks[i];
        if (!function->counts->blocks[i])
            continue;
        double weight = report_share(report, function) * block_weight(function, i) / total;
        add_heat(&grids[GRID_BEFORE], block->address, block->size, weight, index);
        if (function->places[i])
            add_heat(&grids[GRID_NEW], function->places[i] - 1, block->size, weight, index);
        else
            add_heat(&grids[GRID_OLD], block->address, block->size, weight, index);
    }
}

/* COUNT_OF(LEVELS) stands for the background, which every cell has. */
static bool has_level(const Cell *cell, size_t level)
{
    return level == COUNT_OF(LEVELS) || (cell->weight > 0 && level_of(cell->weight) == level);
}

/* One path for a colour, with a stroke for each run of cells, keeps the picture small. */
static void draw_level(const Grid *grid, size_t level, const char *colour, Buffer *svg)
{
    buffer_printf(svg, "<path stroke=\"%s\" d=\"M0 0", colour);
    for (size_t i = 0, run; i < grid->count; i += MAX(run, 1)) {
        size_t most = MIN(grid->count - i, COLUMNS - i % COLUMNS);
        for (run = 0; run < most && has_level(&grid->cells[i + run], level);)
            run++;
        if (run)
            buffer_printf(svg, "M%zu %zuh%zu", i % COLUMNS, i / COLUMNS, run);
    }
    buffer_puts(svg, "\"/>\n");
}

static void draw_grid(const Grid *grid, Buffer *svg)
{
    buffer_printf(svg,
                  "<text x=\"%u\" y=\"%u\" font-weight=\"600\">%s</text>\n"
                  "<g transform=\"translate(%u %u) scale(%d) translate(0 .5)\">\n",
                  grid->x, grid->y - MARGIN / 2, grid->title, grid->x, grid->y, CELL);
    draw_level(grid, COUNT_OF(LEVELS), UNUSED_COLOUR, svg);
    for (size_t level = 0; level < COUNT_OF(LEVELS); level++)
        draw_level(grid, level, LEVELS[level].colour, svg);
    buffer_puts(svg, "</g>\n");
}

static void draw_legend(uint64_t cell_size, unsigned y, Buffer *svg)
{
    bool in_kib = cell_size >= 1024;
    buffer_printf(svg,
                  "<text x=\"%d\" y=\"%u\">Share of the execution in each %" PRIu64
                  " %s, at least:</text>\n",
                  MARGIN, y, in_kib ? cell_size / 1024 : cell_size, in_kib ? "KiB" : "bytes");
    for (size_t i = 0; i <= COUNT_OF(LEVELS); i++) {
        size_t x = (4 + i) * SWATCH_WIDTH + 2 * MARGIN;
        bool is_used = i < COUNT_OF(LEVELS);
        buffer_printf(svg,
                      "<rect x=\"%zu\" y=\"%u\" width=\"12\" height=\"12\" fill=\"%s\"/>"
                      "<text x=\"%zu\" y=\"%u\">%s</text>\n",
                      x, y - 11, is_used ? LEVELS[i].colour : UNUSED_COLOUR, x + MARGIN + 1, y,
                      is_used ? LEVELS[i].label : "none");
    }
}

static void describe_grid(const Grid *grid, Json *json)
{
    json_begin_object(json, NULL);
    json_count(json, "x", grid->x);
    json_count(json, "y", grid->y);
    json_address(json, "start", grid->start);
    json_begin_array(json, "cells");
    for (size_t i = 0; i < grid->count; i++) {
        json_begin_array(json, NULL);
        if (grid->cells[i].weight > 0) {
            json_number(json, NULL, 100 * grid->cells[i].weight);
            json_count(json, NULL, grid->cells[i].hottest);
        }
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void heat_draw(const Report *report, Buffer *svg, Json *json)
{
    Grid grids[GRID_COUNT];
    make_grids(report, grids, svg->arena);
    for (uint32_t i = 0; i < report->functions.count; i++)
        add_function(report, i, grids);

    unsigned legend = grid_bottom(&grids[GRID_OLD]) + TITLE_HEIGHT;
    buffer_printf(svg,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" role=\"img\" "
                  "aria-label=\"Heat map of the code before and after\" font-family=\"sans-serif\" "
                  "font-size=\"13\" fill=\"#1c2430\" shape-rendering=\"crispEdges\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  2 * GRID_WIDTH + 4 * MARGIN, legend + MARGIN);
    json_begin_object(json, "heat");
    json_count(json, "columns", COLUMNS);
    json_count(json, "pixels", CELL);
    json_count(json, "bytes", grids->cell_size);
    json_begin_array(json, "grids");
    for (const Grid *grid = grids; grid < grids + GRID_COUNT; grid++) {
        draw_grid(grid, svg);
        describe_grid(grid, json);
    }
    json_end_array(json);
    json_end_object(json);
    draw_legend(grids->cell_size, legend, svg);
    buffer_puts(svg, "</svg>\n");
}
