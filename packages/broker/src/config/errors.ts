import { printable, SteadywireError } from '@steadywire/errors';

/** An INVALID_CONFIG error. `place` is a file, perhaps with a line. `reason` must not quote a secret. */
export function invalidConfig(place: string, reason: string, cause?: unknown): SteadywireError {
  return new SteadywireError('INVALID_CONFIG', printable(`Invalid broker configuration in ${place}: ${reason}`), {
    cause,
  });
}
