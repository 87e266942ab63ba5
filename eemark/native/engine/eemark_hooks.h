/* How the engine tells the runtime library what is timed, and what a rank is doing. */
#ifndef EEMARK_HOOKS_H
#define EEMARK_HOOKS_H

/* MPI-IO counts as MPI here, since the library sees those calls for itself. */
enum eemark_activity { EEMARK_COMPUTE, EEMARK_MPI, EEMARK_POSIX_IO, EEMARK_SLEEP };

typedef struct {
    void (*open_window)(void);
    void (*close_window)(void);
    void (*begin_kernel)(int position, int activity, double compute_fraction);
    void (*end_kernel)(void);
} eemark_hooks;

#endif
