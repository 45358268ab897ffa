import { beforeAll, describe, expect, it } from 'vitest';
import { claimPort } from '../support/vitest.ts';
import { commandsFor } from './commands.ts';

let closedPort: string;
beforeAll(async () => {
  closedPort = `tcp://127.0.0.1:${await claimPort()}`;
});
const commands = commandsFor(() => `failover:(${closedPort})?jms.password=hunter2`);

describe('a mistake exits 2 with its cause and no secret, before any wait for a broker', () => {
  it.each([
    ['send', 'q x --password=hunter2', /unknown option '--password'/],
    ['send', 'q x -Phunter2', /unknown option '-P'/],
    ['send', 'q x --password-file hunter2', /cannot be read/],
    ['send', 'failover:(tcp://127.0.0.1:0)?jms.password=hunter2 q', /--url/],
    ['send', 'localhost:61616 q', /--url/],
    ['recv', '127.0.0.1:61616 q', /--url/],
    ['send', 'queue:/q x', /Invalid destination/],
    ['send', 'q x -p n:int=1.5', /--property n: "1.5" is not a whole number/],
    ['send', 'q x --servername localhost', /use ssl:/],
    ['send', 'q -f no-such-file', /ENOENT/],
    ['recv', 'q --timeout 5x', /such as 5s/],
    ['recv', 'topic://t --purge', /Only a queue/],
    ['recv', 'q --origin a', /need --replay/],
    ['recv', 'q --move-to queue://q', /would never end/],
    ['doctor', '--offline failover:(tcp://127.0.0.1:1)?jms.password=hunter2&randomise=false', /randomize/],
  ] as const)('mq-%s %s', async (name, args, cause) => {
    const { code, lines, stderr } = await commands[name](args.split(' ')).exited;
    expect([code, lines, stderr]).toEqual([2, [], expect.stringMatching(cause)]);
    expect(stderr).not.toContain('hunter2');
  });
});

describe('with no broker', () => {
  it.each(['send', 'recv', 'stat'] as const)(
    'mq-%s exits 3 after --connect-timeout, and names the address',
    async (name) => {
      const { code, stderr } = await commands[name](['q', '--connect-timeout', '200']).exited;
      expect([code, stderr]).toEqual([3, expect.stringContaining(closedPort)]);
      expect(stderr).not.toContain('hunter2');
    },
  );

  it('mq-send says that nothing was sent', async () => {
    const { stderr } = await commands.send(['q', 'x', '--connect-timeout', '200']).exited;
    expect(stderr).toContain('0 unknown; nothing was sent');
  });

  it('mq-recv does not take the outage for an empty queue', async () => {
    const { code, stderr } = await commands.recv(['q', '--timeout', '10', '--connect-timeout', '300']).exited;
    expect([code, stderr]).toEqual([3, expect.stringContaining('No broker within 300 ms')]);
  });
});
