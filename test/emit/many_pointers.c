/* 5 MiB of RELRO, with a pointer to a function in each page. */
#include "show_mapping.h"

enum { COUNT = 5 << 8 };

static int answer(void)
{
    return 42;
}

typedef struct {
    int (*function)(void);
    int numbers[1022];
} DataPage;

__extension__ static const DataPage table[COUNT] = {[0 ... COUNT - 1] = {answer, {[1021] = 7}}};

/* Returns the number of pages that are wrong. */
int check_pointers(void)
{
    const DataPage *volatile pages = table;
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong +=
            pages[i].function != answer || pages[i].function() != 42 || pages[i].numbers[1021] != 7;
    show_mapping((uintptr_t)(pages + COUNT / 2));
    return wrong;
}
