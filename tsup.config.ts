// ES modules go to dist/, for Node and for bundlers. CommonJS goes to dist/cjs/, for Jest and wherever else `require`
// cannot load an ES module. Every library but the native file lock is bundled, which is what keeps start-up short.
import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import { defineConfig, type Options } from 'tsup';
import { bin } from './package.json';
import { importBuiltins, licenceNotices, requireChunks, shareTypes, withoutNodeRsa } from './scripts/build-plugins.ts';

const named = (names: string[], folder: string): Record<string, string> =>
  Object.fromEntries(names.map((name) => [basename(name), `${folder}/${name}.ts`]));

const libraries = named(['index', 'uri', 'transports', 'broker', 'testing', 'otel', 'nestjs'], 'src');
const brokerMain = named(['broker-main'], 'packages/testing/src/brokers');
// CommonJS only, since it starts sooner, and scripts run mq-send once for each message.
const commands = named(Object.keys(bin), 'packages/cli/src/bin');

const common: Options = {
  target: 'node20',
  splitting: true,
  removeNodeProtocol: false,
  // Names stay, for stack traces, and lines stay short, since Node prints the one that throws.
  minifyWhitespace: true,
  minifySyntax: true,
  inject: ['src/event-loop.ts'],
  esbuildOptions(options) {
    options.lineLimit = 160;
    options.legalComments = 'none';
    options.mainFields = ['module', 'main'];
  },
};

rmSync('dist', { recursive: true, force: true });

export default defineConfig([
  {
    ...common,
    format: 'esm',
    entry: { ...libraries, ...brokerMain },
    esbuildPlugins: [importBuiltins, withoutNodeRsa],
    onSuccess: () => shareTypes(Object.keys(libraries)),
  },
  {
    ...common,
    format: 'cjs',
    outDir: 'dist/cjs',
    entry: { ...libraries, ...brokerMain, ...commands },
    define: { 'import.meta.filename': '__filename' },
    // With this, Rollup converts the chunks to CommonJS. Otherwise Sucrase does, and rewrites `?.` into slow calls.
    treeshake: { moduleSideEffects: true },
    plugins: [requireChunks],
    esbuildPlugins: [withoutNodeRsa, licenceNotices('dist/THIRD-PARTY-NOTICES.txt')],
    dts: {
      entry: libraries,
      // From version 6, TypeScript loads no @types package that nothing names.
      banner: '/// <reference types="node" />',
      resolve: ['eventemitter3', '@standard-schema/spec'],
      compilerOptions: { ignoreDeprecations: '6.0' },
    },
  },
]);
