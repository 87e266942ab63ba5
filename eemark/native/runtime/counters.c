/* Hardware counters of the main thread, over the timed windows, where the machine has any. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime.h"

static struct {
    const char *name;
    uint64_t event;
    int descriptor;
} counters[EM_COUNTERS] = {
    [EM_CYCLES] = {"cycles", PERF_COUNT_HW_CPU_CYCLES, -1},
    [EM_INSTRUCTIONS] = {"instructions", PERF_COUNT_HW_INSTRUCTIONS, -1},
    [EM_CACHE_MISSES] = {"cache_misses", PERF_COUNT_HW_CACHE_MISSES, -1},
    [EM_REFERENCE_CYCLES] = {"reference_cycles", PERF_COUNT_HW_REF_CPU_CYCLES, -1},
};

/* One by one, so that an event which this processor lacks does not sink the others. */
void em_open_counters(void)
{
    for (int i = 0; i < EM_COUNTERS; i++) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_HARDWARE,
            .size = sizeof attributes,
            .config = counters[i].event,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = 1,
            .exclude_kernel = 1, /* all that an ordinary user may count */
            .exclude_hv = 1,
        };
        counters[i].descriptor =
            (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
}

bool em_has_counter(enum em_counter counter)
{
    return counters[counter].descriptor >= 0;
}

void em_run_counters(bool running)
{
    for (int i = 0; i < EM_COUNTERS; i++)
        if (counters[i].descriptor >= 0)
            ioctl(counters[i].descriptor, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                  0);
}

/* Scaled up for the time in which the counter had to give way to others. */
int64_t em_read_counter(enum em_counter counter)
{
    struct {
        uint64_t count, enabled, running;
    } value;
    int descriptor = counters[counter].descriptor;
    if (descriptor < 0 || read(descriptor, &value, sizeof value) != sizeof value || !value.running)
        return -1;
    return (int64_t)((double)value.count * (double)value.enabled / (double)value.running);
}

/* A policy that keeps a budget adds its own counts. */
void em_write_counters(FILE *json)
{
    const char *comma = "";
    fputs("\"counters\":{", json);
    for (enum em_counter i = 0; i < EM_COUNTERS; i++) {
        int64_t count = em_read_counter(i);
        if (count < 0)
            continue;
        fprintf(json, "%s\"%s\":%" PRId64, comma, counters[i].name, count);
        comma = ",";
    }
    if (em.policy->delay) {
        fprintf(json, "%s\"booked_delay_ns\":%" PRId64, comma, em.policy->delay());
        if (em.control->slowdown)
            fprintf(json, ",\"emulated_delay_ns\":%" PRId64, em.stretched);
    }
    fputs("}", json);
}
