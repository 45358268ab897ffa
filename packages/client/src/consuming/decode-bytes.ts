import { isUtf8 } from 'node:buffer';
import { printable, SteadywireError } from '@steadywire/errors';
import { invalidArgument } from '../checks.ts';

/** Reads bytes as text. Buffer's `toString` would put U+FFFD in place of what it cannot read, and say nothing. */
export function decodeBytes(bytes: Buffer, encoding: string): string {
  if (encoding === 'utf-8' && isUtf8(bytes)) return bytes.toString();
  const decoder = decoderFor(encoding);
  try {
    // In one step, some versions of Node read windows-1252 as Latin-1, and so lose the euro sign.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch (cause) {
    const advice = "name its encoding, as in text('latin1'), or read it with bytes()";
    throw new SteadywireError('INVALID_BODY', `The body is not ${decoder.encoding.toUpperCase()}; ${advice}`, {
      cause,
    });
  }
}

function decoderFor(encoding: string): InstanceType<typeof TextDecoder> {
  try {
    // Node's Buffer spells it without the hyphen.
    return new TextDecoder(encoding === 'utf16le' ? 'utf-16le' : encoding, { fatal: true });
  } catch (cause) {
    throw invalidArgument(printable(`"${encoding}" is not an encoding that TextDecoder knows`), cause);
  }
}
