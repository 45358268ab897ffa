import { describe, expect, it } from 'vitest';
import { type Child, claimPort, owned, scratchDirectory, startMuteListener } from '../support/vitest.ts';
import { commandsFor, fileWith, printed } from './commands.ts';

const { serve, send, recv } = commandsFor(() => '');
const ANY_PORT = ['--listen', 'tcp://127.0.0.1:0'];

const uriOf = async (broker: Child) => (await broker.waitForLine(/^listening on /)).slice('listening on '.length);

describe('mq-broker', () => {
  it('serves, prints its figures, and on a signal hands its store to a standby', async () => {
    const args = [...ANY_PORT, '--data', scratchDirectory(), '--stats-interval', '20'];
    const active = serve(args);
    await printed(send(['orders', 'kept', '--url', await uriOf(active)]));
    await active.waitForLine('queue://orders depth=1 consumers=0 enqueued=1 dequeued=0');

    const [standby, quitter] = [serve(args), serve(args)];
    await Promise.all([standby.waitForLine('standing by'), quitter.waitForLine('standing by')]);
    expect((await quitter.kill('SIGINT')).code).toBe(0);
    expect(await active.kill('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
    expect(await printed(recv(['orders', '--count', '1', '--url', await uriOf(standby)]))).toEqual(['kept']);
  });

  it('listens where an activemq.xml says, with one notice of what does not apply', async () => {
    const uri = `tcp://127.0.0.1:${await claimPort()}`;
    const xml = `<broker xmlns="http://activemq.apache.org/schema/core" persistent="false"><transportConnectors>
      <transportConnector uri="${uri}"/><transportConnector name="mqtt" uri="mqtt://127.0.0.1:0"/>
    </transportConnectors></broker>`;
    const broker = serve(['--config', fileWith(xml, 'activemq.xml')]);
    expect(await uriOf(broker)).toBe(uri);
    const { stderr } = await broker.kill('SIGINT');
    expect(stderr.match(/^mq-broker: /gm)).toHaveLength(1);
    expect(stderr).toContain('mqtt');
  });

  it('exits 2 on a port that is taken', async () => {
    const { code, stderr } = await serve(['--listen', (await owned(startMuteListener())).uri]).exited;
    expect([code, stderr]).toEqual([2, expect.stringContaining('EADDRINUSE')]);
  });
});
