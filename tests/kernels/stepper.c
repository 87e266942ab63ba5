/* stepper LIBRARY ELEMENTS: runs a kernel one instruction at a time, and prints each one's offset.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static _Alignas(64) char blocks[3][1 << 14];
    struct {
        void *input, *output, *data;
        size_t count;
    } call = {blocks[0], blocks[1], blocks[2], (size_t)atoi(argv[argc - 1])};
    memset(blocks, 0x3f, sizeof blocks);
    int (*kernel)(void *) = dlsym(dlopen(argv[1], RTLD_NOW), "eemark_kernel");
    Dl_info library;
    dladdr(kernel, &library);
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            _exit(77); /* the usual status for a skip */
        raise(SIGSTOP);
        _exit(kernel(&call));
    }
    int status;
    while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGS, child, 0, &registers);
        printf("%llx\n", registers.rip - (uintptr_t)library.dli_fbase);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    return WEXITSTATUS(status);
}
