import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import type { Options } from 'tsup';

type EsbuildPlugin = NonNullable<Options['esbuildPlugins']>[number];
type TsupPlugin = NonNullable<Options['plugins']>[number];

/** An ES module has no `require`, so where a bundled CommonJS library requires one of Node's modules, it imports it. */
export const importBuiltins: EsbuildPlugin = {
  name: 'import-builtins',
  setup(build) {
    build.onResolve({ filter: /^[a-z]/ }, ({ path, kind }) =>
      kind === 'require-call' && isBuiltin(path)
        ? { path: path.replace('node:', ''), namespace: 'builtin' }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `export * from 'node:${path}';`,
    }));
  },
};

/** jks-js falls back on node-rsa only where Node has no `createPrivateKey`, which came with version 11. */
export const withoutNodeRsa: EsbuildPlugin = {
  name: 'without-node-rsa',
  setup(build) {
    build.onResolve({ filter: /^node-rsa$/ }, ({ path }) => ({ path, namespace: 'unused' }));
    build.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: '' }));
  },
};

/** Jest refuses `import()` without a flag, so CommonJS loads its lazy chunks with `require`. */
export const requireChunks: TsupPlugin = {
  name: 'require-chunks',
  renderChunk: (code) => ({
    code: code.replace(/\bimport\(\s*("\.\/[^"]+\.cjs")\s*\)/g, 'Promise.resolve().then(() => require($1))'),
  }),
};

/** Points the types of each ES module at those of CommonJS, so that TypeScript too sees one copy of each class. */
export async function shareTypes(entries: string[]): Promise<void> {
  for (const name of entries) writeFileSync(`dist/${name}.d.ts`, `export * from './cjs/${name}.cjs';\n`);
}

/** Writes the licence of each library that the build has bundled. */
export function licenceNotices(file: string): EsbuildPlugin {
  return {
    name: 'licence-notices',
    setup(build) {
      build.onEnd(({ metafile }) => {
        const folders = Object.keys(metafile?.inputs ?? {}).flatMap(
          (input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? [],
        );
        // Only its types are bundled, so esbuild never sees it.
        folders.push('node_modules/@standard-schema/spec');
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, [...new Set(folders)].map(noticeOf).sort().join('\n\n'));
      });
    },
  };
}

function noticeOf(folder: string): string {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const licence = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!licence) throw new Error(`${name} has no licence file, so it cannot be bundled`);
  return `== ${name} ${version} ==\n\n${readFileSync(join(folder, licence), 'utf8').trim()}\n`;
}
