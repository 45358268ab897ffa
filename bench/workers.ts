import { join } from 'node:path';
import { build } from 'tsup';
import {
  artemisLibraries,
  type Child,
  compileJava,
  ROOT,
  runJava,
  runNode,
  STORE_PASSWORD,
  uniqueName,
} from '../test/support/index.ts';
import { DEFAULT_JOB, type Job, type Result } from './job.ts';

export const CLIENTS = ['steadywire', 'java', 'stompit', 'stompjs', 'rhea'] as const;
export type ClientName = (typeof CLIENTS)[number];

export const TITLES: Record<ClientName, string> = {
  steadywire: 'Steadywire',
  java: 'Java',
  stompit: 'stompit',
  stompjs: 'stompjs',
  rhea: 'rhea',
};

export type JobSpec = Partial<Job> & Pick<Job, 'work' | 'url'>;

const JOB_TIMEOUT = 180_000;

const BUNDLE_FOLDER = join(ROOT, 'bench/node_modules/.cache/worker');

let bundling: Promise<void> | undefined;

/** Node clients run on plain Node, as users' programs do. A TypeScript loader would slow their start and fill their heap. */
function bundleWorker(): Promise<void> {
  bundling ??= build({
    config: false,
    entry: [join(ROOT, 'bench/clients/worker.ts')],
    outDir: BUNDLE_FOLDER,
    outExtension: () => ({ js: '.mjs' }),
    format: 'esm',
    target: 'node20',
    skipNodeModulesBundle: true,
    removeNodeProtocol: false,
    clean: true,
    silent: true,
  });
  return bundling;
}

/** Whose own client `java` stands for. */
type Product = 'classic' | 'artemis';

async function start(client: ClientName, product: Product, jvmFlags: string[] = []): Promise<Child> {
  if (client !== 'java') {
    await bundleWorker();
    return runNode(join(BUNDLE_FOLDER, 'worker.mjs'), [client], { built: true });
  }
  if (product === 'artemis') {
    const libraries = artemisLibraries();
    const classes = compileJava(join(ROOT, 'bench/clients/ArtemisWorker.java'), libraries.jars);
    return runJava('ArtemisWorker', [], { classes, libraries, fullJit: true, jvmFlags });
  }
  const classes = compileJava(join(ROOT, 'bench/clients/Worker.java'));
  return runJava('Worker', [], {
    classes,
    fullJit: true,
    jvmFlags: [`-DtrustStorePassword=${STORE_PASSWORD}`, ...jvmFlags],
  });
}

async function runOn(child: Child, spec: JobSpec, meanwhile?: () => Promise<void>): Promise<Result> {
  const from = child.lines.length;
  const limit = setTimeout(() => child.kill(), JOB_TIMEOUT);
  child.process.stdin.write(`${JSON.stringify({ ...DEFAULT_JOB, destination: uniqueName('bench'), ...spec })}\n`);
  try {
    if (meanwhile) await child.waitForLine(/^started$/, from).then(meanwhile);
    return JSON.parse(await child.waitForLine(/^\{/, from));
  } finally {
    clearTimeout(limit);
  }
}

/** One long-lived process per client, started when it first has a job. */
export class Workers implements AsyncDisposable {
  readonly #children = new Map<ClientName | 'chores', Child>();
  readonly #product: Product;

  constructor(product: Product = 'classic') {
    this.#product = product;
  }

  /** `meanwhile` runs once the job has said that it has started. */
  async run(client: ClientName, spec: JobSpec, meanwhile?: () => Promise<void>): Promise<Result> {
    return runOn(await this.#childFor(client), spec, meanwhile);
  }

  /** Fills or empties a queue with our client, in a process of its own, so that no measured one pays for the garbage. */
  async runChore(spec: JobSpec): Promise<void> {
    await runOn(await this.#childFor('chores'), spec);
  }

  /** Runs a job as the first of a fresh process. */
  async runCold(client: ClientName, spec: JobSpec): Promise<Result> {
    await using child = await start(client, this.#product, ['-XX:-AlwaysPreTouch']);
    return await runOn(child, spec);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#children.values()].map((child) => child.kill()));
  }

  async #childFor(name: ClientName | 'chores'): Promise<Child> {
    const known = this.#children.get(name);
    const child = known?.running ? known : await start(name === 'chores' ? 'steadywire' : name, this.#product);
    this.#children.set(name, child);
    return child;
  }
}
