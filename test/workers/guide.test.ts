import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { owned, ROOT, runScript } from '../support/vitest.ts';

it('the program in docs/workers.md prints what the page says, and ends', async () => {
  const [, source, output] = /```ts\n(.*?)```\n\nIt prints `(.*?)`/s.exec(
    readFileSync(join(ROOT, 'docs/workers.md'), 'utf8'),
  );
  const child = owned(runScript(source, { built: true, env: { MQ_URL: undefined } }));
  expect(await child.exited).toMatchObject({ code: 0, lines: [output], stderr: '' });
});
