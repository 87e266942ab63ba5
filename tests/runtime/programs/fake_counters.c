/* A stand-in for a processor's counters: cycles become task time, and it has no other event. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...)
{
    long argument[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        argument[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr *event = (struct perf_event_attr *)argument[0];
    if (number == SYS_perf_event_open && event->type == PERF_TYPE_HARDWARE) {
        if (event->config != PERF_COUNT_HW_CPU_CYCLES || !event->exclude_kernel)
            return errno = ENOENT, -1;
        event->type = PERF_TYPE_SOFTWARE;
        event->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, argument[0], argument[1], argument[2], argument[3], argument[4],
                argument[5]);
}
