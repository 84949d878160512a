/* A program that was built against a released rivet.h. With an argument, it leaves garbage wherever
 * C allows some: in the padding of each options struct, and after its end. */
#include "rivet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GARBAGE = 0x01, ROOM = 512 };

static bool leaves_garbage;

/* `members` has all bits set except in the padding. */
static const void *place(const void *options, const void *members, size_t size)
{
    static _Alignas(max_align_t) unsigned char places[32][ROOM];
    static size_t used;
    unsigned char *copy = memset(places[used++], leaves_garbage ? GARBAGE : 0, ROOM);
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)members)[i])
            copy[i] = ((const unsigned char *)options)[i];
    return copy;
}

#define OPTIONS(Type, ...)                                                 \
    ({                                                                     \
        Type members;                                                      \
        memset(&members, 0xff, sizeof members);                            \
        __builtin_clear_padding(&members);                                 \
        place(&(Type){sizeof(Type), __VA_ARGS__}, &members, sizeof(Type)); \
    })
#define STRINGS(...) \
    {(const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)}

static void count_steps(void *count, RivetEvent event, const char *text)
{
    *(unsigned *)count += event == RIVET_EVENT_STEP && text[0];
}

static void show(RivetResult *result)
{
    if (rivet_result_error(result)) {
        fprintf(stderr, "%s\n", rivet_result_error(result));
        exit(1);
    }
    printf("%s%s%s\n", rivet_result_summary(result), rivet_result_json(result),
           rivet_result_times(result));
    rivet_result_free(result);
}

int main(int argc, char **argv)
{
    leaves_garbage = argc > 1 && argv[1][0];
    unsigned steps = 0;
    const RivetSettings *settings =
        OPTIONS(RivetSettings, .listener = count_steps, .listener_data = &steps, .threads = 2);
    RivetStrings profile = STRINGS("app.fdata");
    RivetStrings command = STRINGS("{}", "100");

    show(rivet_check(OPTIONS(RivetCheckOptions, .input = "app"), settings));
    show(rivet_instrument(OPTIONS(RivetInstrumentOptions, .input = "app", .output = "out.counting"),
                          settings));
    show(rivet_convert(OPTIONS(RivetConvertOptions, .input = "app", .output = "out.converted",
                               .profiles = profile, .format = RIVET_FORMAT_RIVET),
                       settings));
    show(rivet_merge(OPTIONS(RivetMergeOptions, .output = "out.merged", .profiles = profile),
                     settings));
    show(rivet_report(OPTIONS(RivetReportOptions, .input = "app", .profiles = profile), settings));
    show(rivet_optimize(OPTIONS(RivetOptimizeOptions, .input = "app", .output = "out.fast",
                                .profiles = profile, .verify = true),
                        settings));
    show(rivet_verify(OPTIONS(RivetVerifyOptions, .input = "app", .output = "out.fast"), settings));
    const void *optimize = OPTIONS(RivetOptimizeOptions, .input = "app", .output = "out.trained");
    fflush(stdout);
    show(rivet_auto(OPTIONS(RivetAutoOptions, .optimize = optimize, .command = command,
                            .profiler = RIVET_PROFILER_INSTRUMENT),
                    settings));
    printf("%u steps\n", steps);
    return !steps || !rivet_version()[0];
}
