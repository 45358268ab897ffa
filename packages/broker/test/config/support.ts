import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { scratchDirectory } from '../../../../test/support/vitest.ts';
import { loadConfig } from '../../src/config/index.ts';

/** Loads a configuration from a folder of its own, in which `files` lie too. */
export function load(content, { files = {}, ...options } = {}) {
  const folder = scratchDirectory();
  for (const [name, text] of Object.entries({ ...files, config: content })) writeFileSync(join(folder, name), text);
  return loadConfig(join(folder, 'config'), { env: {}, ...options });
}

export const invalid = (message) =>
  expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) });
