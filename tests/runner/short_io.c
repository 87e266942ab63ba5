/* A stand-in file system: it moves 1,000 bytes at a time, and logs each slow sync's file size. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int file, void *data, size_t bytes, off_t at)
{
    return syscall(SYS_pread64, file, data, bytes > 1000 ? 1000 : bytes, at);
}

ssize_t pwrite(int file, const void *data, size_t bytes, off_t at)
{
    return syscall(SYS_pwrite64, file, data, bytes > 1000 ? 1000 : bytes, at);
}

int fdatasync(int file)
{
    FILE *log = fopen("synced", "a");
    fprintf(log, "%ld\n", (long)lseek(file, 0, SEEK_END));
    return fclose(log) + usleep(100000);
}
