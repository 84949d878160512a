/* The libFuzzer target for the ELF, CFI and LSDA readers. */
#include "binary_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_binary((Bytes){data, size});
    return 0;
}
