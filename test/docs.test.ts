import { join, relative } from 'node:path';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';
import { brokenLinks } from './docs/links.ts';
import { readPage } from './docs/page.ts';
import { typeErrors } from './docs/type-check.ts';
import { ROOT } from './support/index.ts';

const pages = ts.sys
  .readDirectory(ROOT, ['.md'], [], ['*.md', 'docs', 'examples'])
  .map((file) => readPage(relative(ROOT, file)));
// The NestJS example is a project of its own, which test/packaging compiles.
const examples = ts.sys.readDirectory(join(ROOT, 'examples'), ['.ts', '.js', '.mjs'], ['nestjs']);

/** Shows that each check can fail, and that it names the right line. */
const faulty = readPage(
  'docs/faulty.md',
  `# A \`faulty\` page

\`\`\`ts
await mq.send('orders', order, { priority: 7 });
await mq.send('orders', order, { priorty: 7 });
(await mq.receive('orders')).text();
\`\`\`

- In a list:
  \`\`\`JavaScript title="app.js"
  import { connect } from 'steadywire/connect';
  await mq.publish('orders');
  \`\`\`

\`\`\`typescript
// @ts-nocheck
\`\`\`

\`\`\`sh
mq-send orders '[no link](here.md)'
\`\`\`

[Here](#a-faulty-page), [there](api.md#sending), [abroad](https://example.com/none),
[no page](none.md) and [no heading](#none).

| Table |
| --- |
| [No heading there](api.md#none) |
`,
);

describe('code', () => {
  const isFaulty = (error) => error.startsWith(faulty.path);
  let errors = [];

  beforeAll(() => {
    errors = typeErrors([...pages, faulty], examples);
  }, 180_000);

  it('compiles against the public types, in every page and example', () => {
    expect(pages.map(({ path }) => path)).toContain('docs/api.md');
    expect(examples).not.toEqual([]);
    expect(errors.filter((error) => !isFaulty(error))).toEqual([]);
  });

  it('that is wrong is reported by page and line', () => {
    expect(errors.filter(isFaulty)).toEqual([
      expect.stringMatching(/^docs\/faulty.md:5: .*'priorty'/),
      expect.stringMatching(/^docs\/faulty.md:6: .*possibly 'undefined'/),
      expect.stringMatching(/^docs\/faulty.md:11: Cannot find module 'steadywire\/connect'/),
      expect.stringMatching(/^docs\/faulty.md:12: .*'publish'/),
      'docs/faulty.md:16: @ts-nocheck has no place in the docs',
    ]);
  });
});

describe('relative links', () => {
  it('lead to a file and a heading that exist', () => {
    expect(pages.flatMap(brokenLinks)).toEqual([]);
  });

  it('that are broken are reported by page and line', () => {
    expect(brokenLinks(faulty)).toEqual([
      'docs/faulty.md:24: there is no docs/none.md',
      'docs/faulty.md:24: docs/faulty.md has no heading #none',
      'docs/faulty.md:28: docs/api.md has no heading #none',
    ]);
  });
});
