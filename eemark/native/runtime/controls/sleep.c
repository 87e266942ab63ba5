/* Sleeps between polls, so that the core can idle. It needs no privileges. */
#include "runtime.h"

/* A nap is a small share of the wait so far, which bounds how late the rank can wake. */
enum { SHARE = 64, SHORTEST_NS = 25000, LONGEST_NS = 1000000 };

static void rest(int64_t waited)
{
    int64_t nap = waited / SHARE;
    nap = nap < SHORTEST_NS ? SHORTEST_NS : nap > LONGEST_NS ? LONGEST_NS : nap;
    nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
}

const em_control em_control_sleep = {.rest = rest};
