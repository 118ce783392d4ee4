/* Idles beside `ktrace run`, and writes the number of each signal that it gets to its descriptor 0:
 * see supervise.c. It is a program of its own so that `pidof ktrace` and `pkill ktrace` miss it. */
#include <signal.h>
#include <unistd.h>

int main(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (;;) {
        int signal = sigwaitinfo(&blocked, NULL);
        if (signal > 0 && write(0, &(char){ (char)signal }, 1) < 0)
            return 0;
    }
}
