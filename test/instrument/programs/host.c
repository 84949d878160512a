/* Each argument is a step: +LIBRARY loads it, - unloads the oldest that is loaded, ! raises
 * SIGUSR2, and a name calls that function with 10. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *handles[64];
    int loaded = 0, unloaded = 0;
    for (char **step = argv + 1; step < argv + argc; step++) {
        if (**step == '+' && !(handles[loaded++] = dlopen(*step + 1, RTLD_NOW | RTLD_GLOBAL)))
            return puts(dlerror());
        if (**step == '-')
            dlclose(handles[unloaded++]);
        else if (**step == '!')
            raise(SIGUSR2);
        /* A search with RTLD_DEFAULT would keep the library loaded for good. */
        for (int i = unloaded; i < loaded; i++) {
            void (*function)(int) = (void (*)(int))dlsym(handles[i], *step);
            if (function)
                function(10);
        }
    }
}
