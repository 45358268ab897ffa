import { expect, it } from 'vitest';
import {
  createActiveMq,
  describeWithActiveMq,
  numbers,
  owned,
  runScript,
  sharedActiveMq,
  startMuteListener,
  until,
} from '../support/vitest.ts';
import { connected, vacantUri } from './clients.ts';
import { closingCases } from './closing-cases.ts';

describeWithActiveMq('closing', () => {
  const broker = sharedActiveMq({ persistent: false });

  closingCases(broker);
});

describeWithActiveMq('a script of only connect and consume', () => {
  it('warns while there is no broker, survives three restarts, and exits unaided after close', async () => {
    const broker = await owned(createActiveMq());
    const script = owned(
      runScript(`
        import { connect } from 'steadywire';
        const mq = await connect('failover:(${broker.uri})?maxReconnectDelay=100');
        await mq.consume('inbox', (message) => {
          console.log(message.text());
          if (message.text() === '3') mq.close();
        });`),
    );
    await script.waitForStderr(`Still no broker after 10 attempts: ${broker.uri}: connect ECONNREFUSED`);
    for (const round of numbers(4)) {
      await broker.restart();
      const sender = await connected(broker.uri);
      await sender.send('inbox', round);
      await sender.close();
      await script.waitForLine(String(round));
    }
    expect(await script.exited).toMatchObject({ code: 0, lines: ['0', '1', '2', '3'] });
  });

  it('exits unaided when it is closed in the middle of dialling', async () => {
    const mute = await owned(startMuteListener());
    const query = 'nested.connectionTimeout=0&nested.wireFormat.maxInactivityDurationInitalDelay=0&backup=true';
    const script = owned(
      runScript(`
        import { createClient } from 'steadywire';
        const mq = createClient('failover:(${mute.uri},${await vacantUri()})?${query}');
        process.once('SIGTERM', () => mq.close());`),
    );
    await until(() => mute.sockets.length > 0);
    expect(await script.kill('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  });
});
