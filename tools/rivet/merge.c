#include "rivet/merge.h"

#include "command.h"

#include <stdlib.h>

extern const Command MERGE_COMMAND;

typedef struct {
    size_t size;
    RivetMergeOptions merge;
    RivetStrings weights;
} Arguments;

#define AT(member) .offset = offsetof(Arguments, member)

static const Option OPTIONS[] = {
    {NULL, "profiles, or folders of them", "PROFILE", .kind = OPTION_SEVERAL, .required = true,
     AT(merge.profiles)},
    {"output", "the file to write; - is standard output", "OUTPUT", .letter = 'o',
     .kind = OPTION_OUTPUT, .required = true, AT(merge.output)},
    {"weights", "a factor for each PROFILE, such as 3,1,0.5", "N,...", .kind = OPTION_COMMAS,
     AT(weights)},
    {"subtract", "take this profile's counts away from the sum", "PROFILE", .kind = OPTION_REPEATED,
     AT(merge.subtract)},
    {"format", "auto keeps whatever the inputs hold", "FORMAT", PROFILE_FORMATS,
     .kind = OPTION_CHOICE, AT(merge.format)},
    {0},
};

static const double *parse_weights(RivetStrings words, size_t profile_count)
{
    if (words.count != profile_count)
        misuse(&MERGE_COMMAND, "--weights needs one number for each of the %zu profiles",
               profile_count);
    double *weights = allocate(words.count * sizeof *weights);
    for (size_t i = 0; i < words.count; i++) {
        char *end;
        weights[i] = strtod(words.items[i], &end);
        if (*end || !(weights[i] > 0))
            misuse(&MERGE_COMMAND, "the weight '%s' is not a number above 0", words.items[i]);
    }
    return weights;
}

static RivetResult *run(const void *given, const RivetSettings *settings)
{
    const Arguments *arguments = given;
    RivetMergeOptions options = arguments->merge;
    options.size = sizeof options;
    if (arguments->weights.count)
        options.weights = parse_weights(arguments->weights, options.profiles.count);
    return rivet_merge(&options, settings);
}

const Command MERGE_COMMAND = {
    .name = "merge",
    .summary = "add profiles up",
    .usage = "PROFILE... -o OUTPUT",
    .description = "Needs no binary. The result is the same for the inputs in any order and any "
                   "grouping, so a fleet can convert on each host and merge in a tree.\n"
                   "\n"
                   "  rivet merge web.fdata batch.fdata --weights 3,1 -o all.fdata",
    .options = OPTIONS,
    .options_size = sizeof(Arguments),
    .run = run,
};
