#include "daemon/realtime.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/base/macros.h"

/* Room that the limit on locked memory must leave for controllers that are loaded later. */
#define HEADROOM (64 << 20)

static void raise_to_hard_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static long locked_kilobytes(void)
{
    CLEANUP(fclose_at_exit) FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmLck:", 6) == 0)
            return strtol(line + 6, NULL, 10);
    return 0;
}

/* Under a small limit mlockall() succeeds and a later allocation fails. A mapping with no access
 * counts against the limit, and takes no memory. */
static bool has_headroom(void)
{
    void *room = mmap(NULL, HEADROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room != MAP_FAILED && munmap(room, HEADROOM) == 0;
}

void realtime_share_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
}

int realtime_keep_awake(void)
{
    CLEANUP(close_at_exit) int fd = open("/dev/cpu_dma_latency", O_WRONLY | O_CLOEXEC);
    int32_t latency = 0;
    return fd >= 0 && write(fd, &latency, sizeof latency) == sizeof latency ? take_fd(&fd) : -1;
}

int realtime_lock_memory(struct error *error)
{
    raise_to_hard_limit(RLIMIT_MEMLOCK);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) == 0 && has_headroom() && locked_kilobytes() > 0)
        return 0;
    munlockall();
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return FAIL_WITH(error, -EPERM,
                     "lift the limit (LimitMEMLOCK=infinity in a unit, memlock in "
                     "/etc/security/limits.conf) or grant CAP_IPC_LOCK",
                     "memory cannot be locked (RLIMIT_MEMLOCK is %llu KiB)",
                     (unsigned long long)limit.rlim_cur >> 10);
}

int realtime_choose_cpu(int index)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return -1;
    index %= CPU_COUNT(&allowed);
    int cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(cpu, &allowed) || index-- > 0)
        cpu--;
    return cpu;
}

static cpu_set_t only(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return set;
}

int realtime_pin(pid_t thread, int cpu)
{
    if (cpu < 0)
        return 0;
    cpu_set_t set = only(cpu);
    return sched_setaffinity(thread, sizeof set, &set) < 0 ? -errno : 0;
}

int realtime_set_priority(pid_t thread, int priority)
{
    int policy = (priority ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK;
    return sched_setscheduler(thread, policy, &(struct sched_param){priority}) < 0 ? -errno : 0;
}

int realtime_priority_of(pid_t thread)
{
    struct sched_param parameters;
    bool fifo = (sched_getscheduler(thread) & ~SCHED_RESET_ON_FORK) == SCHED_FIFO;
    return fifo && sched_getparam(thread, &parameters) == 0 ? parameters.sched_priority : 0;
}

struct probe {
    int cpu;
    int priority;
    bool pinned;
    bool raised;
};

static void *run_probe(void *argument)
{
    struct probe *probe = argument;
    probe->pinned = realtime_pin(0, probe->cpu) == 0;
    realtime_set_priority(0, probe->priority);
    probe->raised = realtime_priority_of(0) == probe->priority;
    return NULL;
}

int realtime_probe(int cpu, int priority, struct error *error)
{
    struct probe probe = {.cpu = cpu, .priority = priority};
    pthread_t thread;
    raise_to_hard_limit(RLIMIT_RTPRIO);
    TRY(realtime_start(&(struct placement){.cpu = -1}, RANK_TICK, run_probe, &probe, &thread,
                       error));
    pthread_join(thread, NULL);
    if (!probe.pinned)
        return FAIL_WITH(error, -EINVAL, "name a core that is online and in the daemon's cpuset",
                         "the loop cannot run on core %d", cpu);
    if (probe.raised)
        return 0;

    struct rlimit limit = {0};
    getrlimit(RLIMIT_RTPRIO, &limit);
    error_cause(error, "SCHED_FIFO priority %d was refused (RLIMIT_RTPRIO is %lld)", priority,
                (long long)limit.rlim_cur);
    if (limit.rlim_cur < (rlim_t)priority)
        error_remedy(error,
                     "raise the limit (LimitRTPRIO=%d in a unit, rtprio in "
                     "/etc/security/limits.conf) or grant CAP_SYS_NICE",
                     priority);
    else
        error_remedy(error, "give the daemon's cgroup real-time time (cpu.rt_runtime_us), and "
                            "do not set RestrictRealtime= in its unit");
    return -EPERM;
}

int realtime_start(const struct placement *placement, enum rank rank, void *(*run)(void *),
                   void *argument, pthread_t *thread, struct error *error)
{
    struct sched_param parameters = {placement_priority(placement, rank)};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, REALTIME_STACK_SIZE);
    if (parameters.sched_priority) {
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
        pthread_attr_setschedparam(&attributes, &parameters);
    }
    if (placement->cpu >= 0) {
        cpu_set_t set = only(placement->cpu);
        pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    }
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure ? FAIL(error, -EIO, "cannot start a thread: %s", strerror(failure)) : 0;
}
