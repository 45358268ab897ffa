// How a client reaches its broker, and when it takes that broker for a failing one.
import dns from 'node:dns';
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  claimPort,
  describeWithActiveMq,
  failureOf,
  owned,
  runScript,
  sharedActiveMq,
  uniqueName,
} from '../support/vitest.ts';
import { open, record } from './helpers.ts';

/**
 * A relay to `targetPort` that takes no connection until the returned function is called. Its process is stopped and
 * its backlog is full, so the kernel ignores a SYN, which the caller's kernel sends again after a second.
 */
async function startStalledRelay(host, port, targetPort) {
  const source = `import { connect, createServer } from 'node:net';
    createServer((client) => {
      const server = connect(${targetPort}, '127.0.0.1').on('error', () => {});
      client.on('error', () => {}).pipe(server).pipe(client);
    }).listen({ host: '${host}', port: ${port}, backlog: 1 }, () => {
      process.stdout.write('listening\\n');
      process.kill(process.pid, 'SIGSTOP');
    });`;
  const relay = owned(runScript(source, { built: true }));
  await relay.waitForLine('listening');
  const fillers = [connectTcp(port, host), connectTcp(port, host)];
  onTestFinished(() => {
    for (const filler of fillers) filler.destroy();
  });
  await Promise.all(
    fillers.map((filler) =>
      once(
        filler.on('error', () => {}),
        'connect',
      ),
    ),
  );
  return () => relay.process.kill('SIGCONT');
}

/** Makes every name resolve to these loopback addresses. */
function resolveTo(...addresses) {
  const found = addresses.map((address) => ({ address, family: 4 }));
  const lookup = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((_, { all }, done) =>
      process.nextTick(() => (all ? done(null, found) : done(null, addresses[0], 4))),
    );
  onTestFinished(() => lookup.mockRestore());
  return lookup;
}

describeWithActiveMq('connecting', () => {
  const broker = sharedActiveMq({ persistent: false });

  // Left to itself, Node gives each address but the last 250 ms.
  describe('to a name with two addresses', () => {
    it('waits for a slow first one when the second is dead', async () => {
      const port = await claimPort();
      const resume = await startStalledRelay('127.0.0.1', port, broker.port);
      const lookup = resolveTo('127.0.0.1', '127.0.0.2');
      const [mq] = await Promise.all([owned(connect(`tcp://localhost:${port}`)), sleep(600).then(resume)]);

      expect(lookup).toHaveBeenCalled();
      expect(mq.status.state).toBe('connected');
    });

    it('reaches the second within connectionTimeout when the first is silent', async () => {
      await startStalledRelay('127.0.0.2', broker.port, broker.port);
      const lookup = resolveTo('127.0.0.2', '127.0.0.1');
      const mq = await owned(connect(`tcp://localhost:${broker.port}?connectionTimeout=8000`));

      expect(lookup).toHaveBeenCalled();
      expect(mq.status.state).toBe('connected');
    });
  });

  describe('through a plug-in', () => {
    /** `works` if the client connects and `hasEffect` says so, `refused` if the error names the option. */
    async function fateOf(option, connecting, hasEffect) {
      const mq = await owned(connecting).catch((error) => error);
      if (mq instanceof Error) return mq.message.includes(option) ? 'refused' : mq.message;
      return (await hasEffect(mq)) ? 'works' : 'ignored';
    }

    it.each(['failover', 'fanout'])(
      'a nested option of %s: works on a stream, or is refused by name',
      async (scheme) => {
        const plugins = { tunnel: { open: () => connectTcp(broker.port, '127.0.0.1') } };
        const uri = `${scheme}:(tunnel://broker)?nested.wireFormat.maxFrameSize=4096${scheme === 'fanout' ? '&minAckCount=1' : ''}`;
        const isLimited = (mq) =>
          mq.send(uniqueName(), 'x'.repeat(8192)).then(
            () => false,
            ({ code }) => code === 'MESSAGE_TOO_LARGE',
          );

        const fate = await fateOf('wireFormat.maxFrameSize', connect(uri, { plugins, timeout: 20_000 }), isLimited);
        expect(fate).toMatch(/^(works|refused)$/);
      },
    );

    it("a jms option in a string given to a transport's build works, or is refused by name", async () => {
      const [proxy, clientId] = [await owned(startFaultProxy(broker.uri)), uniqueName()];
      const logins = record(proxy, 'ConnectionInfo');
      const plugins = { layer: { createTransport: (_, build) => build(`${proxy.uri}?jms.clientID=${clientId}`) } };

      const connecting = connect('layer://broker', { plugins, timeout: 20_000 });
      expect(await fateOf('jms.clientID', connecting, () => logins[0].clientId === clientId)).toMatch(
        /^(works|refused)$/,
      );
    });
  });

  // These are the words of a broker that is stopping or has lost its store, and its refusals quote what it was given.
  describe.each(['send aborted.', 'Broker b is being stopped', 'PageFile is not loaded', 'STORE COMMIT FAILED'])(
    'stays up when a refusal quotes "%s"',
    (words) => {
      it.each([
        [
          'a selector',
          'INVALID_SELECTOR',
          (mq, wait) => mq.consume(uniqueName(), () => {}, { selector: `${words} ((`, ...wait }),
        ],
        ["a subscription's name", 'INVALID_DESTINATION', (mq, wait) => mq.unsubscribe(words, wait)],
      ])('from %s', async (_, code, call) => {
        const [mq, controller] = [await open(broker, '', { clientId: uniqueName() }), new AbortController()];
        mq.on('interrupted', () => controller.abort());

        expect(await failureOf(call(mq, { signal: controller.signal }))).toMatchObject({ code });
        expect(mq.status.counters.interruptions).toBe(0);
      });
    },
  );
});
