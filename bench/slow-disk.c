// For LD_PRELOAD: every sync takes DELAY_MS longer, as on a disk across a network.
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int delayed(long call, int file) {
  struct timespec left = {DELAY_MS / 1000, DELAY_MS % 1000 * 1000000L};
  while (nanosleep(&left, &left) != 0) {}
  return syscall(call, file);
}

int fsync(int file) { return delayed(SYS_fsync, file); }

int fdatasync(int file) { return delayed(SYS_fdatasync, file); }
