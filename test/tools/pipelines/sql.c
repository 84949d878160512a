/* Runs its argument as SQL, and prints the rows. */
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names)
{
    (void)unused, (void)names;
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(int argc, char **argv)
{
    sqlite3 *database;
    if (argc != 2 || sqlite3_open(":memory:", &database) != SQLITE_OK)
        return 2;
    int status = sqlite3_exec(database, argv[1], print_row, NULL, NULL);
    return sqlite3_close(database) != SQLITE_OK || status != SQLITE_OK;
}
