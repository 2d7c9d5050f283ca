#include "daemon/ending.h"

#include <signal.h>

#include "lib/base/error.h"
#include "lib/base/macros.h"

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

void ending_prepare(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < LENGTH(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTSTP, SIG_IGN); /* Ctrl-Z would freeze a plant with its last input */
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a worker's process id could be reused */
}

bool ending_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < LENGTH(numbers); i++)
        if (sigismember(&pending, numbers[i]))
            return true;
    return false;
}

int ending_watch(sd_event *event, sd_event_signal_handler_t handler, void *argument)
{
    for (int i = 0; i < LENGTH(numbers); i++)
        TRY(sd_event_add_signal(event, NULL, numbers[i], handler, argument));
    return 0;
}
