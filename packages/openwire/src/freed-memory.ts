/** Just under the largest block that glibc learns from. */
const LEARNED_BLOCK = 31 * 1024 * 1024;

let isKept = false;

/**
 * Has the allocator keep the memory of large frames for the next ones. V8 frees them some 32 MiB at a time, and glibc
 * returns to the system whatever is free beyond twice the largest block that it has seen freed. Every body would then
 * fault its pages in again, which doubles the cost of reading it. This block is never touched, so it takes no memory.
 */
export function keepFreedMemory(): void {
  if (!isKept) Buffer.allocUnsafeSlow(LEARNED_BLOCK);
  isKept = true;
}
