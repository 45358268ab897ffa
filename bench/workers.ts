import { join } from 'node:path';
import { type Child, compileJava, ROOT, runJava, runNode, STORE_PASSWORD, uniqueName } from '../test/support/index.ts';
import { DEFAULT_JOB, type Job, type Result } from './job.ts';

export const CLIENTS = ['steadywire', 'java', 'stompit', 'stompjs'] as const;
export type ClientName = (typeof CLIENTS)[number];

export const TITLES: Record<ClientName, string> = {
  steadywire: 'Steadywire',
  java: 'Java',
  stompit: 'stompit',
  stompjs: 'stompjs',
};

export type JobSpec = Partial<Job> & Pick<Job, 'work' | 'url'>;

const JOB_TIMEOUT = 180_000;

async function start(client: ClientName): Promise<Child> {
  if (client !== 'java') return runNode('bench/clients/worker.ts', [client]);
  const classes = compileJava(join(ROOT, 'bench/clients/Worker.java'));
  return runJava('Worker', [], { classes, fullJit: true, jvmFlags: [`-DtrustStorePassword=${STORE_PASSWORD}`] });
}

/** One long-lived process per client, started when it first has a job. */
export class Workers implements AsyncDisposable {
  readonly #children = new Map<ClientName, Child>();

  /** `meanwhile` runs once the job has said that it has started. */
  async run(client: ClientName, spec: JobSpec, meanwhile?: () => Promise<void>): Promise<Result> {
    const child = this.#children.get(client) ?? (await start(client));
    this.#children.set(client, child);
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

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#children.values()].map((child) => child.kill()));
  }
}
