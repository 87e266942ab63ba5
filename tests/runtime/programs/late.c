/*
 * late CALL BYTES ROUNDS MICROSECONDS [ENDING]: rank 1 comes late to each call, and prints how late
 * it was in all, by the clock that both ranks share. ENDING is what rank 1 does in the last round.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void end_badly(const char *how)
{
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 5);
    if (!strcmp(how, "segfault"))
        signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    printf("waiting %d\n", (int)getpid()), fflush(stdout);
    pause();
}

static void make_call(const char *name, char *data, int bytes, int rank)
{
    MPI_Request request;
    if (!strcmp(name, "bcast"))
        MPI_Bcast(data, bytes, MPI_BYTE, 1, MPI_COMM_WORLD);
    else if (rank == !!strcmp(name, "send"))
        MPI_Ssend(data, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
    else if (strcmp(name, "wait"))
        MPI_Recv(data, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (!MPI_Irecv(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request))
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, bytes = atoi(argv[2]), rounds = atoi(argv[3]);
    double lateness = 0, arrived[2];
    char *data = memset(malloc((size_t)bytes), 1, (size_t)bytes);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < rounds; round++) {
        if (rank == 1)
            usleep((useconds_t)atoi(argv[4]));
        if (rank == 1 && argc > 5 && round == rounds - 1)
            end_badly(argv[5]);
        double own = now();
        make_call(argv[1], data, bytes, rank);
        MPI_Allgather(&own, 1, MPI_DOUBLE, arrived, 1, MPI_DOUBLE, MPI_COMM_WORLD);
        lateness += arrived[1] > arrived[0] ? arrived[1] - arrived[0] : 0;
    }
    if (rank == 1)
        printf("late %f\n", lateness);
    free(data);
    return MPI_Finalize();
}
