/* The cost of a tick and of a certificate, in closed loop. Usage: bench_loop CARTPOLE.yaml */
#include "ipc/state_ring.h"
#include "lib/chain/signals.h"
#include "lib/simulation/simulation.h"
#include "tools/bench/bench.h"

#define TICKS 200000
#define TICK_TARGET 1000.0          /* ns, at the median */
#define CERTIFICATE_TARGET 250000.0 /* ns, at p99 */

struct timings {
    double ticks[TICKS];
    double certificates[TICKS];
    int certificate_count;
};

/* simulation_step(), with the plant and the controller left out of the time. */
static void timed_step(struct simulation *simulation, struct state_ring *ring, double clock_cost,
                       struct timings *timings)
{
    const struct chain *chain = simulation->chain;
    const struct plant *plant = simulation->plant;
    struct tick_state *state = simulation->state;
    struct tick_input *input = &simulation->input;
    struct tick_output *output = &simulation->output;
    struct ctrld_measurement sample = {input->sensors, simulation->truth, 0};
    struct controller_result result = {.status = CONTROLLER_SILENT, .input = {0}};
    input->reading = plant->calls->read(plant->instance, input->tick, &sample);

    int64_t begun = bench_now();
    tick_observe(chain, state, input, output);
    int64_t observed = bench_now();
    if (output->call_controller)
        controller_run(simulation->controller, simulation->memory, &output->call, &result);
    int64_t controlled = bench_now();
    tick_act(chain, state, &result, output);
    double values[SIGNALS_MAX];
    signals_fill(chain, state, state->estimator.state, values);
    state_ring_publish(ring, &(struct ctrld_sample){.tick = input->tick}, values);
    int64_t published = bench_now();
    timings->ticks[input->tick] =
        (double)(observed - begun + published - controlled) - 2 * clock_cost;

    plant->calls->write(plant->instance, state->applied, 1);
    if (output->certify) {
        begun = bench_now();
        input->certificate = certify(simulation->certifier, &output->request);
        timings->certificates[timings->certificate_count++] = (double)(bench_now() - begun);
    }
    tick_input_next(input);
}

static int open_ring(struct state_ring *ring, const struct rig *rig, struct error *error)
{
    struct signal_label columns[SIGNALS_MAX];
    for (int i = 0; i < SIGNALS_MAX; i++)
        columns[i] = (struct signal_label){"signal", NULL};
    int result = state_ring_create(ring, columns, signals_count(rig->model), 4096, rig->period);
    return result < 0 ? FAIL(error, result, "cannot make a state ring") : 0;
}

static int measure(const char *path, const char *name, const char *controller, struct error *error)
{
    static struct timings timings;
    const char *sets[] = {"plant.disturbances={push: {switch: 0.5}}", controller};
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    CLEANUP(chain_free_at_exit) struct chain *chain = NULL;
    CLEANUP(simulation_free_at_exit) struct simulation *simulation = NULL;
    struct state_ring ring;
    TRY(rig_load(path, sets, LENGTH(sets), &rig, error));
    TRY(chain_new(rig, &chain, error));
    TRY(simulation_new(rig, chain, 1, &simulation, error));
    TRY(open_ring(&ring, rig, error));

    double clock_cost = bench_clock_cost();
    timings.certificate_count = 0;
    while (simulation->input.tick < TICKS)
        timed_step(simulation, &ring, clock_cost, &timings);
    segment_close(&ring.segment);

    struct bench_summary tick = bench_summarize(timings.ticks, TICKS);
    struct bench_summary certificate =
        bench_summarize(timings.certificates, timings.certificate_count);
    bench_print_heading(name, "ns");
    bench_print_row("tick: DOB, monitor, gate, publish", tick);
    bench_print_row("certificate", certificate);
    bench_print_ratio("median tick / 1 us", tick.median / TICK_TARGET, 1);
    bench_print_ratio("p99 certificate / 250 us", certificate.p99 / CERTIFICATE_TARGET, 1);
    return 0;
}

int main(int argc, char **argv)
{
    static const char *const cases[][2] = {
        {"The rig's own LQR", "setpoint.x=0"},
        {"An LQR aimed past the wall", "setpoint.x=3"},
        {"Full force one way", "controller={plugin: formula, law: {force: 10}}"},
        {"Bang-bang", "controller={plugin: formula, law: {force: 10*sign(sin(t))}}"},
    };
    if (argc != 2)
        return 2;
    bench_pin(bench_core(0));
    for (int i = 0; i < LENGTH(cases); i++) {
        struct error error;
        char text[ERROR_TEXT_SIZE];
        if (measure(argv[1], cases[i][0], cases[i][1], &error) < 0) {
            fprintf(stderr, "%s\n", error_text(&error, text));
            return 1;
        }
    }
    return 0;
}
