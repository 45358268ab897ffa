import type { Duplex } from 'node:stream';
import { type ErrorCode, messageOf, SteadywireError } from '@steadywire/errors';
import {
  type Command,
  type Frame,
  FrameDecoder,
  GatherWriter,
  KeepAliveInfo,
  negotiateWireFormat,
  offerWireFormat,
  type WireFormat,
  writeFrame,
} from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import { describeSocketError, diagnoseOpening, NO_HANDSHAKE_HINT, type SocketError } from './diagnose.ts';
import type { GapReader } from './frame-socket.ts';
import { BlockedEventLoopError, LoopMonitor } from './loop-monitor.ts';
import { startWatchdog, type Watch } from './watchdog.ts';

const MAX_HANDSHAKE_SIZE = 16 * 1024;
/** Frames are gathered until the end of the tick, or until there are this many bytes. */
const FLUSH_SIZE = 64 * 1024;
/** Often, since the time that the application may block the event loop runs from the last write. */
const KEEP_ALIVE_CHECKS_PER_PERIOD = 12;

/** Sees each frame. A ConnectionInfo holds the password. */
export type Tracer = (direction: 'sent' | 'received', frame: Frame) => void;

/** Times are in milliseconds, and zero means no limit. */
export interface LinkOptions {
  /** The other end, for error messages. */
  readonly peerName: string;
  readonly offer: WireFormat;
  readonly handshakeTimeout: number;
  /** How long a frame that has begun to arrive may pause. */
  readonly readTimeout?: number;
  /** How long a write may wait for the peer to read. */
  readonly writeTimeout?: number;
  /** How long the peer may be silent, given the agreed period of keep-alives. By default, that period. */
  readonly silenceLimit?: ((period: number) => number) | undefined;
  readonly sendsKeepAlives?: boolean;
  readonly checksFrameSize?: boolean;
  readonly trace?: Tracer | undefined;
}

export interface LinkEvents {
  /** The handshake is done. Write nothing before it. */
  ready: [format: WireFormat];
  command: [command: Command];
  /** No longer `congested`. */
  drain: [];
  /** Fires once, and nothing follows it. */
  closed: [cause: SteadywireError];
}

/**
 * OpenWire over one byte stream, the same for client and broker: the handshake, framing, coalesced writes
 * and liveness. It never reconnects. A listener that throws closes this link and harms no other.
 */
export class Link extends EventEmitter<LinkEvents> {
  readonly #stream: Duplex;
  readonly #options: LinkOptions;
  readonly #decoder = new FrameDecoder(MAX_HANDSHAKE_SIZE, (frame) => this.#onFrame(frame));
  readonly #timers: NodeJS.Timeout[] = [];
  #loop: LoopMonitor | undefined;
  #writer = new GatherWriter();
  #format: WireFormat | undefined;
  #state: 'open' | 'ending' | 'closed' = 'open';
  #isFlushScheduled = false;
  #isHeld = false;
  #chunksRead = 0;
  #writesStarted = 0;
  #writesFinished = 0;

  /** The stream must not reuse the chunks that it emits, nor keep a chunk once it has called back from writing it. */
  constructor(stream: Duplex & GapReader, options: LinkOptions) {
    super();
    this.#stream = stream;
    this.#options = options;
    stream.findGap = () => this.#decoder.gap;
    stream.on('data', (chunk: Buffer) => this.#onChunk(chunk));
    stream.on('drain', () => this.emit('drain'));
    stream.on('error', (cause) => this.#onEnd(cause));
    stream.on('end', () => this.#onEnd());
    stream.on('close', () => this.#onEnd());
    this.#watch(options.handshakeTimeout, {
      progress: () => (this.#format ? undefined : 0),
      onStall: () => this.#fail('TIMEOUT', `no handshake within ${options.handshakeTimeout} ms; ${NO_HANDSHAKE_HINT}`),
    });
    this.write(offerWireFormat(options.offer));
  }

  /** What the handshake settled on. */
  get format(): WireFormat | undefined {
    return this.#format;
  }

  /** Whether the peer has fallen behind. Writers that can wait should, until `drain`. */
  get congested(): boolean {
    return this.#stream.writableNeedDrain;
  }

  /** The largest frame accepted. From the handshake on it is the size offered, unless set again after `ready`. */
  set maxInboundFrameSize(size: number) {
    this.#decoder.maxFrameSize = size;
  }

  /**
   * Encodes at once, so the frame may be changed afterwards, though not the bytes of its body.
   * Throws, with the link unharmed, if it cannot be sent.
   */
  write(frame: Frame): void {
    if (this.#state !== 'open') return;
    const passesHold = this.#isHeld && (frame.kind === 'KeepAliveInfo' || frame.kind === 'WireFormatInfo');
    const writer = passesHold ? new GatherWriter() : this.#writer;
    writeFrame(writer, frame, this.#options.checksFrameSize === false ? undefined : this.#format?.maxFrameSize);
    this.#options.trace?.('sent', frame);
    if (writer !== this.#writer) this.#pass(writer);
    else if (this.#writer.length >= FLUSH_SIZE) this.flush();
    else if (!this.#isFlushScheduled) {
      this.#isFlushScheduled = true;
      process.nextTick(this.#flushAtEndOfTick);
    }
  }

  /** Passes the buffered frames to the stream now, and not at the end of the tick. */
  flush(): void {
    const writer = this.#writer;
    if (writer.position === 0 || this.#state !== 'open' || this.#isHeld) return;
    this.#pass(writer);
    const isReusable = this.#stream.writableLength === 0 && writer.buffer.length <= FLUSH_SIZE * 4;
    if (isReusable) writer.rewind(0);
    else this.#writer = new GatherWriter(Math.min(writer.position, FLUSH_SIZE) * 2);
  }

  /** Sends what is written, and buffers all later frames but keep-alives and handshakes until `release`. */
  hold(): void {
    this.flush();
    this.#isHeld = true;
  }

  release(): void {
    this.#isHeld = false;
    this.flush();
  }

  /** Stops reading, to push back on the peer. Frames already in hand still arrive. */
  pause(): void {
    this.#stream.pause();
  }

  resume(): void {
    this.#stream.resume();
  }

  /** Sends what is written, then closes. */
  end(): void {
    if (this.#state !== 'open') return;
    this.release();
    this.#state = 'ending';
    this.#stream.end(() => this.#onEnd());
  }

  /** Closes at once, dropping what is unsent. */
  destroy(cause: SteadywireError): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    for (const timer of this.#timers) clearInterval(timer);
    this.#stream.destroy();
    this.emit('closed', cause);
  }

  #pass(writer: GatherWriter): void {
    this.#writesStarted++;
    const pieces = writer.pieces();
    const last = pieces.pop() as Buffer;
    this.#stream.cork();
    for (const piece of pieces) this.#stream.write(piece);
    this.#stream.write(last, this.#onWritten);
    this.#stream.uncork();
  }

  readonly #flushAtEndOfTick = (): void => {
    this.#isFlushScheduled = false;
    this.flush();
  };

  readonly #onWritten = (): void => {
    this.#writesFinished++;
  };

  #onChunk(chunk: Buffer): void {
    const otherProtocol = this.#chunksRead++ === 0 && diagnoseOpening(chunk);
    if (otherProtocol) {
      this.#fail('PROTOCOL_ERROR', otherProtocol);
      return;
    }
    try {
      this.#decoder.push(chunk);
    } catch (cause) {
      this.#fail('PROTOCOL_ERROR', `${this.#format ? '' : 'no OpenWire handshake. '}${messageOf(cause)}`, cause);
    }
  }

  #onFrame(frame: Frame): void {
    if (this.#state !== 'open') return;
    this.#options.trace?.('received', frame);
    if (frame.kind === 'WireFormatInfo') {
      // A client that takes its peer for Artemis repeats the handshake.
      if (!this.#format) this.#onHandshake(negotiateWireFormat(this.#options.offer, frame));
    } else if (!this.#format || !('commandId' in frame)) {
      throw new SteadywireError('PROTOCOL_ERROR', `Unexpected ${frame.kind}`);
    } else if (frame.kind !== 'KeepAliveInfo') {
      this.emit('command', frame);
    } else if (frame.responseRequired && !this.congested) {
      this.write(KeepAliveInfo.create({ commandId: frame.commandId }));
    }
  }

  #onHandshake(format: WireFormat): void {
    this.#format = format;
    this.maxInboundFrameSize = this.#options.offer.maxFrameSize;
    for (const timer of this.#timers.splice(0)) clearInterval(timer);
    this.#watchLiveness(format);
    this.emit('ready', format);
  }

  #watchLiveness({ maxInactivityDuration: period, maxInactivityInitialDelay }: WireFormat): void {
    const { readTimeout = 0, writeTimeout = 0, sendsKeepAlives = true } = this.#options;
    const keepAlivesDueFrom = performance.now() + maxInactivityInitialDelay;
    // Any bytes count as activity: a broker that is blocked on its disk sends no responses, but still sends keep-alives.
    const silenceLimit = this.#options.silenceLimit?.(period) ?? period;
    this.#watch(silenceLimit, {
      progress: () => (this.#stream.isPaused() || performance.now() < keepAlivesDueFrom ? undefined : this.#chunksRead),
      onStall: () => this.#fail('CONNECTION_LOST', `the connection was silent for ${silenceLimit} ms`),
    });
    this.#watch(readTimeout, {
      progress: () => (this.#decoder.isMidFrame ? this.#chunksRead : undefined),
      onStall: () => this.#fail('CONNECTION_LOST', `a frame stalled for ${readTimeout} ms (soTimeout)`),
    });
    this.#watch(writeTimeout, {
      progress: () => (this.#writesFinished < this.#writesStarted ? this.#writesFinished : undefined),
      onStall: () => this.#fail('CONNECTION_LOST', `a write stalled for ${writeTimeout} ms (soWriteTimeout)`),
    });
    if (period === 0 || !sendsKeepAlives) return;
    let writesAtLastCheck = this.#writesStarted;
    this.#loop = new LoopMonitor(period);
    const keepAlive = (): void => {
      this.#loop?.tick();
      if (this.#writesStarted === writesAtLastCheck && !this.congested) this.write(KeepAliveInfo.create({}));
      writesAtLastCheck = this.#writesStarted;
    };
    this.#timers.push(setInterval(keepAlive, period / KEEP_ALIVE_CHECKS_PER_PERIOD).unref());
  }

  #watch(limit: number, watch: Omit<Watch, 'limit'>): void {
    if (limit > 0) this.#timers.push(startWatchdog({ limit, ...watch }));
  }

  #onEnd(cause?: SocketError): void {
    const what = cause ? describeSocketError(cause) : 'the peer closed the connection';
    const blocked = this.#loop?.recentBlock;
    if (this.#state === 'ending') this.#fail('CLOSED', 'the connection was closed');
    else if (blocked) this.destroy(new BlockedEventLoopError(`${this.#options.peerName}: ${what}`, blocked));
    // Under TLS 1.3, a refusal of our certificate comes after the connection counts as secure.
    else if (!this.#format && cause?.library) this.#fail('TLS_FAILED', what, cause);
    else if (!this.#format) this.#fail('CONNECT_FAILED', `${what} before its handshake; ${NO_HANDSHAKE_HINT}`, cause);
    else this.#fail('CONNECTION_LOST', this.#decoder.isMidFrame ? `${what} in the middle of a frame` : what, cause);
  }

  #fail(code: ErrorCode, reason: string, cause?: unknown): void {
    if (this.#state === 'closed') return;
    this.destroy(new SteadywireError(code, `${this.#options.peerName}: ${reason}`, cause ? { cause } : undefined));
  }
}
