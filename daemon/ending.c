#include "daemon/ending.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

static int terminal = -1; /* the controlling one */
static bool under_nohup;

void ending_prepare(void)
{
    terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    under_nohup = signal(SIGHUP, SIG_DFL) == SIG_IGN;
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < LENGTH(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTSTP, SIG_IGN); /* Ctrl-Z would freeze a plant with its last input */
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a worker's process id could be reused */
}

bool ending_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* A hang-up comes from the kernel, or from a shell that passes it on once the terminal is dead. */
enum signal_meaning ending_interpret(const struct signalfd_siginfo *signal)
{
    if (signal->ssi_signo != SIGHUP)
        return SIGNAL_END;
    if (signal->ssi_code != SI_KERNEL && poll(&(struct pollfd){terminal, 0, 0}, 1, 0) == 0)
        return SIGNAL_RELOAD;
    return under_nohup ? SIGNAL_NOTHING : SIGNAL_END;
}

int ending_watch(sd_event *event, sd_event_signal_handler_t handler, void *argument)
{
    for (int i = 0; i < LENGTH(numbers); i++)
        TRY(sd_event_add_signal(event, NULL, numbers[i], handler, argument));
    return 0;
}
