import { spawnSync } from 'node:child_process';
import { createHash, randomInt } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Child, type ChildOptions } from './child.ts';
import { ROOT } from './scratch.ts';

const HOME = process.env.ACTIVEMQ_HOME || '/usr/share/activemq';

/** The jars of ActiveMQ and of its official client. */
export const ACTIVEMQ_CLASS_PATH = [join(HOME, 'lib/*'), join(HOME, 'lib/optional/*')].join(delimiter);

/** Why real ActiveMQ and the Java peer cannot run here, or undefined if they can. */
export function whyNoActiveMq(): string | undefined {
  if (!existsSync(join(HOME, 'lib')))
    return `ActiveMQ is not in ${HOME}: set ACTIVEMQ_HOME or install Debian's package`;
  if (spawnSync('sh', ['-c', 'command -v java && command -v javac']).status !== 0) return 'no JDK is on the PATH';
  return undefined;
}

export interface JvmOptions {
  /** The full JIT and a large heap, for benchmarks. By default the JVM is tuned to start quickly. */
  fullJit?: boolean;
  /** Further flags, which win over the usual ones. */
  jvmFlags?: string[];
}

const QUICK_START = ['-Xmx768m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];
// Touched at the start, so that no run pays for the first use of the heap's pages.
const FULL_SPEED = ['-Xms2g', '-Xmx2g', '-XX:+AlwaysPreTouch'];

/** Runs a main class with ActiveMQ's jars, and `classes` if given, on the class path. ActiveMQ logs to stdout. */
export function runJava(
  mainClass: string,
  args: string[],
  options: JvmOptions & ChildOptions & { classes?: string } = {},
): Child {
  const flags = [
    ...(options.fullJit ? FULL_SPEED : QUICK_START),
    '-Djava.net.preferIPv4Stack=true',
    // Left to itself, ActiveMQ seeds its ids by listening on every interface for 100 ms.
    '-Dactivemq.idgenerator.hostname=localhost',
    `-Dactivemq.idgenerator.localport=${randomInt(1, 2 ** 31)}`,
    // Debian's build logs through log4j 1, and Apache's through log4j 2.
    `-Dlog4j.configuration=file:${join(ROOT, 'test/support/java/log4j.properties')}`,
    '-Dlog4j2.level=INFO',
    ...(options.jvmFlags ?? []),
  ];
  const classPath = [options.classes, ACTIVEMQ_CLASS_PATH].filter(Boolean).join(delimiter);
  return new Child('java', [...flags, '-cp', classPath, mainClass, ...args], options);
}

/** Compiles one Java file against ActiveMQ's jars, once for each content, and returns the folder of its classes. */
export async function compileJava(file: string): Promise<string> {
  const cache = join(ROOT, 'node_modules/.cache/java');
  const classes = join(cache, createHash('sha256').update(HOME).update(readFileSync(file)).digest('hex'));
  if (existsSync(classes)) return classes;

  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${classes}-`);
  const flags = [...QUICK_START.map((flag) => `-J${flag}`), '-proc:none', '-encoding', 'UTF-8'];
  try {
    const { code, stderr } = await new Child('javac', [...flags, '-cp', ACTIVEMQ_CLASS_PATH, '-d', draft, file]).exited;
    if (code !== 0) throw new Error(`${file} does not compile:\n${stderr}`);
    renameSync(draft, classes);
  } catch (error) {
    rmSync(draft, { recursive: true });
    // Another process may have finished the same job first.
    if (!existsSync(classes)) throw error;
  }
  return classes;
}
