/* sites DEPTH CALLS: nanoseconds to name a call's place, and to unwind with backtrace(). */
#include <execinfo.h>
#include <stdlib.h>

#include "runtime.h"

struct em_rank em;
static volatile uint32_t kept;
static bool plain;

__attribute__((noinline)) static void wrapper(void)
{
    void *frames[32];
    em_call call;
    call.id = EM_MPI_Barrier;
    call.caller = __builtin_return_address(0);
    kept += plain ? (uint32_t)backtrace(frames, 32) : em_site(&call);
}

/* The bits of `way` choose among 64 stacks of the same depth, as behind a language binding. */
__attribute__((noinline)) static void descend(int depth, int way)
{
    if (depth == 0) {
        wrapper();
    } else if (way & 1) {
        descend(depth - 1, way >> 1);
        kept += 1;
    } else {
        descend(depth - 1, way >> 1);
        kept ^= 2;
    }
    kept++;
}

static double time_calls(int depth, int calls)
{
    int64_t start = em_now();
    for (int i = 0; i < calls; i++)
        descend(depth, i % 64);
    return (double)(em_now() - start) / calls;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int depth = atoi(argv[1]), calls = atoi(argv[2]);
    double ours = time_calls(depth, calls);
    plain = true;
    printf("%f %f\n", ours, time_calls(depth, calls / 10));
}
