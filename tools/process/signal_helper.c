/* ktrace's signal helper idles beside `ktrace run`, and writes the number of each signal that it
 * receives to descriptor 0; supervise.c explains why. It is a separate program so that `pidof
 * ktrace` and `pkill ktrace` do not find it. */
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
