import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { OPTIONS_PAGE, optionsPage } from '../../../scripts/options-page.ts';

test('docs/options.md is current (npm run docs rewrites it)', () => {
  expect(readFileSync(OPTIONS_PAGE, 'utf8').replaceAll('\r\n', '\n')).toBe(optionsPage());
});
