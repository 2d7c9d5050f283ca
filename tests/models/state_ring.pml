/* ipc/state_ring.c, one shared access a step, under sequential consistency. The writer may die at
 * any step. Readers write nothing, so one stands for all. Each BUG_ macro plants a fault that the
 * search must find. */
#define SLOTS 2
#define SAMPLES 6
#define COMPLETE(n) (2 * (n) + 2)

byte sequence[SLOTS];
byte first[SLOTS]; /* two words of a sample: both n + 1 for sample n */
byte second[SLOTS];
byte progress;

byte begun; /* for the assertions alone: samples whose writing has begun, and has ended */
byte whole;
bool dead;

#define STEP(statement) if :: atomic { statement } :: goto die fi

active proctype writer()
{
    byte n;
    do
    :: n == SAMPLES -> break
    :: else ->
#ifdef BUG_NO_ODD_SEQUENCE
        STEP(begun++);
#else
        STEP(sequence[n % SLOTS] = COMPLETE(n) - 1; begun++);
#endif
        STEP(first[n % SLOTS] = n + 1);
        STEP(second[n % SLOTS] = n + 1);
        STEP(sequence[n % SLOTS] = COMPLETE(n); whole++);
        STEP(progress = n + 1);
        n++
    od;
die:
    dead = true
}

active proctype reader()
{
    byte next, start, got, lost, found, a, b, end, oldest;
    bool was_dead;

    end = progress; /* it attaches at any time */
    next = (end > 0 -> end - 1 : 0);
    start = next;
    do
    ::  was_dead = dead;
        found = sequence[next % SLOTS];
        if
        :: found < COMPLETE(next) ->
            if
            :: was_dead -> break
            :: else -> goto again
            fi
        :: found == COMPLETE(next) ->
            a = first[next % SLOTS];
            b = second[next % SLOTS];
#ifndef BUG_NO_SECOND_LOOK
            found = sequence[next % SLOTS];
#endif
            if
            :: found == COMPLETE(next) ->
                assert(a == next + 1 && b == next + 1); /* not torn, and the one expected */
                next++;
                got++;
                goto again
            :: else
            fi
        :: else
        fi;

        end = progress;
#ifdef BUG_SKIP_TOO_FAR
        oldest = (end > next + 1 -> end : next + 1);
#else
        oldest = (end > next + 1 + SLOTS -> end - SLOTS : next + 1);
#endif
        assert(begun >= oldest + SLOTS); /* all that it gives up were overwritten */
#ifdef BUG_LOSS_MISCOUNTED
        lost++;
#else
        lost = lost + oldest - next;
#endif
        next = oldest;
again:
        atomic { found = 0; a = 0; b = 0; end = 0; oldest = 0 }
    od;
    assert(start + got + lost == whole) /* each whole sample was read or counted */
}
