import { readFileSync, rmSync } from 'node:fs';
import { defineConfig, type Options } from 'tsup';

const libraries = {
  index: 'src/index.ts',
  uri: 'src/uri.ts',
  transports: 'src/transports.ts',
  broker: 'src/broker.ts',
  testing: 'src/testing.ts',
  otel: 'src/otel.ts',
};

const bins = (...names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, `packages/cli/src/bin/${name}.ts`]));

const common: Options = {
  format: 'esm',
  target: 'node20',
  splitting: true,
  removeNodeProtocol: false,
};

// Bundled, these load in a fraction of the time.
const bundled = ['zod', 'fastest-levenshtein', 'denque', 'eventemitter3', 'p-retry'];

/**
 * Gives zod/mini a copy of zod's core. Shared with the broker's full zod, the core would keep all that the broker
 * uses, and every client would load that.
 */
const separateZodMini: NonNullable<Options['esbuildPlugins']>[number] = {
  name: 'separate-zod-mini',
  setup(build) {
    const COPY = 'mini';
    build.onLoad({ filter: /node_modules.zod./ }, ({ path, suffix }) =>
      suffix ? { contents: readFileSync(path), pluginData: COPY } : undefined,
    );
    build.onResolve({ filter: /^(zod\/mini$|\.)/ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData === 'resolving' || (path !== 'zod/mini' && pluginData !== COPY)) return undefined;
      return { ...(await build.resolve(path, { kind, resolveDir, pluginData: 'resolving' })), suffix: `?${COPY}` };
    });
  },
};

export default defineConfig([
  {
    ...common,
    entry: {
      ...libraries,
      ...bins('mq-recv', 'mq-stat', 'mq-doctor', 'mq-broker'),
      'broker-main': 'packages/testing/src/brokers/broker-main.ts',
    },
    // The two builds run at once, so this one spares the other's files.
    clean: ['!mq-send.js', '!mq-send/**'],
    noExternal: bundled,
    esbuildPlugins: [separateZodMini],
    dts: { entry: libraries, compilerOptions: { ignoreDeprecations: '6.0' } },
  },
  // Scripts run mq-send once per message. A bundle of its own, with no package to look up, halves its start-up time.
  {
    ...common,
    entry: bins('mq-send'),
    noExternal: [...bundled, 'commander'],
    // Commander is CommonJS, and requires some of Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule;' },
    minifyWhitespace: true,
    esbuildOptions(options) {
      options.chunkNames = 'mq-send/[name]-[hash]';
    },
    plugins: [{ name: 'clean', buildStart: () => rmSync('dist/mq-send', { recursive: true, force: true }) }],
  },
]);
