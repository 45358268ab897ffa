import { expect, it } from 'vitest';
import { uniqueName } from '../support/index.ts';
import { KIB, loginOf } from './brokers.ts';
import { CLASSIC } from './traits.ts';

export function securityCases(open, openWithTls, traits = CLASSIC) {
  it.each([
    ['a wrong password', { username: 'admin', password: 'guess' }],
    ['an unknown user', { username: 'nobody', password: '' }],
    ['no login', {}],
  ])('refuses %s', async (_, login) => {
    await expect(open(login)).rejects.toThrow(traits.refusals.login);
  });

  it('grants reading, writing and creating separately', async () => {
    const [admin, reader, writer] = await Promise.all(['admin', 'reader', 'writer'].map((name) => open(loginOf(name))));
    const queue = `guarded.${uniqueName('q')}`;
    await expect(writer.send(queue, 'x')).rejects.toThrow(traits.refusals.create);
    await admin.send(queue, 'first');
    await writer.send(queue, 'second');
    await expect(reader.send(queue, 'x')).rejects.toThrow(traits.refusals.write);
    await expect(writer.subscribe(queue)).rejects.toThrow(traits.refusals.read);
    const consumer = await reader.subscribe(queue);
    expect([await consumer.next(), await consumer.next()]).toMatchObject([
      { text: 'first', ...traits.sentBy('admin') },
      { text: 'second', ...traits.sentBy('writer') },
    ]);
  });

  it('refuses a composite of which one member is forbidden', async () => {
    const [admin, writer] = [await open(loginOf('admin')), await open(loginOf('writer'))];
    const [allowed, forbidden] = [`guarded.${uniqueName('q')}`, uniqueName('q')];
    await admin.send(`${allowed},${forbidden}`, 'first');
    await expect(writer.send(`${forbidden},${allowed}`, 'x')).rejects.toThrow(traits.refusals.write);
    expect([await admin.browse(allowed), await admin.browse(forbidden)]).toEqual([['first'], ['first']]);
  });

  it('serves TLS', async () => {
    const [client, queue] = [await openWithTls(loginOf('admin')), uniqueName('tls')];
    await client.send(queue, 'sealed');
    expect(await (await client.subscribe(queue)).texts(1)).toEqual(['sealed']);
  });

  it('takes no frame over wireFormat.maxFrameSize', async () => {
    const [client, queue] = [await open(loginOf('admin')), uniqueName('large')];
    await client.send(queue, 'x'.repeat(200 * KIB));
    await expect(client.send(queue, 'x'.repeat(300 * KIB))).rejects.toThrow();
    expect(await (await open(loginOf('admin'))).browse(queue)).toHaveLength(1);
  });
}
