import { styleText } from 'node:util';
import { printable } from '@steadywire/errors';

/** Styles a piece of text. */
export type Paint = (style: 'bold' | 'dim' | 'green' | 'red' | 'yellow', text: string) => string;

/** Colours on a terminal that has them, unless NO_COLOR is set; otherwise the text as it is. */
export function painterFor(stream: NodeJS.WriteStream): Paint {
  return (style, text) => styleText(style, text, { stream });
}

/** Keeps lines and tabs, and spells out the other controls. */
export function printableLines(text: string): string {
  return text.replace(/[^\n\t]+/g, printable);
}

/** Such as `1 message` and `20000 messages`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
