// JSON.stringify turns NaN, a Set, a Promise, a Blob or a stream into null, {} or its innards, without a word.
import { types } from 'node:util';
import { JavaValue } from '@steadywire/openwire';

/** A value that JSON would lose, and the keys that lead to it. */
export interface Loss {
  readonly what: string;
  readonly path: string[];
}

/** Judges the value alone, and not its members. */
export function survivesJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value) || 'toJSON' in value) return true;
  return tagOf(value) === '[object Object]' && !(Symbol.asyncIterator in value || value instanceof JavaValue);
}

/** The first loss within a value that JSON.stringify has taken, and that therefore has no cycle. */
export function findLoss(value: unknown): Loss | undefined {
  if (!survivesJson(value)) return { what: typeof value === 'number' ? String(value) : typeNameOf(value), path: [] };
  if (typeof value !== 'object' || value === null) return undefined;
  if ('toJSON' in value && typeof value.toJSON === 'function') {
    return types.isDate(value) && Number.isNaN(value.getTime()) ? { what: 'invalid Date', path: [] } : undefined;
  }
  const members: unknown[] = Array.isArray(value) ? value : Object.values(value);
  for (let index = 0; index < members.length; index++) {
    const loss = findLoss(members[index]);
    if (!loss) continue;
    loss.path.unshift(String(Array.isArray(value) ? index : Object.keys(value)[index]));
    return loss;
  }
  return undefined;
}

export function typeNameOf(value: unknown): string {
  return typeof value === 'object' ? value?.constructor?.name || tagOf(value) : typeof value;
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value);
}
