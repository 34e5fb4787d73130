// The C side of a compiled section: its arguments, its memory and its threads' locks.
// `OWN(x)` puts the library's prefix on a name. The object file calls the functions that have one.

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef union { int64_t i; uint64_t u; double f; char *p; } Word;
// The compiled code finds these fields where a NumPy array has them.
typedef struct { char head[DATA_FIELD]; void *data; int64_t rank; const int64_t *shape, *strides; } Array;
// An axis with a `length` was compiled for just that. One that is `dense` leaves no gaps.
typedef struct { int axis; int64_t length; bool dense; } Axis;
typedef struct Block { struct Block *next; char *data; bool is_shared; } Block;
typedef struct { Block *blocks; void *result; int status; } State;
typedef struct { pthread_mutex_t mutex; pthread_cond_t freed; bool held; } Lock;

void *OWN(pool)(void);
void *OWN(unique)(const Word *arguments, State *state);
static _Thread_local char message[1024];

static int fail(int status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return status;
}

// Checks an array against the layout that was compiled, whose axes come fastest first. Gives the bytes that it spans.
static inline int check(const char *name, const Array *a, int64_t size, int unit, const Axis *axes, uintptr_t *span) {
    double count = 1;
    for (const Axis *at = axes; at < axes + a->rank; at++) {
        int64_t n = a->shape[at->axis];
        if (n < 0 || n > MAX_LENGTH || (count *= n) > MAX_LENGTH)
            return fail(BAD_ARGUMENT, "`%s` has a negative length, or too many elements", name);
        if (at->length && n != at->length)
            return fail(BAD_ARGUMENT, "`%s.shape[%d]` must be %" PRId64, name, at->axis, at->length);
    }
    span[0] = span[1] = (uintptr_t)a->data;
    if (count == 0) return 0;
    if (!a->data || span[0] % unit) return fail(BAD_ARGUMENT, "the data of `%s` is null or misaligned", name);
    int64_t reach = size, more;
    for (const Axis *at = axes; at < axes + a->rank; at++) {
        int64_t steps = a->shape[at->axis] - 1, stride = a->strides[at->axis];
        if (steps == 0) continue;
        bool suits = at->dense ? stride == reach : stride % unit == 0 && (stride >= reach || stride <= -reach);
        if (!suits || __builtin_mul_overflow(stride, stride < 0 ? -steps : steps, &more) || more > INT64_MAX - reach)
            return fail(BAD_ARGUMENT, "`%s.strides[%d]` must be %s %" PRId64 " bytes", name, at->axis,
                        at->dense ? "exactly" : "aligned, and at least", reach);
        reach += more;
        span[0] -= stride < 0 ? more : 0;
    }
    span[1] = span[0] + reach;
    return 0;
}

static inline bool overlap(const uintptr_t *a, const uintptr_t *b) {
    return a[0] < a[1] && b[0] < b[1] && a[0] < b[1] && b[0] < a[1];
}

// Frees the blocks that `named` lists, if `listed`, and otherwise all others. It may spare those of one site.
static void drop(Block **blocks, const Word *named, int count, bool listed, bool only_shared) {
    while (*blocks) {
        Block *block = *blocks;
        bool found = false;
        for (int k = 0; k < count; k++) found |= named[k].p == block->data;
        if (found == listed && (block->is_shared || !only_shared)) *blocks = block->next, free(block);
        else blocks = &block->next;
    }
}

// The answer replaces the first word. Blocks start on a cache line.
static inline int allocate(State *state, Word *words, const Word *shape, int rank, size_t size, bool is_shared) {
    bool fits = true;
    for (int k = 0; k < rank; k++) fits &= !__builtin_mul_overflow(size, shape[k].u, &size);
    Block *block = fits && size < PTRDIFF_MAX / 2 ? malloc(sizeof(Block) + 64 + size) : NULL;
    if (!block) return 0;
    *block = (Block){state->blocks, (char *)(((uintptr_t)(block + 1) + 63) & -(uintptr_t)64), is_shared};
    state->blocks = block;
    words[0].p = block->data;
    return 1;
}

// Locks that any thread may release. Idle workers sleep on them.
void *OWN(allocate_lock)(void) {
    Lock *lock = malloc(sizeof(Lock));
    if (!lock) abort();
    *lock = (Lock){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    return lock;
}

int OWN(acquire_lock)(Lock *lock, int waits) {
    pthread_mutex_lock(&lock->mutex);
    while (lock->held) pthread_cond_wait(&lock->freed, &lock->mutex);
    lock->held = true;
    pthread_mutex_unlock(&lock->mutex);
    return waits;
}

void OWN(release_lock)(Lock *lock) {
    pthread_mutex_lock(&lock->mutex);
    lock->held = false;
    pthread_cond_signal(&lock->freed);
    pthread_mutex_unlock(&lock->mutex);
}

// The pool does this only to take a nap.
int OWN(acquire_lock_timed)(Lock *lock, int64_t microseconds, int interruptible) {
    (void)lock, (void)interruptible;
    return usleep(microseconds);
}

// The pool's first word is its number of threads. The child of a fork has no workers, so it starts afresh.
static void reset_pool(void) {
    const char *asked = getenv("OFFLOAD_NUM_THREADS");
    long threads = sysconf(_SC_NPROCESSORS_ONLN), most = asked && atol(asked) > 0 ? atol(asked) : MOST_THREADS;
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) threads = CPU_COUNT(&allowed);
#endif
    threads = threads < most ? threads : most;
    *(int64_t *)memset(OWN(pool)(), 0, POOL_BYTES) = threads < 1 ? 1 : threads < MOST_THREADS ? threads : MOST_THREADS;
}

static void start_pool(void) {
    reset_pool();
    pthread_atfork(NULL, NULL, reset_pool);
}

static int run(const Word *arguments, State *state) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_pool);
    message[0] = 0;
    OWN(unique)(arguments, state);
    return state->status;
}
