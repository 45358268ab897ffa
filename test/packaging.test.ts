import { cpSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { Child, ROOT, scratchDirectory } from './support/index.ts';

const INSTALL_TIMEOUT = 300_000;
const PEER = '@opentelemetry/api';

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const entries = Object.keys(manifest.exports)
  .filter((subpath) => !subpath.endsWith('.json'))
  .map((subpath) => manifest.name + subpath.slice(1));

const tool = (name) => join(ROOT, name === 'tsc' ? '.' : 'test', 'node_modules/.bin', name);

/** The output of a command that must succeed. */
async function run(cwd, command, ...args) {
  const { code, lines, stderr } = await new Child(command, args, { cwd, input: '' }).exited;
  expect(code, `${command} ${args.join(' ')}\n${lines.join('\n')}\n${stderr}`).toBe(0);
  return lines.join('\n');
}

/** Packing builds, so it works on a copy and leaves alone the dist/ that other tests are running. */
function copyOfProject() {
  const copy = scratchDirectory();
  cpSync(ROOT, copy, { recursive: true, filter: (path) => !['.git', 'node_modules', 'dist'].includes(basename(path)) });
  return copy;
}

async function packTarball() {
  const [project, output] = [copyOfProject(), scratchDirectory()];
  symlinkSync(join(ROOT, 'node_modules'), join(project, 'node_modules'));
  await run(project, 'npm', 'pack', '--pack-destination', output);
  return join(output, readdirSync(output)[0]);
}

async function commitToGit() {
  const project = copyOfProject();
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await run(project, 'git', 'init');
  await run(project, 'git', 'add', '--all');
  await run(project, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '--no-verify', '-m', 'Copy');
  return `git+${pathToFileURL(project)}`;
}

describe.each([
  ['tarball', packTarball],
  ['git URL', commitToGit],
])('installed from a %s', (kind, prepare) => {
  let app = '';
  let source = '';
  let failingWithoutPeer = '';
  const node = (type, script) => run(app, process.execPath, `--input-type=${type}`, '--eval', script);
  const exportedNames = async (entry) =>
    JSON.parse(await node('module', `console.log(JSON.stringify(Object.keys(await import('${entry}'))))`));

  beforeAll(async () => {
    app = scratchDirectory();
    source = await prepare();
    await run(app, 'npm', 'install', '--prefix', app, '--prefer-offline', '--no-audit', '--no-fund', source);
    const tryEach = `for (const entry of ${JSON.stringify(entries)}) await import(entry).catch(() => console.log(entry))`;
    failingWithoutPeer = await node('module', tryEach);
    // Copied, since a second `npm install` would clone and build a git dependency all over again.
    cpSync(realpathSync(join(ROOT, 'node_modules', PEER)), join(app, 'node_modules', PEER), { recursive: true });
  }, INSTALL_TIMEOUT);

  it('needs the optional peer for steadywire/otel alone', () => {
    expect(failingWithoutPeer).toBe('steadywire/otel');
  });

  it('fails a pair of bundled brokers over', async () => {
    const script = `const pair = await require('steadywire/testing').startPair();
      console.log((await pair.failOver()).name);
      await pair.close();`;
    expect(await node('commonjs', `(async () => { ${script} })()`)).toBe('broker-2');
  });

  it.each(entries)('%s gives import and require what its source exports', async (entry) => {
    const names = Object.keys(await import(entry)).sort();
    expect(await exportedNames(entry)).toEqual(names);
    const same = `import('${entry}').then((all) => Object.keys(all).filter((name) => all[name] === require('${entry}')[name]))`;
    expect(JSON.parse(await node('commonjs', `${same}.then(JSON.stringify).then(console.log)`))).toEqual(names);
  });

  it('types every export, for ES modules and for CommonJS', async () => {
    const lines = ['type Typed<T> = 0 extends 1 & T ? never : T;'];
    for (const [index, entry] of entries.entries()) {
      lines.push(`import * as entry${index} from '${entry}';`);
      for (const name of await exportedNames(entry)) {
        lines.push(`export const ${name}${index}: Typed<typeof entry${index}.${name}>[] = [entry${index}.${name}];`);
      }
    }
    const files = ['consumer.mts', 'consumer.cts'];
    for (const file of files) writeFileSync(join(app, file), lines.join('\n'));
    const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
    await run(app, tool('tsc'), '--noEmit', '--strict', '--module', 'nodenext', '--lib', 'esnext', ...types, ...files);
  });

  for (const bin of Object.keys(manifest.bin ?? {})) {
    it(`runs ${bin}`, async () => {
      expect(await run(app, join(app, 'node_modules/.bin', bin), '--help')).toContain(`Usage: ${bin}`);
    });
  }

  if (kind === 'tarball') {
    it('passes publint', () => run(app, tool('publint'), '--strict', source));
    // There is no CommonJS build: require() loads the ES modules, so that each class exists once.
    it('passes attw', () => run(app, tool('attw'), source, '--ignore-rules', 'cjs-resolves-to-esm'));
  }
});
