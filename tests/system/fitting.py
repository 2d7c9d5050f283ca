"""Plants, logs and a plain least-squares baseline, for the tests and the benchmark of fit."""
import numpy


def write_log(path, columns, digits=17):
    numpy.savetxt(path, numpy.column_stack(list(columns.values())), delimiter=",", comments="",
                  header=",".join(columns), fmt=f"%.{digits}g")
    return path


def random_steps(random, count, hold, size):
    return numpy.repeat(random.uniform(-size, size, count // hold + 1), hold)[:count]


def second_order(acceleration, inputs, period):
    """The positions of x'' = acceleration(x, v, u) from rest, by Runge and Kutta's method."""
    x = v = 0.0
    positions = []
    half = period / 2
    for u in inputs.tolist():
        positions.append(x)
        a = acceleration(x, v, u)
        b = acceleration(x + half * v, v + half * a, u)
        c = acceleration(x + half * (v + half * a), v + half * b, u)
        d = acceleration(x + period * (v + half * b), v + period * c, u)
        x, v = x + period * (v + period / 6 * (a + b + c)), v + period / 6 * (a + 2 * (b + c) + d)
    return numpy.array(positions)


def delay_baseline(fitted, validated, steps, skip=0, delays=20):
    """The RMSE, `steps` ahead, of least squares on delays. A run is a pair (states, inputs)."""
    def past(signal, ends):
        return signal[ends[:, None] - numpy.arange(delays)].reshape(len(ends), -1)

    rows, targets = [], []
    for states, inputs in fitted:
        ends = numpy.arange(delays - 1, len(states) - 1)
        rows.append(numpy.hstack([past(states, ends), past(inputs, ends)]))
        targets.append(states[ends + 1])
    weights = numpy.linalg.lstsq(numpy.vstack(rows), numpy.vstack(targets), rcond=None)[0]
    errors = []
    for states, inputs in validated:
        ends = numpy.arange(max(skip, delays - 1), len(states) - steps)
        history = past(states, ends)
        for step in range(steps):
            following = numpy.hstack([history, past(inputs, ends + step)]) @ weights
            history = numpy.hstack([following, history[:, :-states.shape[1]]])
        errors.append(following - states[ends + steps])
    return numpy.sqrt(numpy.mean(numpy.vstack(errors) ** 2, axis=0))
