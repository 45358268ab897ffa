import { defineConfig } from 'tsup';

const libraries = {
  index: 'src/index.ts',
  uri: 'src/uri.ts',
  transports: 'src/transports.ts',
  broker: 'src/broker.ts',
  testing: 'src/testing.ts',
};

const bins = Object.fromEntries(
  ['mq-send', 'mq-recv', 'mq-doctor', 'mq-broker'].map((name) => [name, `packages/cli/src/bin/${name}.ts`]),
);

export default defineConfig({
  entry: { ...libraries, ...bins, 'broker-main': 'packages/testing/src/brokers/broker-main.ts' },
  format: 'esm',
  target: 'node20',
  splitting: true,
  clean: true,
  removeNodeProtocol: false,
  // Bundled, these load in a fraction of the time.
  noExternal: ['zod', 'fastest-levenshtein'],
  dts: { entry: libraries, compilerOptions: { ignoreDeprecations: '6.0' } },
});
