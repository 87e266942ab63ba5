/* The peer of the runtime library: an interval timer is armed and cleared around each call. */
#include <mpi.h>
#include <signal.h>
#include <sys/time.h>

static void lower_the_clock(int number)
{
    (void)number;
}

__attribute__((constructor)) static void install(void)
{
    signal(SIGALRM, lower_the_clock);
}

static void set_timer(int microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
}

#define TIMED(name, parameters, arguments)                                                         \
    int name parameters                                                                            \
    {                                                                                              \
        set_timer(500);                                                                            \
        int error = P##name arguments;                                                             \
        set_timer(0);                                                                              \
        return error;                                                                              \
    }

TIMED(MPI_Send, (const void *b, int n, MPI_Datatype t, int to, int tag, MPI_Comm c),
      (b, n, t, to, tag, c))
TIMED(MPI_Recv, (void *b, int n, MPI_Datatype t, int from, int tag, MPI_Comm c, MPI_Status *s),
      (b, n, t, from, tag, c, s))
TIMED(MPI_Wait, (MPI_Request * r, MPI_Status *s), (r, s))
TIMED(MPI_Allreduce, (const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c),
      (in, out, n, t, op, c))
