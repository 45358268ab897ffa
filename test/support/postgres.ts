import { execFile } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { Child } from './child.ts';
import { startListener } from './listener.ts';
import { fetchArtifacts } from './maven.ts';
import { claimPort } from './ports.ts';
import { whyNot } from './tools.ts';
import { afterThisProcess } from './watchdog.ts';

const run = promisify(execFile);
const USER = 'activemq';
/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
const ACCOUNT = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** One of PostgreSQL's programs. Debian keeps the server's off the PATH. */
function program(name: string): string {
  const debian = '/usr/lib/postgresql';
  const releases = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...releases.map((each) => join(debian, each, 'bin')), ...(process.env.PATH ?? '').split(delimiter)];
  const folder = folders.find((each) => existsSync(join(each, 'initdb')) && existsSync(join(each, name)));
  if (!folder) throw new Error("PostgreSQL's server is not installed");
  return join(folder, name);
}

/** The jars of PostgreSQL's JDBC driver, fetched if need be. */
export function postgresDriver(): string[] {
  return fetchArtifacts('postgresql-driver', ['org.postgresql:postgresql:42.7.15']);
}

/** Why the JDBC store cannot be tested here, or undefined if it can. */
export function whyNoPostgres(): string | undefined {
  return whyNot(() => [program('psql'), postgresDriver()]);
}

/** One database, at the port of its server or of a proxy. */
export interface Database {
  name: string;
  port: number;
}

export function jdbcUrl({ name, port }: Database): string {
  return `jdbc:postgresql://127.0.0.1:${port}/${name}?user=${USER}&sslmode=disable`;
}

/** A real PostgreSQL on loopback. Its port and its data stay the same across restarts. */
export class Postgres {
  readonly port: number;
  readonly #directory: string;
  #server: Child | undefined;
  #databases = 0;

  constructor(directory: string, port: number) {
    this.#directory = directory;
    this.port = port;
  }

  /** Resolves once the server accepts clients. */
  async start(): Promise<this> {
    // With mmap, a killed server leaves nothing in /dev/shm.
    const settings = ['jit=off', 'unix_socket_directories=', 'dynamic_shared_memory_type=mmap', 'max_connections=300'];
    const args = [
      '-D',
      'data',
      '-h',
      '127.0.0.1',
      '-p',
      String(this.port),
      ...settings.flatMap((each) => ['-c', each]),
    ];
    this.#server = new Child(program('postgres'), args, { cwd: this.#directory, account: ACCOUNT });
    await this.#server.waitForStderr('ready to accept connections');
    return this;
  }

  /** Ends the server and its sessions at once. The next start recovers as from a crash. */
  async kill(): Promise<void> {
    await this.#server?.kill('SIGQUIT');
  }

  /** An empty database, for the store of one broker or one pair. */
  async createDatabase(): Promise<Database> {
    const name = `store${++this.#databases}`;
    await this.query({ name: 'postgres' }, `CREATE DATABASE ${name}`);
    return { name, port: this.port };
  }

  /** The rows that `sql` gives, with `|` between columns. */
  async query({ name }: Pick<Database, 'name'>, sql: string): Promise<string[]> {
    const server = ['-h', '127.0.0.1', '-p', String(this.port), '-U', USER, '-d', name];
    const { stdout } = await run(program('psql'), [...server, '--no-psqlrc', '--no-align', '--tuples-only', '-c', sql]);
    return stdout.split('\n').filter(Boolean);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.kill();
  }
}

export async function startPostgres(): Promise<Postgres> {
  // Not a scratch folder, whose parent only this process's user may enter.
  const cwd = mkdtempSync(join(tmpdir(), 'steadywire-postgres-'));
  afterThisProcess('rm', '-rf', cwd);
  if (ACCOUNT) chownSync(cwd, ACCOUNT.uid, ACCOUNT.gid);
  const args = ['-D', 'data', '-U', USER, '--auth=trust', '--no-sync', '--no-locale', '--encoding=UTF8'];
  await run(program('initdb'), args, { cwd, ...ACCOUNT });
  return new Postgres(cwd, await claimPort()).start();
}

/** Stands between a broker and its database, and is given to the broker in the database's place. */
export interface DatabaseProxy extends Database, AsyncDisposable {
  /** Sees each chunk that the broker sends. `cut` ends that link without it, and `cutReply` once the database replies. */
  onQuery: ((bytes: Buffer) => 'cut' | 'cutReply' | undefined) | undefined;
  /** Ends every link that is open now. */
  cut(): void;
}

export async function startDatabaseProxy(database: Database): Promise<DatabaseProxy> {
  const listener = await startListener((broker) => {
    const server = connect({ host: '127.0.0.1', port: database.port, noDelay: true });
    let verdict: 'cut' | 'cutReply' | undefined;
    broker.setNoDelay().on('close', () => server.destroy());
    server.on('error', () => {}).on('close', () => broker.destroy());
    broker.on('data', (bytes: Buffer) => {
      verdict = proxy.onQuery?.(bytes) ?? verdict;
      if (verdict === 'cut') broker.destroy();
      else server.write(bytes);
    });
    server.on('data', (bytes) => (verdict ? broker.destroy() : broker.write(bytes)));
  });
  const proxy: DatabaseProxy = {
    name: database.name,
    port: listener.port,
    onQuery: undefined,
    cut() {
      for (const socket of listener.sockets) socket.destroy();
    },
    [Symbol.asyncDispose]: listener.close,
  };
  return proxy;
}
