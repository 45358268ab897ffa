import { createReadStream, fstatSync, statSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import type { MessageOptions } from '@steadywire/client';
import { messageOf } from '@steadywire/errors';
import { type Failure, misuse } from '../common/failure.ts';
import type { CliSession } from '../common/session.ts';
import type { Outgoing } from '../records/read.ts';
import { headersFrom, type SendFlags } from './flags.ts';
import { split, transcode, withoutEmptyEnd } from './split.ts';

const [NUL, NEWLINE] = [0, 10];
const STDIN = 0;
/** After a stall, `--rate` makes up for at most this many milliseconds. */
const MAX_CATCH_UP = 50;

const UTF8 = new TextDecoder('utf-8', { fatal: true });
const NOT_TEXT = 'Name its encoding with --encoding, such as utf-16le or windows-1252, or send it with --bytes';

/** Undefined for text that stands for no message. */
type Parse = (text: string) => Outgoing | undefined;

/** The messages that the command line asks for, read only as fast as they are taken. */
export class Input {
  /** What the flags set on every message. */
  readonly headers: MessageOptions;
  /** Whether every message has been taken. */
  isExhausted = false;
  readonly #argument: string | undefined;
  readonly #flags: SendFlags;
  #source = 'the body';
  /** The number of the current line, or 0 where the source is one message. */
  #line = 0;
  #dueAt = 0;

  constructor(argument: string | undefined, flags: SendFlags) {
    if (argument !== undefined && (flags.file || flags.whole || flags.null)) {
      throw misuse('With a BODY, nothing else is read: leave out --file, --whole and --null');
    }
    // Node has already put this character in place of whatever in the command line was not UTF-8.
    if (process.argv.some((word) => word.includes('\ufffd'))) {
      throw misuse('An argument is not UTF-8, or holds U+FFFD. Give the body on stdin, with --encoding or --bytes');
    }
    this.headers = headersFrom(flags);
    this.#argument = argument;
    this.#flags = flags;
    try {
      new TextDecoder(flags.encoding);
      // Before the first file is sent.
      for (const file of flags.file ?? []) if (statSync(file).isDirectory()) throw misuse(`${file} is a directory`);
      if (this.readsStdin && fstatSync(STDIN).isDirectory()) throw misuse('stdin is a directory');
    } catch (error) {
      throw misuse(messageOf(error));
    }
  }

  get readsStdin(): boolean {
    return this.#argument === undefined && !this.#flags.file;
  }

  /** Attributes an error to the message that was read last. */
  blame(error: unknown): Failure {
    return misuse(`${this.#line > 0 ? `line ${this.#line} of ` : ''}${this.#source}: ${messageOf(error)}`);
  }

  /** Each message, as `prepare` wraps it. Throws once the session is stopping, even while it waits for input. */
  async *messages<T>(session: CliSession, prepare: (message: Outgoing) => T): AsyncGenerator<T> {
    const { stopping } = session;
    const { count = 1, rate } = this.#flags;
    const parse = await this.#parser(session);
    try {
      for await (const pieces of this.#pieces(stopping)) {
        for (const piece of pieces) {
          for (let left = count; left > 0; left--) {
            const message = this.#read(piece, parse);
            if (!message) break;
            if (rate) await this.#pace(rate, stopping);
            stopping.throwIfAborted();
            yield prepare(message);
          }
          if (this.#line > 0) this.#line++;
        }
      }
    } catch (error) {
      throw stopping.aborted ? stopping.reason : this.blame(error);
    }
    this.isExhausted = true;
  }

  async *#pieces(signal: AbortSignal): AsyncGenerator<(Buffer | string)[]> {
    if (this.#argument !== undefined) return yield [this.#argument];
    const { file: files, whole, json, bytes, encoding } = this.#flags;
    for (const file of files ?? [undefined]) {
      const isLines = !whole && (file === undefined || json);
      this.#source = file ?? 'stdin';
      this.#line = isLines ? 1 : 0;
      const stream = addAbortSignal(signal, file === undefined ? process.stdin : createReadStream(file));
      const pieces = split(encoding ? transcode(stream, encoding) : stream, isLines ? this.#separator : undefined);
      yield* isLines && !bytes && this.#separator === NEWLINE ? withoutEmptyEnd(pieces) : pieces;
    }
  }

  get #separator(): number {
    return this.#flags.null ? NUL : NEWLINE;
  }

  #read(piece: Buffer | string, parse: Parse): Outgoing | undefined {
    const { bytes, skipEmpty } = this.#flags;
    if (typeof piece === 'string') return bytes ? this.#plain(Buffer.from(piece)) : parse(piece);
    const isEnded = this.#line > 0 && piece[piece.length - 1] === this.#separator;
    const content = isEnded ? piece.subarray(0, -1) : piece;
    const body = bytes ? content : this.#decode(content, isEnded);
    if (skipEmpty && body.length === 0) return undefined;
    return typeof body === 'string' ? parse(body) : this.#plain(body);
  }

  #decode(content: Buffer, isEnded: boolean): string {
    let text: string;
    try {
      text = UTF8.decode(content);
    } catch {
      throw misuse(`not UTF-8. ${NOT_TEXT}`);
    }
    if (text.includes('\0')) throw misuse(`a NUL byte does not belong in UTF-8 text. ${NOT_TEXT}`);
    if (this.#line === 0 || this.#flags.null) return text;
    const line = text.endsWith('\r') ? text.slice(0, -1) : text;
    if (!isEnded && line.includes('\r')) {
      throw misuse(
        "carriage returns with no newline. If they end lines, pipe through tr '\\r' '\\n'; if not, use --whole",
      );
    }
    return line;
  }

  #plain(body: Outgoing['body']): Outgoing {
    return { body, options: this.headers };
  }

  async #parser({ progress }: CliSession): Promise<Parse> {
    const { json, map, ttl } = this.#flags;
    if (!json && !map) return (text) => this.#plain(text);
    const { readMap, readRecord } = await import('../records/read.ts');
    let isExpiryNews = ttl === undefined;
    const noteExpired = (): void => {
      if (isExpiryNews)
        progress.note('Some messages are past their expiration, so the broker will expire them; --ttl 0 revives them');
      isExpiryNews = false;
    };
    return (text) => {
      if (this.#line > 0 && text.trim() === '') return undefined;
      if (map) return this.#plain(readMap(text));
      const { body, options } = readRecord(text, noteExpired);
      const { properties } = this.headers;
      const merged = properties ? { ...options.properties, ...properties } : options.properties;
      return { body, options: { ...options, ...this.headers, properties: merged } };
    };
  }

  async #pace(rate: number, signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const dueAt = this.#dueAt === 0 ? now : Math.max(this.#dueAt, now - MAX_CATCH_UP);
    this.#dueAt = dueAt + 1000 / rate;
    if (dueAt > now) await delay(dueAt - now, undefined, { signal });
  }
}
