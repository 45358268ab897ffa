/** A Java value with its exact type. A long is decimal text; `other` names the class of an object of no other type. */
export type Typed =
  | { type: 'null'; value: null }
  | { type: 'boolean'; value: boolean }
  | { type: 'byte' | 'short' | 'int' | 'float' | 'double'; value: number }
  | { type: 'long' | 'char' | 'string' | 'other'; value: string }
  | { type: 'bytes'; value: Uint8Array }
  | { type: 'list'; value: Typed[] }
  | { type: 'map'; value: Record<string, Typed> };

/** A message's body. It has the same shape sent and received, so the two can be compared. */
export type JavaBody =
  | { type: 'none' }
  | { type: 'text'; value: string | null }
  | { type: 'bytes'; value: Uint8Array }
  | { type: 'map'; value: Record<string, Typed> }
  | { type: 'stream'; value: Typed[] }
  | { type: 'object'; value: Typed };

/** Shorthand for a `Typed`: `typed('long', '9007199254740993')`. */
export function typed(type: Typed['type'], value: Typed['value']): Typed {
  return { type, value } as Typed;
}

export interface JavaSendOptions {
  persistent?: boolean;
  priority?: number;
  ttl?: number;
  correlationId?: string;
  replyTo?: string;
  type?: string;
  groupId?: string;
  groupSequence?: number;
  properties?: Record<string, Typed>;
}

/** A message as JMS shows it. Destinations read `queue://name`, `topic://name` or `temp-queue://name`. */
export interface JavaMessage {
  id: string;
  destination: string;
  persistent: boolean;
  priority: number;
  timestamp: number;
  expiration: number;
  correlationId: string | null;
  replyTo: string | null;
  type: string | null;
  groupId: string | null;
  groupSequence: number;
  userId: string | null;
  redelivered: boolean;
  deliveryCount: number;
  compressed: boolean;
  properties: Record<string, Typed>;
  body: JavaBody;
  /** Names the message to `acknowledge`, in `client` and `individual` sessions. */
  handle?: number;
}

const isFloatingPoint = (node: Typed): boolean => node.type === 'float' || node.type === 'double';

const PIECE_LENGTH = 1_000_000;

/** Jackson refuses a JSON string of more than 20 million characters. */
function inPieces(text: string): string | string[] {
  if (text.length <= PIECE_LENGTH) return text;
  const length = Math.ceil(text.length / PIECE_LENGTH);
  return Array.from({ length }, (_, index) => text.slice(index * PIECE_LENGTH, (index + 1) * PIECE_LENGTH));
}

/** One line for Peer.java: bytes go as base64, and floating-point numbers as text, to keep NaN and -0. */
export function toJsonLine(call: object): string {
  const json = JSON.stringify(call, (_, node) => {
    if (node?.value === undefined) return node;
    if (node.value instanceof Uint8Array)
      return { ...node, value: inPieces(Buffer.from(node.value).toString('base64')) };
    if (typeof node.value === 'string') return { ...node, value: inPieces(node.value) };
    return isFloatingPoint(node) ? { ...node, value: Object.is(node.value, -0) ? '-0' : String(node.value) } : node;
  });
  return `${json}\n`;
}

/** The reverse of `toJsonLine`. */
export function fromJsonLine(line: string): unknown {
  return JSON.parse(line, (_, node) => {
    if (typeof node?.value !== 'string') return node;
    if (node.type === 'bytes') return { ...node, value: Buffer.from(node.value, 'base64') };
    return isFloatingPoint(node) ? { ...node, value: Number(node.value) } : node;
  });
}
