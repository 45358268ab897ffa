import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('.', import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@steadywire\/(.+)$/, replacement: `${root}packages/$1/src/index.ts` },
      { find: /^steadywire\/(.+)$/, replacement: `${root}src/$1.ts` },
      { find: /^steadywire$/, replacement: `${root}src/index.ts` },
    ],
  },
  test: {
    include: ['packages/*/test/**/*.test.ts', 'test/**/*.test.ts'],
    // Most tests wait on sockets and timers, so the default of one worker on two cores would leave them idle.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
