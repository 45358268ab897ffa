import { printable, SteadywireError } from '@steadywire/errors';

const LONGEST_QUOTE = 120;

/** The error for a faulty connection string. It names the faulty part and never repeats the whole. */
export function invalid(problem: string): SteadywireError {
  return new SteadywireError('INVALID_URI', `Invalid connection string: ${problem}`);
}

/** A piece of the user's text, fit to stand in a message. */
export function quote(text: string): string {
  return `"${printable(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text)}"`;
}
