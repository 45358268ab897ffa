// Runs the demo, and draws what it printed as the README's picture.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '..');
const [MARGIN, LINE_HEIGHT, CHARACTER_WIDTH] = [16, 22, 7.9];
const COLOURS: [RegExp, string][] = [
  [/^\$/, '#8b949e'],
  [/^Killing/, '#ff7b72'],
  [/ switched /, '#e3b341'],
  [/^sent /, '#56d364'],
];

function draw(line: string, index: number): string {
  const colour = COLOURS.find(([pattern]) => pattern.test(line))?.[1] ?? '#e6edf3';
  const text = line.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `  <text x="${MARGIN}" y="${MARGIN + 15 + index * LINE_HEIGHT}" fill="${colour}">${text}</text>`;
}

// This throws if the demo fails, so a run that lost a message is never drawn.
const output = execFileSync(process.execPath, ['--import', 'tsx', 'examples/demo.ts'], { cwd: ROOT, encoding: 'utf8' });
const lines = ['$ npm start', ...output.trimEnd().split('\n')];
const width = Math.ceil(2 * MARGIN + CHARACTER_WIDTH * Math.max(...lines.map(({ length }) => length)));
const height = 2 * MARGIN + LINE_HEIGHT * lines.length;

writeFileSync(
  join(ROOT, 'docs/images/demo.svg'),
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13">
  <title>The output of npm start, drawn by scripts/demo-picture.ts</title>
  <rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>
${lines.map(draw).join('\n')}
</svg>
`,
);
