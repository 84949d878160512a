/* cc optimize.c $(pkg-config --cflags --libs rivet) -o optimize */
#include <rivet/rivet.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: optimize BINARY PROFILE OUTPUT\n", stderr);
        return 2;
    }
    const char *profiles[] = {argv[2]};
    RivetOptimizeOptions options = {
        .size = sizeof options,
        .input = argv[1],
        .profiles = {profiles, 1},
        .output = argv[3],
    };
    RivetResult *result = rivet_optimize(&options, NULL);
    const char *error = rivet_result_error(result);
    if (error)
        fprintf(stderr, "%s\n", error);
    else
        fputs(rivet_result_summary(result), stdout);
    int status = error ? 1 : 0;
    rivet_result_free(result);
    return status;
}
