import { TransactionOperation } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { KIB, message, useFakeClock } from './fixtures.ts';
import { connected, elapse, MAX_FRAME_SIZE, quiet, watch } from './scripted-peer.ts';

const OPERATIONS = Object.fromEntries(Object.entries(TransactionOperation).map(([name, type]) => [type, name]));

async function setUp() {
  const { transport, peer } = await connected();
  /** The transaction's part of the traffic. `message?` asks for a response. */
  const traffic = () =>
    peer.received
      .flatMap(({ kind, type, responseRequired }) => {
        if (kind === 'Message') return responseRequired ? 'message?' : 'message';
        return { TransactionInfo: OPERATIONS[type], ConnectionControl: 'ping' }[kind] ?? [];
      })
      .join(' ');
  return { transport, peer, traffic, transaction: transport.begin() };
}

const two = () => [message(1), message(2)];

useFakeClock();

describe('LocalTransaction', () => {
  it.each([
    ['write', true, 'begin message message ping rollback'],
    ['write', false, 'begin message? message? ping rollback'],
    ['commit', true, 'begin message message commit'],
    ['commit', false, 'begin message? message? ping commit'],
  ])('sends for %s with mayBlock %s, and two rollbacks: %s', async (step, mayBlock, expected) => {
    const { transaction, traffic } = await setUp();
    await transaction[step](two(), mayBlock);
    transaction.rollback();
    transaction.rollback();
    await quiet();
    expect([traffic(), transaction.isInDoubt]).toEqual([expected, false]);
  });

  it('sends nothing if it is rolled back unused', async () => {
    const { transaction, traffic } = await setUp();
    transaction.rollback();
    await expect(transaction.commit(two(), true)).rejects.toMatchObject({ code: 'CLOSED' });
    await quiet();
    expect(traffic()).toBe('');
  });

  it.each([true, false])('does not commit if a message cannot be encoded (mayBlock: %s)', async (mayBlock) => {
    const { transaction, traffic } = await setUp();
    const committing = transaction.commit([message(1), message(2, { bytes: MAX_FRAME_SIZE })], mayBlock);
    await expect(committing).rejects.toMatchObject({ code: 'MESSAGE_TOO_LARGE' });
    await quiet();
    expect([traffic().includes('commit'), transaction.isInDoubt]).toEqual([false, false]);
  });

  it('does not commit, or offer a retry, after a refusal in turn', async () => {
    const { transaction, peer, traffic } = await setUp();
    peer.refuse('Message', 'SecurityException');
    await expect(transaction.commit(two(), false)).rejects.toMatchObject({ code: 'NOT_AUTHORIZED' });
    expect([traffic(), transaction.isRetryable]).toEqual(['begin message? message? ping', false]);
  });

  it('finds out by a dry run why the broker rolled back', async () => {
    const { transaction, peer } = await setUp();
    const refusals = { TransactionInfo: 'TransactionRolledBackException', Message: 'SecurityException' };
    peer.script = ({ kind }) => refusals[kind] && { className: refusals[kind] };
    await expect(transaction.commit(two(), true)).rejects.toMatchObject({ code: 'NOT_AUTHORIZED' });
    expect(transaction.isInDoubt).toBe(false);
  });

  it.each([
    ['the commit', 'TransactionInfo', true],
    ['a message', 'Message', false],
  ])('after a loss while %s awaits its response, knows whether it is in doubt', async (_, kind, isInDoubt) => {
    const { transaction, peer } = await setUp();
    peer.hold(kind);
    const committing = watch(transaction.commit(two(), false));
    await quiet();
    peer.drop();
    await quiet();
    expect([committing.result instanceof Error, transaction.isInDoubt]).toEqual([true, isInDoubt]);
  });

  it.each([
    ['accepted', undefined],
    ['refused', { className: 'JMSException' }],
  ])('rolls back at a response out of turn, and offers a retry once the late message is %s', async (_, exception) => {
    const { transaction, peer, traffic } = await setUp();
    peer.script = ({ kind }) => (kind === 'Message' && peer.held.length === 0 ? 'hold' : undefined);
    const committing = watch(transaction.commit(two(), false));
    await quiet();
    expect([traffic(), committing.result]).toEqual(['begin message? message? ping rollback', 'pending']);
    peer.respond(peer.held[0], exception);
    await quiet();
    expect(traffic()).toBe('begin message? message? ping rollback begin rollback');
    expect([committing.result.code, transaction.isRetryable, transaction.isInDoubt]).toEqual([
      'BROKER_FULL',
      true,
      false,
    ]);
  });

  it.each([
    ['stays blocked', () => {}, 'closed'],
    ['goes on', (peer) => peer.release(), 'connected'],
  ])('once abandoned, ends a connection only if it is blocked: one that %s', async (_, act, state) => {
    const { transport, transaction, peer } = await setUp();
    peer.script = () => 'hold';
    const writing = watch(transaction.write(two(), true));
    await elapse(60_000);
    transaction.rollback();
    await elapse(900);
    expect(transport.state).toBe('connected');
    act(peer);
    await elapse(5000);
    expect([transport.state, writing.result === 'pending']).toEqual([state, false]);
  });

  it('stops waiting for a congested connection when it is rolled back', async () => {
    const { transport, transaction, peer, traffic } = await setUp();
    const [link] = peer.links;
    link.pause();
    watch(
      transport.begin().write(
        [1, 2, 3].map((number) => message(number, { bytes: 200 * KIB })),
        true,
      ),
    );
    await quiet();
    const committing = watch(transaction.commit(two(), true));
    await quiet();
    expect([transport.congested, committing.result]).toEqual([true, 'pending']);
    transaction.rollback();
    await quiet();
    expect(committing.result).toMatchObject({ code: 'CLOSED' });
    link.resume();
    await quiet();
    expect(traffic()).toBe('begin message message message ping');
  });
});
