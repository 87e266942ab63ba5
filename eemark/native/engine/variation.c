/*
 * Varies a rank's load from pass to pass. Passes come in rounds. Within one, the shares by which
 * they vary are evenly spaced and shuffled: each has its opposite, so every kernel keeps its count.
 */
#include "engine.h"

#include <stdlib.h>

enum { ROUND = 16, WHOLE = 1 << 16 };

eemark_load eemark_load_of_pass(double variation, uint64_t seed, uint64_t pass, uint64_t passes)
{
    uint64_t first = pass - pass % ROUND, key = (seed + 1) * 0x9e3779b97f4a7c15u ^ first;
    int count = passes - first < ROUND ? (int)(passes - first) : ROUND;
    if (variation <= 0 || count < 2)
        return (eemark_load){0, 0};
    uint32_t order[ROUND];
    eemark_shuffle(order, (size_t)count, key);
    int steps = 2 * (int)order[pass - first] - (count - 1);
    return (eemark_load){
        .share = (int)(variation * WHOLE) * steps / (count - 1),
        .carry = (int)((key + (uint64_t)abs(steps)) * 0xbf58476d1ce4e5b9u >> 48),
    };
}

int eemark_calls_at_next_place(eemark_load *load)
{
    load->carry += abs(load->share);
    if (load->carry < WHOLE)
        return 1;
    load->carry -= WHOLE;
    return load->share > 0 ? 2 : 0;
}
