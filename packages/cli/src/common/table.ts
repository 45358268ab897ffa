import { printable } from '@steadywire/errors';

const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{20000}-\u{3fffd}]/u;
const INVISIBLE = /[\p{Mn}\p{Me}\p{Cf}]/u;
const GAP = '  ';
/** Columns are dropped before the elastic one is cut to less than this. */
const MIN_ELASTIC = 24;

export interface Column<Row> {
  readonly title: string;
  text(row: Row): string;
  readonly isLeft?: boolean;
  /** Whether its text is shortened to fit. */
  readonly isElastic?: boolean;
  /** On a narrow terminal, the column with the highest number is dropped first. Without one it stays. */
  readonly dropOrder?: number;
}

/** How many cells of a terminal the text takes. */
export function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  return [...text].reduce((sum, each) => sum + (INVISIBLE.test(each) ? 0 : WIDE.test(each) ? 2 : 1), 0);
}

/** Cuts the middle out, since names often differ only at their ends. */
export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const characters = [...text];
  const [head, tail] = [characters.slice(0, width >> 1), characters.slice(characters.length - (width >> 1))];
  const joined = (): string => `${head.join('')}…${tail.join('')}`;
  while (tail.length > 0 && widthOf(joined()) > width) head.length >= tail.length ? head.pop() : tail.shift();
  return joined();
}

/** The heading, and a line for each row. Every cell is made printable. */
export function table<Row>(
  columns: readonly Column<Row>[],
  rows: readonly Row[],
  width = Number.POSITIVE_INFINITY,
): string[] {
  let laid = columns.map((column) => {
    const cells = [column.title, ...rows.map((row) => printable(column.text(row)))];
    return { ...column, cells, size: cells.reduce((most, cell) => Math.max(most, widthOf(cell)), 0) };
  });
  const elastic = laid.find(({ isElastic }) => isElastic);
  const excess = (): number => laid.reduce((sum, { size }) => sum + size + GAP.length, -GAP.length) - width;
  const droppable = laid.filter(({ dropOrder }) => dropOrder).sort((a, b) => (b.dropOrder ?? 0) - (a.dropOrder ?? 0));
  for (const column of droppable) {
    if (excess() > Math.max(0, (elastic?.size ?? 0) - MIN_ELASTIC)) laid = laid.filter((each) => each !== column);
  }
  if (elastic && excess() > 0) elastic.size = Math.max(4, elastic.size - excess());
  return Array.from({ length: rows.length + 1 }, (_, index) => {
    const cells = laid.map(({ cells, size, isLeft }) => {
      const text = shorten(cells[index] as string, size);
      const padding = ' '.repeat(size - widthOf(text));
      return isLeft ? text + padding : padding + text;
    });
    return cells.join(GAP).trimEnd();
  });
}

/** The width that tables on stdout must fit. */
export function outputWidth(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;
}
