/* Spends its time in a library that it opens, in two threads and in a child process. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
void *spin(void *argument)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return argument;
}
#else
int main(void)
{
    void *(*spin)(void *) = (void *(*)(void *))dlsym(dlopen("./lib busy.so", RTLD_NOW), "spin");
    pid_t child = fork();
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    spin(NULL);
    pthread_join(thread, NULL);
    return child && wait(NULL) != child;
}
#endif
