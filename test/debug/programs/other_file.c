/* Its static variable has the name of one in ledger.c. */
static int rate = 900;

__attribute__((noinline)) long other_file_total(long amount)
{
    rate += amount == -1;
    return amount % rate; /* OTHER */
}
