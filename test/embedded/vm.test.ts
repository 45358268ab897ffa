import { readdirSync } from 'node:fs';
import { connect, createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { claimPort, owned, runScript, scratchDirectory, uniqueName } from '../support/vitest.ts';

const vm = (query = '') => `vm://${uniqueName('broker')}${query}`;

async function takeText(mq, queue) {
  const message = await mq.receive(queue, { timeout: 0 });
  await message?.ack();
  return message?.text();
}

describe('vm://', () => {
  it('starts one broker for all its connections, and stops it with the last', async () => {
    const uri = vm();
    const [first, second] = await Promise.all([connect(uri), connect(uri)]);
    await first.sendAll('work', ['a', 'b']);
    await first.close();
    expect(await takeText(second, 'work')).toBe('a');
    expect(await takeText(await owned(connect(vm())), 'work')).toBeUndefined();
    await second.close();
    expect(await takeText(await owned(connect(uri)), 'work')).toBeUndefined();
  });

  it('takes the place of a production string with no other change', async () => {
    const mq = await owned(connect(vm(), { username: 'app', password: 'secret', clientId: 'app', tls: { ca: [] } }));
    await mq.consume('double', (message) => message.reply(message.json() * 2));
    expect((await mq.request('double', 21)).json()).toBe(42);
    await mq.transaction((tx) => tx.send('later', 'soon', { delay: 20 }));
    expect((await mq.receive('later')).text()).toBe('soon');
  });

  it.each(['failover:(VM)', 'failover:(failover:(VM))', 'fanout:(VM)'])(
    'takes the nested options of %s',
    async (around) => {
      const mq = await owned(connect(`${around.replace('VM', vm())}?nested.wireFormat.maxFrameSize=4096`));
      await expect(mq.send('work', 'x'.repeat(8192))).rejects.toMatchObject({ code: 'MESSAGE_TOO_LARGE' });
      await mq.send('work', 'small');
      expect((await mq.receive('work')).text()).toBe('small');
    },
  );

  it('attaches to a broker that the application started, and leaves it running', async () => {
    const broker = await owned(startBroker({ name: uniqueName('mine') }));
    const inside = await connect(`vm://${broker.name}`);
    await inside.send('work', 'a');
    await inside.close();
    expect(await takeText(await owned(connect(broker.uri)), 'work')).toBe('a');
  });

  it('starts none with create=false, but can wait for one', async () => {
    await expect(connect(vm('?create=false'))).rejects.toThrow(/no broker of that name runs/);
    await expect(connect(vm('?create=false&waitForStart=20'))).rejects.toThrow(/within 20 ms/);

    const name = uniqueName('late');
    const mq = owned(createClient(`vm://${name}?create=false&waitForStart=60000`));
    await expect(mq.ready({ timeout: 50 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    const broker = await owned(startBroker({ name, listen: [] }));
    await mq.send('work', 'a');
    expect(broker.stats().destinations['queue://work'].depth).toBe(1);
    await mq.close();
  });

  it('keeps messages in broker.dataDirectory, until told to delete them', async () => {
    const uri = vm(`?broker.dataDirectory=${encodeURIComponent(scratchDirectory())}`);
    const first = await connect(uri);
    await first.sendAll('work', ['a', 'b']);
    await first.close();
    const second = await connect(uri);
    expect(await takeText(second, 'work')).toBe('a');
    await second.close();
    const third = await owned(connect(`${uri}&broker.deleteAllMessagesOnStartup=true`));
    expect(await takeText(third, 'work')).toBeUndefined();
  });

  it('listens where vm:(broker:(...)) says, and frees the port', async () => {
    const address = `tcp://127.0.0.1:${await claimPort()}`;
    const uri = () => `vm:(broker:(${address})/${uniqueName('open')})`;
    const inside = await connect(uri());
    await expect(connect(uri())).rejects.toThrow(/Cannot listen on/);
    const outside = await connect(address);
    await outside.send('work', 'a');
    await outside.close();
    expect(await takeText(inside, 'work')).toBe('a');
    await inside.close();
    await expect(connect(address)).rejects.toMatchObject({ code: 'CONNECT_FAILED' });
  });

  it('is a member like any other', async () => {
    const [left, right] = [vm(), vm()];
    const mq = await owned(connect(`fanout:(${left},failover:(${right}))?fanOutQueues=true`));
    await mq.send('work', 'a');
    for (const uri of [left, right]) expect(await takeText(await owned(connect(uri)), 'work')).toBe('a');
  });

  it('opens no socket, writes no file, and holds the process only until close', async () => {
    const cwd = scratchDirectory();
    const script = `
      import { connect } from 'steadywire';
      process.chdir(${JSON.stringify(cwd)});
      const mq = await connect('vm://test');
      await mq.send('work', 'a', { delay: 50 });
      console.log((await mq.receive('work')).text());
      console.log(process.getActiveResourcesInfo().filter((name) => /TCP|UDP/.test(name)).length);
      await mq.close();`;
    expect(await owned(runScript(script)).exited).toMatchObject({ code: 0, lines: ['a', '0'] });
    expect(readdirSync(cwd)).toEqual([]);
  });
});
