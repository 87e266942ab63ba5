/* Stores that bypass the cache. C has no word for them, so this file alone is not portable. */
#ifndef EEMARK_STREAM_H
#define EEMARK_STREAM_H

#include <string.h>

#include "eemark_kernel.h"

typedef long long eemark_vector __attribute__((vector_size(EEMARK_VECTOR_BYTES)));

#if defined(__x86_64__)
#include <immintrin.h>
#define eemark_stream_fence() _mm_sfence()
#if EEMARK_VECTOR_BYTES == 64
#define EEMARK_STREAM(to, vector) _mm512_stream_si512((__m512i *)(to), vector)
#elif EEMARK_VECTOR_BYTES == 32
#define EEMARK_STREAM(to, vector) _mm256_stream_si256((__m256i *)(to), vector)
#else
#define EEMARK_STREAM(to, vector) _mm_stream_si128((__m128i *)(to), vector)
#endif
#elif defined(__clang__)
#define eemark_stream_fence() __atomic_thread_fence(__ATOMIC_RELEASE)
#define EEMARK_STREAM(to, vector) __builtin_nontemporal_store(vector, (eemark_vector *)(to))
#else
#error "streaming stores need x86-64 or clang: set streaming_stores = false"
#endif

/* `to` is aligned to a vector. */
EEMARK_INLINE void eemark_stream(void *to, const void *from, size_t bytes)
{
    if (bytes % sizeof(eemark_vector))
        __builtin_trap();
    for (size_t at = 0; at < bytes; at += sizeof(eemark_vector)) {
        eemark_vector vector;
        memcpy(&vector, (const char *)from + at, sizeof vector);
        EEMARK_STREAM((char *)to + at, vector);
    }
}

#endif
