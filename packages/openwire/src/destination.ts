import { required, string } from './fields.ts';
import { layout, type Shape } from './layout.ts';

const fields = { name: required(string) };

export const DESTINATION_LAYOUTS = [
  layout(100, { kind: 'queue' }, fields),
  layout(101, { kind: 'topic' }, fields),
  layout(102, { kind: 'temp-queue' }, fields),
  layout(103, { kind: 'temp-topic' }, fields),
];

/** Immutable. A composite is one destination whose name is a comma-separated list. */
export type Destination = Shape<(typeof DESTINATION_LAYOUTS)[number]>;

/** `queue://orders`, as ActiveMQ prints it. */
export function formatDestination({ kind, name }: Destination): string {
  return `${kind}://${name}`;
}

export function isTopic({ kind }: Destination): boolean {
  return kind === 'topic' || kind === 'temp-topic';
}

export function isTemporary({ kind }: Destination): boolean {
  return kind === 'temp-queue' || kind === 'temp-topic';
}

export function isComposite({ name }: Destination): boolean {
  return name.includes(',');
}

/** Whether the name alone shows that a broker copies a message to several destinations. Its configuration may too. */
export function isMultiTarget(destination: Destination): boolean {
  return isComposite(destination) || (destination.kind === 'topic' && destination.name.startsWith('VirtualTopic.'));
}

const WILDCARD = /(^|\.)[*>](\.|$)/;

/** Names are words between dots. In a pattern, `*` is any one word and `>` is any rest, an empty one too. */
export function isPattern({ name }: Destination): boolean {
  return WILDCARD.test(name);
}

/** Whether the pattern matches the destination, or everything that the destination matches if that is a pattern too. */
export function covers(pattern: Destination, destination: Destination): boolean {
  if (pattern.kind !== destination.kind) return false;
  if (pattern.name === destination.name) return true;
  const [wanted, given] = [pattern.name.split('.'), destination.name.split('.')];
  for (const [index, word] of wanted.entries()) {
    if (word === '>') return true;
    const other = given[index];
    if (other === undefined || other === '>' || (word !== '*' && word !== other)) return false;
  }
  return wanted.length === given.length;
}
