/* Not a plugin: a library for LD_PRELOAD. From the moment that a thread takes the name of a tick or
 * a certifier, it counts that thread's allocations and unexpected system calls in $TRAP_FILE. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct counts {
    _Atomic int64_t threads;
    _Atomic int64_t allocations;
    _Atomic int64_t calls;
    _Atomic int64_t last_call;
};

static struct counts *counts;
static __thread __attribute__((tls_model("initial-exec"))) int watched;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static void count_allocation(void)
{
    if (watched)
        counts->allocations++;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    count_allocation();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    count_allocation();
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    count_allocation();
    return __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    count_allocation();
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block)
{
    count_allocation();
    __libc_free(block);
}

static void count_call(int number, siginfo_t *details, void *context)
{
    (void)number, (void)context;
    counts->last_call = details->si_syscall;
    counts->calls++;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(value)                                                                               \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define TRAP BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)

/* A contended lock would use a private futex, and is trapped. */
static void filter_calls(void)
{
    struct sock_filter rules[] = {
        LOAD(nr),
        ALLOW(SYS_clock_nanosleep),
        ALLOW(SYS_clock_gettime),      /* where the vDSO cannot read the clock */
        ALLOW(SYS_sched_setscheduler), /* for a worker that is late */
        ALLOW(SYS_rt_sigreturn),
        ALLOW(SYS_rt_sigprocmask), /* this and the next two end a thread */
        ALLOW(SYS_madvise),
        ALLOW(SYS_exit),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 1, 0),
        TRAP,
        LOAD(args[1]),
        ALLOW(FUTEX_WAKE),
        ALLOW(FUTEX_WAIT_BITSET),
        TRAP,
    };
    struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = count_call, .sa_flags = SA_SIGINFO},
              NULL);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        counts->threads++;
}

int pthread_setname_np(pthread_t thread, const char *name)
{
    int (*real)(pthread_t, const char *) = dlsym(RTLD_NEXT, "pthread_setname_np");
    int result = real(thread, name);
    if (strcmp(name, "ctrld-tick") == 0 || strcmp(name, "ctrld-certify") == 0) {
        filter_calls();
        watched = 1;
    }
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((constructor)) static void map_counts(void)
{
    const char *path = getenv("TRAP_FILE");
    int fd = path ? open(path, O_RDWR) : -1;
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED)
        abort();
    close(fd);
}
