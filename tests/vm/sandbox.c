/* A controller that loads only if the service allows what drivers need, and no more. It opens
 * sockets and sends nothing. */
#include <ctrld/plugin.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static int opened(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static int create(const struct ctrld_host *host, void **instance, size_t *memory_size)
{
    (void)instance, (void)memory_size;
    if (!opened(open("/dev/ttyS2", O_RDWR | O_NOCTTY | O_NONBLOCK)))
        return host->fail(host, NULL, "a serial port is closed to the service");
    if (!opened(socket(AF_PACKET, SOCK_RAW, 0)))
        return host->fail(host, NULL, "raw sockets are closed to the service");
    if (!opened(open("/var/lib/ctrld/probe", O_WRONLY | O_CREAT, 0600)))
        return host->fail(host, NULL, "the state directory is closed to the service");
    if (opened(socket(AF_INET, SOCK_STREAM, 0)))
        return host->fail(host, NULL, "IP is open to the service");
    if (opened(open("/test/writable", O_WRONLY)))
        return host->fail(host, NULL, "the file system is open to the service");
    return 0;
}

static int step(void *instance, void *memory, const struct ctrld_step *now, double *input)
{
    (void)instance, (void)memory, (void)now;
    input[0] = 0;
    return 0;
}

static const struct ctrld_controller controller = {create, step, NULL};

CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "sandbox", &controller, NULL};
