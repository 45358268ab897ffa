import { isUtf8 } from 'node:buffer';
import { advisoryOf, type Message } from '@steadywire/client';
import { printable } from '@steadywire/errors';
import type { Piece } from '../common/output.ts';
import { painterFor, printableLines } from '../common/style.ts';
import { bodyToJson, headersOf, propertiesToJson, toRecord } from './write.ts';

const TIME_HEADERS = new Set(['timestamp', 'expiration']);

/** The flags that choose how messages are printed. */
export interface ViewFlags {
  readonly json?: boolean;
  readonly headers?: boolean;
  readonly null?: boolean;
  readonly raw?: boolean;
}

/** One way to print messages. */
export interface View {
  /** What follows each message. */
  readonly terminator: string;
  /** Throws if the message cannot be decoded. */
  show(message: Message): Piece;
}

export function chooseView(flags: ViewFlags): View {
  const { isTTY } = process.stdout;
  const terminator = flags.raw ? '' : flags.null ? '\0' : '\n';
  if (flags.headers) return { terminator, show: withHeaders };
  if (!flags.json) return { terminator, show: isTTY ? (message) => harmless(exactBody(message)) : exactBody };
  // JSON leaves the controls from U+007F up as they are. Escaped, they mean the same.
  const finish = isTTY ? printable : String;
  return { terminator, show: (message) => finish(JSON.stringify(toRecord(message))) };
}

/** Text and bytes as they are; as JSON, whatever has no such form, which includes text that UTF-8 cannot hold. */
function exactBody(message: Message): Piece {
  if (message.bodyType === 'bytes') return message.bytes();
  const body = advisoryOf(message) ?? bodyToJson(message) ?? '';
  return typeof body === 'string' && body.isWellFormed() ? body : JSON.stringify(body);
}

/** Spells out controls, and the bytes of a body that is not text. */
function harmless(body: Piece): string {
  if (typeof body === 'string') return printableLines(body);
  const bytes = Buffer.from(body);
  if (isUtf8(bytes)) return harmless(bytes.toString());
  const spelled = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return bytes.toString('latin1').replace(/[^ -[\]-~]/g, spelled);
}

function withHeaders(message: Message): string {
  const paint = painterFor(process.stdout);
  const { id, ...headers } = headersOf(message);
  const rows = [
    ...Object.entries(headers).flatMap(([name, value]) => (value === undefined ? [] : [[name, header(name, value)]])),
    ...Object.entries(propertiesToJson(message)).map(([name, value]) => [`property ${name}`, JSON.stringify(value)]),
  ];
  const lines = rows.map(([name = '', value = '']) => `  ${paint('dim', `${printable(name)}:`)} ${printable(value)}`);
  return [paint('bold', printable(String(id))), ...lines, harmless(exactBody(message)), ''].join('\n');
}

function header(name: string, value: string | number | boolean): string {
  return (TIME_HEADERS.has(name) && value !== 0 && new Date(Number(value)).toJSON()) || String(value);
}
