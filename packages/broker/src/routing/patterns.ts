// A name is a path of words between dots. In a pattern, `*` is any one word and `>` is any rest, an empty one too.
import { type Destination, formatDestination, isComposite } from '@steadywire/openwire';
import { refuse } from '../refusal.ts';

const QUALIFIED = /^(queue|topic|temp-queue|temp-topic):\/\/(.*)$/s;

function qualified(text: string, otherwise: Destination['kind']): Destination {
  const [, kind = otherwise, name = text] = QUALIFIED.exec(text) ?? [];
  return { kind, name } as Destination;
}

/** Reads `queue://name` and the like. A bare name is a queue. */
export function parseDestination(text: string): Destination {
  return qualified(text, 'queue');
}

/** The distinct members of a composite, or else the destination itself. */
export function membersOf(destination: Destination): Destination[] {
  if (destination.name !== '' && !isComposite(destination)) return [destination];
  const members = destination.name.split(',').map((text) => qualified(text.trim(), destination.kind));
  const distinct = new Map(members.filter(({ name }) => name !== '').map((each) => [formatDestination(each), each]));
  if (distinct.size === 0) refuse('INVALID_DESTINATION', 'A destination needs a name');
  return [...distinct.values()];
}

/** Whether some name matches both. */
export function overlaps(a: Destination, b: Destination): boolean {
  if (a.kind !== b.kind) return false;
  const [first, second] = [a.name.split('.'), b.name.split('.')];
  for (let index = 0; index < Math.max(first.length, second.length); index++) {
    const words = [first[index], second[index]];
    if (words.includes('>')) return true;
    if (words.includes(undefined) || (words[0] !== words[1] && !words.includes('*'))) return false;
  }
  return true;
}
