import { evaluate, type Lookup } from './evaluate.ts';
import { parseSelector } from './parser.ts';
import { MISMATCH } from './values.ts';

export type { Lookup };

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
