import { messageOf, printable, SteadywireError } from '@steadywire/errors';

/** Whether a file operation failed for want of space. */
export function isDiskFull(error: unknown): boolean {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  return code === 'ENOSPC' || code === 'EDQUOT';
}

/** The error for a write that found no room. Clients see it, so it names no path. */
export function diskFull(): SteadywireError {
  return new SteadywireError('BROKER_FULL', "The broker's disk is full");
}

/** A STORE_FAILED error. */
export function storeFailed(message: string, cause?: unknown): SteadywireError {
  return new SteadywireError('STORE_FAILED', printable(message), { cause });
}

/** An error from the file system as one of ours. */
export function asStoreError(directory: string, cause: unknown): SteadywireError {
  if (cause instanceof SteadywireError) return cause;
  return storeFailed(`The store in ${directory} failed: ${messageOf(cause)}`, cause);
}

/** The error for a journal file that is not as it was written. */
export function damaged(path: string, offset: number, reason: string): SteadywireError {
  return storeFailed(`The journal file ${path} is damaged at byte ${offset}: ${reason}`);
}

/** The error for using a store after `close()`. */
export function storeClosed(): SteadywireError {
  return new SteadywireError('CLOSED', 'The store is closed');
}

/** The error for reading a message that has no owner left. */
export function notHeld(id: number): SteadywireError {
  return new SteadywireError('INVALID_ARGUMENT', `Message ${id} is no longer in the store`);
}
