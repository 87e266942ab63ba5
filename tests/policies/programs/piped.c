/* Each rank blocks in a read until a signal comes, and checks that its I/O behaves as ever. */
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static char data[1 << 16];

static void ignore(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    int ends[2], wrong = 0;
    MPI_Init(&argc, &argv);
    if (pipe(ends))
        return 2;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200000}, {0, 200000}}, NULL);
    wrong |= read(ends[0], data, sizeof data) != -1 || errno != EINTR;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    wrong |= write(-1, data, sizeof data) != -1 || errno != EBADF;
    FILE *file = fopen("/dev/null", "w");
    wrong |= fwrite(data, 1, sizeof data, file) != sizeof data;
    errno = EDOM;
    wrong |= write(fileno(file), data, sizeof data) != sizeof data || errno != EDOM;
    MPI_Finalize();
    return wrong;
}
