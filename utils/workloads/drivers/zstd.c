/* Compresses generated log text at several levels and checks the round trip. */
#include "common.h"
#include <zstd.h>

enum { SIZE = 6 << 20, LINE = 200 };

static size_t make_log(char *text, int eval)
{
    static const char *const words[] = {"open", "close", "read",  "timeout", "cache",
                                        "user", "index", "retry", "commit",  "queue"};
    size_t size = 0;
    for (unsigned line = 0; size < SIZE; line++) {
        const char *first = words[below(COUNT(words))], *second = words[below(COUNT(words))];
        unsigned number = below(1u << (1 + below(20)));
        size += snprintf(text + size, LINE,
                         eval ? "{\"id\":%u,\"event\":\"%s\",\"by\":\"%s\",\"bytes\":%u}\n"
                              : "%08u [%s] /srv/%s/%x done\n",
                         line, first, second, number);
    }
    return size;
}

int main(int argc, char **argv)
{
    static const int levels[2][7] = {{-1, 1, 3, 5, 7, 12, 16}, {1, 2, 4, 6, 9, 13, 17}};
    static char text[SIZE + LINE], packed[ZSTD_COMPRESSBOUND(SIZE + LINE)], back[SIZE + LINE];
    int eval = is_eval(argc, argv);
    size_t full = make_log(text, eval);

    for (size_t i = 0; i < COUNT(*levels); i++) {
        int level = levels[eval][i];
        size_t size = level > 10 ? full / 4 : full, length = 0;
        for (int round = 0; round < (level < 6 ? 4 : 1); round++) {
            length = ZSTD_compress(packed, sizeof packed, text, size, level);
            CHECK(!ZSTD_isError(length));
            CHECK(ZSTD_decompress(back, sizeof back, packed, length) == size);
            CHECK(!memcmp(text, back, size));
        }
        printf("level %d: %zu -> %zu %016lx\n", level, size, length, fold(1, packed, length));
    }
    return 0;
}
