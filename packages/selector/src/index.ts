import type { Message } from '@steadywire/openwire';
import { evaluate, type Lookup } from './evaluate.ts';
import { lookUp } from './look-up.ts';
import { parseSelector } from './parser.ts';
import { MISMATCH } from './values.ts';

export { propertiesOf } from './look-up.ts';

/** Whether a message, seen through a lookup of its headers and properties, is selected. */
export type Selector = (lookup: Lookup) => boolean;

/** Compiles a JMS selector, or throws INVALID_SELECTOR. A blank one selects everything. */
export function compileSelector(text: string): Selector {
  if (text.trim() === '') return () => true;
  const expression = parseSelector(text);
  return (lookup: Lookup): boolean => {
    try {
      return evaluate(expression, lookup, true) === true;
    } catch (error) {
      if (error === MISMATCH) return false;
      throw error;
    }
  };
}

/** Compiles a JMS selector into a test of messages. */
export function messageFilter(text: string): (message: Message) => boolean {
  const selects = compileSelector(text);
  return (message) => selects((name) => lookUp(message, name));
}
