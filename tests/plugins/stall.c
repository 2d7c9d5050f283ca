/* A disk that stalls, to be preloaded: the threads that record cannot write while $STALL_FILE
 * exists. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *data, size_t size)
{
    char name[16] = "";
    const char *flag = getenv("STALL_FILE");
    prctl(PR_GET_NAME, name);
    while (flag && strcmp(name, "ctrld-record") == 0 && access(flag, F_OK) == 0)
        usleep(1000);
    return syscall(SYS_write, fd, data, size);
}
