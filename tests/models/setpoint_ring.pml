/* ipc/setpoint_ring.c, one shared access a step, under sequential consistency. The client may die
 * at any step. Each BUG_ macro plants a fault that the search must find. */
#define SLOTS 2
#define ENTRIES 6
#define BATCH 2

byte sequence[SLOTS];
byte first[SLOTS]; /* two words of an entry: both n + 1 for entry n */
byte second[SLOTS];
byte progress;

byte published; /* for the assertions alone */
bool dead;

#define STEP(statement) if :: atomic { statement } :: goto die fi

active proctype client()
{
    byte n, limit;
    do
    :: n == ENTRIES -> break
    :: n < ENTRIES && n >= limit ->
#ifdef BUG_ONE_SLOT_TOO_MANY
        STEP(limit = progress + SLOTS + 1)
#else
        STEP(limit = progress + SLOTS)
#endif
    :: n < ENTRIES && n < limit ->
        STEP(first[n % SLOTS] = n + 1);
#ifdef BUG_PUBLISHED_EARLY
        STEP(sequence[n % SLOTS] = n + 1; published++);
        STEP(second[n % SLOTS] = n + 1);
#else
        STEP(second[n % SLOTS] = n + 1);
        STEP(sequence[n % SLOTS] = n + 1; published++);
#endif
        n++
    od;
die:
    dead = true
}

active proctype tick()
{
    byte next, count, a, b;
    bool was_dead;
    do
    ::  was_dead = dead;
        count = 0;
        do
        :: count < BATCH && sequence[next % SLOTS] == next + 1 ->
#ifdef BUG_FREED_EARLY
            progress = next + 1;
#endif
            a = first[next % SLOTS];
            b = second[next % SLOTS];
            assert(a == next + 1 && b == next + 1); /* whole, once, and in order */
            next++;
            count++
        :: else -> break
        od;
        if
        :: count > 0 -> progress = next
        :: count == 0 && was_dead -> break
        :: else
        fi
    od;
    assert(next == published) /* none is lost, even the last words of a dead client */
}
