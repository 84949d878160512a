/* Prints what /proc says of the mapping that holds its own code. */
#include "show_mapping.h"

__attribute__((noipa)) static uintptr_t where(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

int show_pages(void)
{
    show_mapping(where());
    return 0;
}
