import { figure, median, rate } from './figures.ts';
import type { Measured } from './throughput.ts';
import { CLIENTS, TITLES } from './workers.ts';

const [WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE] = [720, 100, 540, 20];

/** A group of bars for each row, each group on a scale of its own. */
export function barChart(measured: readonly Measured[]): string {
  let y = 0;
  const parts = measured.flatMap(({ title, results }) => {
    const bars = CLIENTS.flatMap((client) =>
      results[client] ? [{ client, value: median(results[client].map(rate)) }] : [],
    );
    const longest = Math.max(...bars.map(({ value }) => value));
    y += LINE * 1.5;
    const heading = `<text x="10" y="${y}" font-weight="bold">${title} (messages a second)</text>`;
    return [
      heading,
      ...bars.map(({ client, value }) => {
        const width = Math.round((value / longest) * BAR_WIDTH);
        y += LINE;
        return [
          `<text x="${LABEL_WIDTH - 8}" y="${y}" text-anchor="end">${TITLES[client]}</text>`,
          `<rect x="${LABEL_WIDTH}" y="${y - 12}" width="${width}" height="15" fill="${client === 'steadywire' ? '#1f6feb' : '#afb8c1'}"/>`,
          `<text x="${LABEL_WIDTH + width + 6}" y="${y}">${figure(value)}</text>`,
        ].join('');
      }),
    ];
  });
  const open = `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + LINE}" font-family="sans-serif" font-size="13">`;
  return [
    open,
    '<title>Messages a second, by client</title>',
    '<rect width="100%" height="100%" fill="white"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
