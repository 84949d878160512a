#include "support/recovery.h"

#include <setjmp.h>
#include <stddef.h>

/* Points into this thread's stack, and is NULL between calls of the library. With the default
 * model, a library that was opened by dlopen would allocate it on first use, and abort if it could
 * not. */
static _Thread_local jmp_buf *innermost __attribute__((tls_model("initial-exec")));

bool run_recoverably(void (*body)(void *context), void *context)
{
    jmp_buf point;
    jmp_buf *outer = innermost;
    innermost = &point;
    if (setjmp(point)) {
        innermost = outer;
        return false;
    }
    body(context);
    innermost = outer;
    return true;
}

bool can_give_up(void)
{
    return innermost != NULL;
}

void give_up(void)
{
    longjmp(*innermost, 1);
}
