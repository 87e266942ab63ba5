/* Which place in the program made a call. */
#include "runtime.h"

/* The return address tells the call apart, and the depth of the stack most of the ways to it. */
uint32_t em_site(const em_call *call)
{
    if (em.hosted)
        return (uint32_t)em.position;
    uint64_t hash = (uint64_t)(uintptr_t)call->caller * 0x9e3779b97f4a7c15u + (uintptr_t)call;
    return (uint32_t)(hash * 0xbf58476d1ce4e5b9u >> 32);
}
