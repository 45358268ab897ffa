import { parseUri } from '@steadywire/uri';
import { expect } from 'vitest';

/** The error with which a parser refuses a string. */
export function refusal(text, parse = parseUri) {
  try {
    parse(text);
  } catch (error) {
    expect(error.code).toBe('INVALID_URI');
    return error;
  }
  throw new Error(`Accepted: ${text}`);
}
