/* The speed of `ctrlctl sim` against real time, and of a sweep on two cores against one, each as a
 * whole command. Usage: bench_sweep CTRLCTL CARTPOLE.yaml */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/bench.h"

#define REPEATS 5
#define SIMULATED 1000 /* s */
#define REAL_TIMES 500
#define SCALING_TARGET 0.55
#define TEXT(number) QUOTE(number)
#define QUOTE(number) #number

/* In ms; negative if it fails. */
static double time_command(char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = -1;
    int64_t begun = bench_now();
    if (posix_spawn(&child, words[0], &actions, NULL, words, environ) == 0)
        waitpid(child, &status, 0);
    double time = (double)(bench_now() - begun) / 1e6;
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 ? time : -1;
}

static double time_sweep(char *ctrlctl, char *rig, char *jobs)
{
    return time_command((char *[]){ctrlctl, "sweep", rig, "--vary", "controller.R.force=0.05:0.5:8",
                                   "--vary", "plant.parameters.m=0.09:0.11:8", "--jobs", jobs,
                                   NULL});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    if (bench_core(1) < 0)
        return BENCH_SKIPPED;
    double sim[REPEATS];
    double one[REPEATS];
    double two[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        sim[i] = time_command((char *[]){argv[1], "sim", argv[2], "--set", "safety.filter=off",
                                         "--duration", TEXT(SIMULATED), NULL});
        one[i] = time_sweep(argv[1], argv[2], "1");
        two[i] = time_sweep(argv[1], argv[2], "2");
        if (sim[i] < 0 || one[i] < 0 || two[i] < 0)
            return 1;
    }
    struct bench_summary unfiltered = bench_summarize(sim, REPEATS);
    struct bench_summary serial = bench_summarize(one, REPEATS);
    struct bench_summary parallel = bench_summarize(two, REPEATS);
    bench_print_heading("Simulating", "ms");
    bench_print_row(TEXT(SIMULATED) " s with no filter", unfiltered);
    bench_print_row("64 filtered runs, one core", serial);
    bench_print_row("64 filtered runs, two cores", parallel);
    printf("%.0f times real time\n", SIMULATED * 1e3 / unfiltered.median);
    bench_print_ratio("time / that at 500x real time",
                      unfiltered.median * REAL_TIMES / (SIMULATED * 1e3), 1);
    bench_print_ratio("two cores / one", parallel.median / serial.median, SCALING_TARGET);
    return 0;
}
