import type { ActiveMqVersion } from './activemq-versions.ts';
import { type ArtemisVersion, artemisLibraries } from './artemis-versions.ts';
import { STORE_PASSWORD, testCertificates } from './certificates.ts';
import type { Child } from './child.ts';
import { type Call, JavaConnection } from './java-client.ts';
import { fromJsonLine, toJsonLine } from './java-messages.ts';
import { activeMqLibraries, type JvmOptions, type Libraries, runJava } from './jvm.ts';

/** What the Java client threw. The message starts with the class name. */
export class JavaError extends Error {
  override name = 'JavaError';
  readonly javaClass: string;

  constructor(javaClass: string, message: string | null) {
    super(`${javaClass}: ${message}`);
    this.javaClass = javaClass;
  }
}

export interface JavaPeerOptions<Version = ActiveMqVersion> extends JvmOptions {
  /** The release of the Java client. That of the run's brokers by default. */
  version?: Version;
  /** For `ssl://`: trusts `testCertificates().ca`, and presents its `client` when asked. */
  tls?: boolean;
}

interface Answer {
  id: number;
  result?: unknown;
  error?: { javaClass: string; message: string | null };
}

function tlsFlags(): string[] {
  const { ca, client } = testCertificates();
  return Object.entries({ trustStore: ca, keyStore: client }).flatMap(([store, identity]) => [
    `-Djavax.net.ssl.${store}=${identity.pkcs12File}`,
    `-Djavax.net.ssl.${store}Password=${STORE_PASSWORD}`,
  ]);
}

/** A JVM that runs the official Java client on request, with any number of connections. */
export class JavaPeer {
  readonly #jvm: Child;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  #lastId = 0;
  #disposed = false;

  constructor(mainClass: 'ActiveMqPeer' | 'ArtemisPeer', libraries: Libraries, options: JavaPeerOptions<unknown>) {
    const jvmFlags = [...(options.tls ? tlsFlags() : []), ...(options.jvmFlags ?? [])];
    const onLine = (line: string): void => this.#settle(fromJsonLine(line) as Answer);
    this.#jvm = runJava(mainClass, [], { ...options, jvmFlags, libraries, onLine });
    this.#jvm.exited.then(() => {
      for (const id of this.#waiting.keys()) this.#fail(id);
    });
  }

  /** The Java client's own log. */
  get log(): string {
    return this.#jvm.stderr;
  }

  /** A started connection. `url` is anything that ActiveMQConnectionFactory takes, `jms.*` options included. */
  async connect(
    url: string,
    login: { username?: string; password?: string; clientId?: string } = {},
  ): Promise<JavaConnection> {
    const call: Call = (op, target, args) => this.#call({ ...args, op, target });
    return new JavaConnection(call, await this.#call({ ...login, url, op: 'connect' }));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await this.#jvm.kill();
  }

  async #call<T>(call: object): Promise<T> {
    const id = ++this.#lastId;
    const { result, error } = await new Promise<Answer>((resolve) => {
      this.#waiting.set(id, resolve);
      if (this.#jvm.running) this.#jvm.process.stdin.write(toJsonLine({ ...call, id }));
      else this.#fail(id);
    });
    if (error) throw new JavaError(error.javaClass, error.message);
    return (result ?? undefined) as T;
  }

  #settle(answer: Answer): void {
    this.#waiting.get(answer.id)?.(answer);
    this.#waiting.delete(answer.id);
  }

  #fail(id: number): void {
    const message = this.#disposed ? 'it was disposed of' : `its JVM has ended\n${this.log}`;
    this.#settle({ id, error: { javaClass: 'Peer', message } });
  }
}

/** Starts the Java peer on ActiveMQ Classic's client, which speaks OpenWire. */
export async function startJavaPeer(options: JavaPeerOptions = {}): Promise<JavaPeer> {
  return new JavaPeer('ActiveMqPeer', activeMqLibraries(options.version), options);
}

/** Starts the Java peer on Artemis's own client, which speaks CORE. */
export async function startArtemisPeer(options: JavaPeerOptions<ArtemisVersion> = {}): Promise<JavaPeer> {
  return new JavaPeer('ArtemisPeer', artemisLibraries(options.version), options);
}
