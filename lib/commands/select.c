/* Choosing functions by name. */
#include "commands/steps.h"
#include "profile/names.h"
#include "support/map.h"

#include <regex.h>

/* The time and the stack that regcomp takes grow quickly with a pattern's length. */
enum { MAX_PATTERN_LENGTH = 4096 };

/* Lists can hold thousands of plain names, which are looked up rather than matched. */
typedef struct {
    RivetStrings patterns;
    StringMap literals;
    VEC(regex_t *) expressions;
    IndexVec pattern_of; /* by expression */
    bool *has_matched;   /* by pattern */
} NameMatcher;

static void free_expression(void *expression)
{
    regfree(expression);
}

static bool add_expression(NameMatcher *matcher, uint32_t index, Job *job)
{
    const char *pattern = matcher->patterns.items[index];
    if (strlen(pattern) > MAX_PATTERN_LENGTH)
        return job_fail(job, "a function pattern is over %d characters long\nsplit it into several",
                        MAX_PATTERN_LENGTH);
    regex_t *expression = ARENA_NEW(job->arena, regex_t, 1);
    int error =
        regcomp(expression, arena_format(job->arena, "^(%s)$", pattern), REG_EXTENDED | REG_NOSUB);
    if (error) {
        char cause[128];
        regerror(error, expression, cause, sizeof cause);
        return job_fail(
            job,
            "the function pattern '%s' is invalid: %s\nwrite a POSIX extended regular expression",
            printable(job->arena, pattern), cause);
    }
    job_defer(job, free_expression, expression);
    VEC_PUSH(job->arena, &matcher->expressions, expression);
    VEC_PUSH(job->arena, &matcher->pattern_of, index);
    return true;
}

static bool matcher_create(RivetStrings patterns, NameMatcher *matcher, Job *job)
{
    *matcher = (NameMatcher){.patterns = patterns,
                             .has_matched = ARENA_NEW(job->arena, bool, patterns.count)};
    for (uint32_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.items[i];
        uint32_t *slot = string_map_slot(job->arena, &matcher->literals, pattern, strlen(pattern));
        matcher->has_matched[i] = *slot != NO_INDEX;
        *slot = MIN(*slot, i);
        if (strpbrk(pattern, "*+?[]{}()|^$\\") && !add_expression(matcher, i, job))
            return false;
    }
    return true;
}

static bool matches(const NameMatcher *matcher, const NameVec *names)
{
    bool found = false;
    VEC_EACH (name, names) {
        uint32_t literal = string_map_get(&matcher->literals, *name, strlen(*name));
        if (literal != NO_INDEX)
            found = matcher->has_matched[literal] = true;
        for (size_t i = 0; i < matcher->expressions.count; i++)
            if (regexec(matcher->expressions.items[i], *name, 0, NULL, 0) == 0)
                found = matcher->has_matched[matcher->pattern_of.items[i]] = true;
    }
    return found;
}

static void warn_of_unmatched(const Program *program, const NameMatcher *matcher, Job *job)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = matcher->patterns.count; i--;) {
        if (!matcher->has_matched[i]) {
            first = matcher->patterns.items[i];
            count++;
        }
    }
    if (first)
        job_warn(job, "no function of %s matches '%s'%s", program->image->path,
                 printable(job->arena, first),
                 count > 1 ? arena_format(job->arena, ", nor %zu other patterns", count - 1) : "");
}

bool rewrite_select(Program *program, RivetStrings skip, RivetStrings only, Job *job)
{
    NameMatcher skipped;
    NameMatcher chosen;
    if (!skip.count && !only.count)
        return true;
    if (!matcher_create(skip, &skipped, job) || !matcher_create(only, &chosen, job))
        return false;
    const Names *names = names_create(program, job);
    for (uint32_t i = 0; i < program->function_count; i++) {
        Function *function = &program->functions[i];
        NameVec all = names_all_of_function(names, i, job->arena);
        VEC_PUSH(job->arena, &all, function->name);
        bool is_left_out = only.count && !matches(&chosen, &all) && function->parent == NO_INDEX;
        if ((matches(&skipped, &all) || is_left_out) && !function->pin)
            function->pin = PIN_BY_REQUEST;
    }
    warn_of_unmatched(program, &skipped, job);
    warn_of_unmatched(program, &chosen, job);
    return true;
}
