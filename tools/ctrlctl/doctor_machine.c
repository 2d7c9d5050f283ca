/* The findings of ctrlctl doctor that can be read from files. */
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/macros.h"
#include "tools/ctrlctl/doctor.h"

#define TEXT_SIZE 256
#define CPUS "/sys/devices/system/cpu"

void add_finding(json_t *findings, const char *name, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(findings,
                          json_pack("{s:s, s:b, s:o?, s:s?}", "name", name, "ok", !remedy,
                                    "finding", json_vsprintf(format, arguments), "remedy", remedy));
    va_end(arguments);
}

/* A file's first line; empty if there is none. */
__attribute__((format(printf, 2, 3))) static const char *first_line(char text[TEXT_SIZE],
                                                                    const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    CLEANUP(fclose_at_exit) FILE *file = fopen(path, "re");
    if (!file || !fgets(text, TEXT_SIZE, file))
        text[0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static void examine_kernel(json_t *findings)
{
    struct utsname system = {0};
    uname(&system);
    if (strstr(system.version, "PREEMPT_RT"))
        add_finding(findings, "kernel", NULL, "%s is PREEMPT_RT", system.release);
    else
        add_finding(
            findings, "kernel", "boot a PREEMPT_RT kernel, such as Debian's linux-image-rt-amd64",
            "%s is not PREEMPT_RT, so load can delay a tick by milliseconds", system.release);
}

static void examine_throttling(json_t *findings)
{
    char runtime[TEXT_SIZE];
    char period[TEXT_SIZE];
    first_line(runtime, "/proc/sys/kernel/sched_rt_runtime_us");
    first_line(period, "/proc/sys/kernel/sched_rt_period_us");
    if (!runtime[0])
        add_finding(findings, "throttling", "run this outside the container",
                    "the setting cannot be read");
    else if (runtime[0] == '-' || strcmp(runtime, period) == 0)
        add_finding(findings, "throttling", NULL, "real-time threads are never throttled");
    else
        add_finding(findings, "throttling",
                    "if a loop keeps its core that busy, set the sysctl "
                    "kernel.sched_rt_runtime_us=-1",
                    "real-time threads are paused after %s us in each %s", runtime, period);
}

static void examine_power(json_t *findings, int cpu)
{
    char text[TEXT_SIZE];
    if (!*first_line(text, CPUS "/cpu%d/cpufreq/scaling_governor", cpu))
        add_finding(findings, "governor", NULL, "the kernel does not scale core %d's clock", cpu);
    else
        add_finding(findings, "governor",
                    strcmp(text, "performance") ? "run 'cpupower frequency-set -g performance'"
                                                : NULL,
                    "core %d has the governor '%s'", cpu, text);

    if (!*first_line(text, CPUS "/cpu%d/cpuidle/state1/name", cpu))
        add_finding(findings, "idle", NULL, "core %d has no deep sleep state", cpu);
    else if (access("/dev/cpu_dma_latency", W_OK) == 0)
        add_finding(findings, "idle", NULL, "ctrld can keep the cores out of deep sleep");
    else
        add_finding(findings, "idle",
                    "let the daemon's user write to /dev/cpu_dma_latency, with a udev rule",
                    "this user cannot keep the cores out of deep sleep");
}

static void examine_isolation(json_t *findings)
{
    char text[TEXT_SIZE];
    if (*first_line(text, CPUS "/isolated"))
        add_finding(findings, "isolation", NULL, "isolated cores: %s; name one in realtime.cpu",
                    text);
    else
        add_finding(findings, "isolation",
                    "boot with isolcpus=N and an irqaffinity= without N, and set realtime.cpu: N",
                    "no core is isolated, so a loop shares its core with programs and interrupts");
}

/* Whether this process's group, or one above it, has a setting that starts so. */
static bool group_has(const char *mount, const char *group, const char *file, const char *starts,
                      bool inherited)
{
    char text[TEXT_SIZE];
    for (int length = (int)strlen(group); length >= 0; length--) {
        if (group[length] && (group[length] != '/' || !inherited))
            continue;
        first_line(text, "/sys/fs/cgroup%s%.*s/%s", mount, length, group, file);
        if (text[0] && strchr(starts, text[0]))
            return true;
    }
    return false;
}

static void examine_cgroup(json_t *findings)
{
    CLEANUP(fclose_at_exit) FILE *list = fopen("/proc/self/cgroup", "re");
    bool starved = false;
    bool capped = false;
    for (char line[PATH_MAX]; list && fgets(line, sizeof line, list);) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0) {
            capped |= group_has("", group, "cpu.max", "123456789", true);
        } else if (group && (strstr(line, ":cpu:") || strstr(line, ":cpu,"))) {
            starved |= group_has("/cpu", group, "cpu.rt_runtime_us", "0", false);
            capped |= group_has("/cpu", group, "cpu.cfs_quota_us", "123456789", true);
        }
    }
    if (starved)
        add_finding(findings, "cgroup", "raise its cpu.rt_runtime_us",
                    "this control group has no real-time budget");
    else if (capped)
        add_finding(findings, "cgroup", "lift it (CPUQuota= in a unit, --cpus for a container)",
                    "a CPU quota can pause loads, commands and loops with no real-time priority");
    else
        add_finding(findings, "cgroup", NULL, "this control group does not limit CPU time");
}

void examine_machine(json_t *findings, int cpu)
{
    examine_kernel(findings);
    examine_throttling(findings);
    examine_power(findings, cpu);
    examine_isolation(findings);
    examine_cgroup(findings);
}
