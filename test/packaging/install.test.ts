import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { connect } from 'steadywire';
import { startPair } from 'steadywire/testing';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';
import { browse, Child, eventually, owned, ROOT, scratchDirectory } from '../support/vitest.ts';
import { addTools, commitToGit, EXAMPLE, install, packTarball, run } from './projects.ts';

const SLOW = { timeout: 300_000 };
const JOB_OUTPUT = { lines: ['before', 'broker-2', 'after', 'stored', 'in process'], stderr: '' };
/** With this, Node's `require` takes the CommonJS build, as it does on Lambda. */
const NO_REQUIRE_ESM = '--no-experimental-require-module';

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const entries = Object.keys(manifest.exports)
  .filter((subpath) => !subpath.endsWith('.json'))
  .map((subpath) => manifest.name + subpath.slice(1));

const exportedNames = () => Promise.all(entries.map(async (entry) => Object.keys(await import(entry)).sort()));

describe('installed from a git URL', SLOW, () => {
  it('runs the main job and a command', async () => {
    const { app } = await install(await commitToGit());
    expect(await run(app, process.execPath, ['job.mjs'])).toEqual(JOB_OUTPUT);
    await run(app, join(app, 'node_modules/.bin/mq-send'), ['--url', 'vm://a', 'orders', 'tea']);
  });
});

describe('installed from a tarball', SLOW, () => {
  let [tarball, app, warnings] = ['', '', ''];
  let failingWithoutPeers = [];
  const tool = (name, args, env) => run(app, join(app, '../node_modules/.bin', name), args, env);
  const ownTool = (name, args) => run(app, join(ROOT, 'test/node_modules/.bin', name), args);
  const evaluate = async (body, ...flags) => {
    const script = `(async () => { ${body} })().then((result) => console.log(JSON.stringify(result)))`;
    return JSON.parse((await run(app, process.execPath, [...flags, '--eval', script])).lines[0]);
  };

  beforeAll(async () => {
    tarball = await packTarball();
    ({ app, warnings } = await install(tarball));
    failingWithoutPeers = await evaluate(`const failing = [];
      for (const entry of ${JSON.stringify(entries)}) await import(entry).catch(() => failing.push(entry));
      return failing;`);
    addTools(app);
  }, 600_000);

  describe('the package', () => {
    it('installs with no warning, in under 6 MB', async () => {
      expect(warnings).toBe('');
      const [kibibytes] = (await run(app, 'du', ['-sk', 'node_modules'])).lines;
      expect(Number.parseInt(kibibytes, 10) * 1024).toBeLessThan(6_000_000);
    });

    it('has a licence notice for each library that it bundles, and depends on none of them', () => {
      const notices = readFileSync(join(app, 'node_modules/steadywire/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
      const bundled = [...notices.matchAll(/^== (\S+)/gm)].map(([, name]) => name);
      expect(bundled).toEqual(expect.arrayContaining(['zod', 'p-retry', 'eventemitter3', 'commander', 'node-forge']));
      expect(readdirSync(join(app, 'node_modules')).filter((name) => bundled.includes(name))).toEqual([]);
    });

    it('needs its optional peers for their own entry points alone', () => {
      expect(failingWithoutPeers).toEqual(['steadywire/otel', 'steadywire/nestjs']);
    });

    it('passes publint', () => ownTool('publint', ['--strict', tarball]));
    it('passes attw', () => ownTool('attw', [tarball]));

    it.each([
      ['nodenext', 'mts'],
      ['nodenext', 'cts'],
      ['node16', 'cts'],
      ['commonjs', 'ts'],
    ])('types every value, and no value that is missing, for %s in .%s', async (module, extension) => {
      const file = join(app, `consumer.${extension}`);
      writeFileSync(file, entries.map((entry, index) => `export * as entry${index} from '${entry}';`).join('\n'));
      const settings = { module, strict: true, target: 'es2022', ignoreDeprecations: '6.0' };
      const moduleResolution = module === 'commonjs' ? 'node10' : module;
      const { options } = ts.convertCompilerOptionsFromJson({ ...settings, moduleResolution }, app);
      const program = ts.createProgram([file], options);
      const ours = program.getSourceFiles().filter(({ fileName }) => fileName.includes('/app/'));
      const errors = ours.flatMap((source) => program.getSemanticDiagnostics(source));
      expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' '))).toEqual([]);

      const checker = program.getTypeChecker();
      const modules = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
      const values = modules.map((symbol) => checker.getTypeOfSymbol(symbol).getProperties());
      expect(values.map((each) => each.map(({ name }) => name).sort())).toEqual(await exportedNames());
      const untyped = values.flat().filter((value) => checker.getTypeOfSymbol(value).flags & ts.TypeFlags.Any);
      expect(untyped.map(({ name }) => name)).toEqual([]);
    });
  });

  describe('on Node', () => {
    it('runs the main job', async () => {
      expect(await run(app, process.execPath, ['job.mjs'])).toEqual(JOB_OUTPUT);
    });

    it.each(Object.keys(manifest.bin))('runs %s', async (bin) => {
      expect((await run(app, join(app, 'node_modules/.bin', bin), ['--help'])).lines[0]).toContain(`Usage: ${bin}`);
    });

    it('gives import and require one copy of what the source exports', async () => {
      const expected = await exportedNames();
      const each = (names) => `return Promise.all(${JSON.stringify(entries)}.map(async (entry) => {
        const [imported, required] = [await import(entry), require(entry)];
        return ${names}.sort();
      }));`;
      expect(await evaluate(each('Object.keys(imported).filter((name) => imported[name] === required[name])'))).toEqual(
        expected,
      );
      expect(await evaluate(each('Object.keys(required)'), NO_REQUIRE_ESM)).toEqual(expected);
    });

    it('keeps instanceof where require cannot load an ES module', async () => {
      const body = `const [imported, required] = [await import('steadywire'), require('steadywire')];
        const pair = await require('steadywire/testing').startPair();
        const mq = await required.connect(pair.uri);
        const error = await mq.send('', 1).catch((error) => error);
        await mq.close();
        await pair.close();
        class Mine extends imported.SendError {}
        const kinds = [imported.SteadywireError, imported.SendError, imported.SendAllError, Mine];
        return [imported.Client === required.Client, mq instanceof imported.Client, kinds.map((kind) => error instanceof kind)];`;
      expect(await evaluate(body, NO_REQUIRE_ESM)).toEqual([false, true, [true, true, false, false]]);
    });

    it.each(['await import', 'require'])('reads a key store after %s', async (load) => {
      const body = `const tls = { trustStore: { data: Buffer.from('feedfeed00000002' + '0'.repeat(48), 'hex'), password: 'x' } };
        return (${load}('steadywire')).connect('ssl://127.0.0.1:1', { tls }).catch((error) => error.message);`;
      expect(await evaluate(body, NO_REQUIRE_ESM)).toContain('the password is wrong');
    });
  });

  describe('in test runners, with no flag', () => {
    it.each([{}, { enableGlobally: true }])('passes under Jest, with the fake timers %j', async (fakeTimers) => {
      const config = { testMatch: ['**/jest.check.cjs'], transform: {}, fakeTimers };
      const { stderr } = await tool('jest', ['--config', JSON.stringify(config)]);
      expect(stderr).toMatch(/Tests: +2 passed/);
    });

    it('passes under Vitest', async () => {
      writeFileSync(
        join(app, 'vitest.config.mjs'),
        "export default { test: { globals: true, include: ['vitest.check.mjs'] } }",
      );
      const { lines } = await run(app, join(ROOT, 'node_modules/.bin/vitest'), ['run'], { NO_COLOR: '1' });
      expect(lines.join('\n')).toMatch(/Tests +1 passed/);
    });

    it('compiles the NestJS example, and passes its tests under ts-jest', async () => {
      const example = join(app, 'example');
      cpSync(EXAMPLE, example, { recursive: true, filter: (path) => !/\/(node_modules|dist)$/.test(path) });
      await tool('tsc', ['--project', example, '--noEmit']);
      const { stderr } = await run(example, join(app, '../node_modules/.bin/jest'), []);
      expect(stderr).toMatch(/Tests: +3 passed/);
    });
  });

  describe('on other runtimes', () => {
    it.each([
      ['bun', '--no-install'],
      ['deno', '--allow-all'],
    ])('runs the main job under %s', async (runtime, flag) => {
      const offline = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };
      expect(await tool(runtime, ['run', flag, 'job.mjs'], offline)).toEqual(JOB_OUTPUT);
    });
  });

  describe('in a bundle', () => {
    const load = (name) => createRequire(join(app, 'index.js'))(name);

    /** Each bundler writes into a folder from which no package can be found. */
    const bundlers = {
      async esbuild(outfile, format) {
        const options = { entryPoints: [join(app, 'function.mjs')], bundle: true, platform: 'node', metafile: true };
        const { warnings, metafile } = await load('esbuild').build({ ...options, format, outfile });
        return { warnings, inputs: Object.keys(metafile.inputs) };
      },
      async webpack(outfile) {
        const output = { path: join(outfile, '..'), filename: 'function.cjs', chunkFilename: '[id].cjs' };
        const options = { entry: join(app, 'function.mjs'), target: 'node', mode: 'none', output };
        const stats = await new Promise((resolve, reject) =>
          load('webpack')(options, (error, result) => (error ? reject(error) : resolve(result))),
        );
        const { errors, warnings, modules } = stats.compilation;
        return {
          warnings: [...errors, ...warnings].map(String),
          inputs: [...modules].map((each) => each.identifier()),
        };
      },
    };

    async function bundle(bundler, format) {
      const folder = scratchDirectory();
      const file = join(folder, format === 'esm' ? 'function.mjs' : 'function.cjs');
      const { warnings, inputs } = await bundlers[bundler](file, format);
      expect(warnings).toEqual([]);
      expect(inputs.filter((input) => /fs-native|\.node$/.test(input))).toEqual([]);
      return (url, options) =>
        owned(new Child(process.execPath, [file], { cwd: folder, env: { MQ_URL: url }, ...options }));
    }

    it.each([
      ['esbuild', 'esm'],
      ['esbuild', 'cjs'],
      ['webpack', 'cjs'],
    ])('%s makes %s with no warning and no add-on', async (bundler, format) => {
      const start = await bundle(bundler, format);
      expect(await start('vm://a', { input: 'tea\n' }).exited).toMatchObject({
        code: 0,
        lines: ['sent tea'],
        stderr: '',
      });
    });

    it('sends each event once, though frozen until its broker drops it, and again until its broker dies', async () => {
      const pair = await owned(startPair());
      const start = await bundle('esbuild', 'cjs');
      const child = start(`${pair.uri}&nested.wireFormat.maxInactivityDuration=1500`);
      const invoke = async (event, whileFrozen) => {
        child.process.kill('SIGSTOP');
        await whileFrozen?.();
        child.process.stdin.write(`${event}\n`);
        child.process.kill('SIGCONT');
        await child.waitForLine(`sent ${event}`);
      };
      await invoke('cold');
      const active = await pair.active();
      await invoke('dropped', () => eventually(async () => (await active.stats()).connections).toBe(0));
      await invoke('moved', () => pair.failOver());
      child.process.stdin.end();
      expect(await child.exited).toMatchObject({ code: 0 });
      await using mq = await connect(pair.uri);
      expect(await browse(mq, 'events', (message) => message.text())).toEqual(['cold', 'dropped', 'moved']);
    });
  });
});
