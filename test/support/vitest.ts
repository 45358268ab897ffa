import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type ActiveMq, startActiveMq, whyNoActiveMq } from './activemq.ts';
import type { ActiveMqOptions } from './activemq-config.ts';
import { type Artemis, startArtemis, whyNoArtemis } from './artemis.ts';
import type { ArtemisOptions } from './artemis-config.ts';
import { type JavaPeer, type JavaPeerOptions, startJavaPeer } from './java-peer.ts';
import { whyNoPrivateNetwork } from './namespace.ts';
import { whyNoPostgres } from './postgres.ts';
import { PATIENCE } from './waiting.ts';

export * from './index.ts';

/** `expect`, for a value that is read again until it matches. */
export const eventually = <T>(read: () => T) => expect.poll(read, PATIENCE);

/** A `describe` that is skipped with its reason where a tool is missing, but fails in CI. */
export function describeUnless(whyNot: () => string | undefined): (name: string, define: () => void) => void {
  return (name, define) => {
    const reason = whyNot();
    if (reason === undefined) {
      describe(name, define);
    } else if (process.env.CI === 'true') {
      it(name, () => {
        throw new Error(`CI skips nothing, but ${reason}`);
      });
    } else {
      process.stderr.write(`Skipped "${name}": ${reason}\n`);
      describe.skip(`${name} (${reason})`, define);
    }
  };
}

/** For tests that need real ActiveMQ or the Java peer. */
export const describeWithActiveMq = describeUnless(whyNoActiveMq);

/** For tests of real ActiveMQ over the JDBC store. */
export const describeWithPostgres = describeUnless(() => whyNoActiveMq() ?? whyNoPostgres());

/** For tests that need real Artemis. They may use the Java peer on either client. */
export const describeWithArtemis = describeUnless(() => whyNoArtemis() ?? whyNoActiveMq());

/** For tests that run children with `privateNetwork`. */
export const describeWithPrivateNetwork = describeUnless(whyNoPrivateNetwork);

/** Disposes of a resource, or of what a promise gives, when the running test ends. Returns its argument. */
export function owned<T extends AsyncDisposable | Promise<AsyncDisposable>>(resource: T): T {
  onTestFinished(async () => {
    const ready = await Promise.resolve<AsyncDisposable>(resource).catch(() => undefined);
    await ready?.[Symbol.asyncDispose]();
  });
  return resource;
}

/** One resource for all the tests of the enclosing `describe`. What is returned stands for it within tests and hooks. */
export function shared<T extends AsyncDisposable>(start: () => Promise<T>): T {
  let resource: T | undefined;
  beforeAll(async () => {
    resource = await start();
  });
  afterAll(() => resource?.[Symbol.asyncDispose]());
  return new Proxy({} as T, {
    get(_, key) {
      if (!resource) throw new Error(`Read ${String(key)} of a shared resource inside a test or a hook, not before`);
      const value = Reflect.get(resource, key);
      return typeof value === 'function' ? value.bind(resource) : value;
    },
  });
}

/** One real broker for all the tests of the enclosing `describe`. */
export function sharedActiveMq(options?: ActiveMqOptions): ActiveMq {
  return shared(() => startActiveMq(options));
}

/** One real Artemis for all the tests of the enclosing `describe`. */
export function sharedArtemis(options?: ArtemisOptions): Artemis {
  return shared(() => startArtemis(options));
}

/** One Java client process for all the tests of the enclosing `describe`. */
export function sharedJavaPeer(options?: JavaPeerOptions): JavaPeer {
  return shared(() => startJavaPeer(options));
}
