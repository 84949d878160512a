/* Functions whose calls the tests count. */
#define KEPT __attribute__((noipa))

static volatile long sink;

#define LEAF(name)        \
    KEPT void name(void)  \
    {                     \
        sink += __LINE__; \
    }
