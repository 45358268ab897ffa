import { decodeText } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import {
  browseJson,
  describeWithActiveMq,
  failureOf,
  numbers,
  owned,
  sharedActiveMq,
  startActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { connected } from './clients.ts';
import { producingCases } from './producing-cases.ts';
import { LIKE_ARTEMIS, scriptedBroker } from './scripted-broker.ts';

const smallQueues = (pattern) =>
  `<policyEntry queue="${pattern}" memoryLimit="100kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>`;
const POLICY = `<destinationPolicy><policyMap><policyEntries>${smallQueues('small.>')}</policyEntries></policyMap></destinationPolicy>`;

describeWithActiveMq('sends across a lost link', () => {
  const broker = sharedActiveMq({ xml: POLICY, connectorQuery: 'wireFormat.maxFrameSize=200000' });
  producingCases(broker, CLASSIC);

  it('are all repeated in order to a broker that takes many at a time', async () => {
    const confirms = ({ kind }, peer) =>
      (kind === 'Message' || kind === 'ConnectionControl') && other.peers.indexOf(peer) < 2;
    const other = await scriptedBroker({ script: confirms, info: LIKE_ARTEMIS });
    const mq = await connected(`failover:(${other.uri})`);
    const sends = numbers(200).map((number) => mq.send('pipelined', number));
    const bodies = (index) =>
      other.peers[index]?.commands.filter(({ content }) => content).map(({ content }) => Number(decodeText(content)));
    for (const index of [0, 1]) {
      await until(() => bodies(index)?.length === sends.length);
      other.peers[index].socket.destroy();
      sends.push(mq.send('pipelined', sends.length));
    }
    await Promise.all(sends);
    expect(bodies(2)).toEqual(numbers(202));
  });

  it('get a typed error from a broker that refuses when full', async () => {
    const usage = '<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>';
    const strict = await owned(startActiveMq({ persistent: false, xml: POLICY + usage }));
    const mq = await connected(`failover:(${strict.uri})`);
    const results = await Promise.allSettled(numbers(200).map((number) => mq.send('small.strict', number)));
    const errors = results.flatMap(({ reason }) => (reason ? [`${reason.code} ${reason.outcome}`] : []));
    expect([...new Set(errors)]).toEqual(['BROKER_FULL refused']);
    expect(await browseJson(mq, 'small.strict')).toEqual(numbers(200).filter((number) => !results[number].reason));
    expect(mq.seen.interrupted).toEqual([]);
  });

  it.each([
    ['advertises its frame limit', '', { code: 'MESSAGE_TOO_LARGE', outcome: 'not-sent' }, 0],
    [
      'just drops the link',
      'nested.wireFormat.maxFrameSizeEnabled=false',
      { code: 'CONNECTION_LOST', outcome: 'unknown' },
      6,
    ],
  ])('lose only the oversize message to a broker that %s', async (_, query, error, outages) => {
    const [mq, queue] = [
      await connected(`failover:(${broker.uri})?maxReconnectDelay=50&${query}`),
      uniqueName('sends'),
    ];
    const sends = [0, 1, 'x'.repeat(300_000), 2, 3].map((body) => mq.send(queue, body));
    expect(await failureOf(sends.splice(2, 1)[0])).toMatchObject(error);
    await Promise.all(sends);
    expect([await browseJson(mq, queue), mq.seen.interrupted.length]).toEqual([numbers(4), outages]);
  });
});
