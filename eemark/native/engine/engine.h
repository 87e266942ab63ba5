/* The timed loop and what it works on. runner/rank/engine.py mirrors these structures. */
#ifndef EEMARK_ENGINE_H
#define EEMARK_ENGINE_H

#include "eemark_hooks.h"
#include "eemark_kernel.h"

/* The input and output buffer of one data type. */
typedef struct {
    char *input, *output;
    size_t block; /* the one that the next call takes */
} eemark_pair;

/* One distinct kernel of a rank's sequence. */
typedef struct {
    int (*run)(const eemark_call *);
    int (*flush)(const eemark_call *); /* null unless written data must reach the disk */
    eemark_pair *pair;                 /* null for a kernel without a data type */
    const char *data;
    size_t data_block_bytes, data_block;
    int64_t file_start, file_step;
    double compute_fraction;
    double seconds; /* out: time in this kernel during the last iteration */
    int activity;
    int fills_output;
    eemark_call call;
} eemark_step;

typedef struct {
    eemark_step *steps;
    const int *sequence; /* indices into steps */
    int step_count, length;
    size_t block_bytes, blocks; /* of every buffer */
    double passes_per_period;   /* 0 at full speed */
    double period;
    double variation;          /* 0 to 1: how far a pass's compute calls may depart from the mean */
    uint64_t seed;             /* of that, for this rank */
    double *stamps;            /* optional: the start and end of every call of an iteration */
    const eemark_hooks *hooks; /* null unless the runtime library is loaded */
    int comm;                  /* Fortran handle: every rank that has a sequence */
    int failed_step;           /* out: where an error came from */
} eemark_plan;

/* Times are seconds of the monotonic clock. */
typedef struct {
    double start;    /* left the first barrier */
    double finished; /* made the last call, and flushed */
    double end;      /* left the second barrier */
    double paced;    /* seconds slept to hold the load */
    double cpu;      /* processor seconds from start to end */
} eemark_window;

/* Each returns 0 or a kernel's error. */
int eemark_iterate(eemark_plan *plan, uint64_t passes, eemark_window *window);
int eemark_warm_up(eemark_plan *plan, uint64_t passes);

/* From eemark_warm_up: a kernel reported success and left part of its output unwritten. */
#define EEMARK_UNFILLED (-100000)

/* How one pass departs from the sequence. Each compute kernel in it is called 0, 1 or 2 times. */
typedef struct {
    int share, carry;
} eemark_load;
eemark_load eemark_load_of_pass(double variation, uint64_t seed, uint64_t pass, uint64_t passes);
int eemark_calls_at_next_place(eemark_load *load);

/* Values in range, with random mantissas; and a shuffle of 0 to count - 1. */
void eemark_fill(void *buffer, size_t count, int bits, int floating, uint64_t seed);
void eemark_shuffle(uint32_t *indices, size_t count, uint64_t seed);

#endif
