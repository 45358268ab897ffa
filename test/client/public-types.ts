// Never run: public-api.test.ts has the compiler check it.
import {
  type BrowseStream,
  type Client,
  type Consumer,
  connect,
  createClient,
  type ErrorCode,
  envelope,
  java,
  type Message,
  type Primitive,
  SendAllError,
  SendError,
  type SendResult,
  SteadywireError,
  selector,
  type Transaction,
  type TypedPrimitive,
} from 'steadywire';
import {
  type Command,
  type OnResponse,
  type Transport,
  TransportFilter,
  type WireMessage,
} from 'steadywire/transports';
import { expectTypeOf } from 'vitest';
import * as z from 'zod';

await using mq = await connect('failover:(tcp://127.0.0.1:1)', { username: 'a', tls: { ca: '' }, logger: console });
expectTypeOf(mq).toEqualTypeOf<Client>();
expectTypeOf(createClient('')).toEqualTypeOf<Client>();
expectTypeOf(mq.status.state).toEqualTypeOf<'connecting' | 'connected' | 'interrupted' | 'closing' | 'closed'>();
// @ts-expect-error a misspelt option
await connect('', { userName: 'a' });

// Sending
expectTypeOf(
  mq.send('q', { sku: 7 }, { properties: { a: java.long(1n), b: undefined } }),
).resolves.toEqualTypeOf<SendResult>();
expectTypeOf(mq.sendAll('q', ['a', envelope(Uint8Array.of(), { priority: 1 })])).resolves.toEqualTypeOf<{
  readonly count: number;
}>();
// @ts-expect-error no body
await mq.send('q', undefined);
// @ts-expect-error a Date has no JMS form
await mq.send('q', '', { properties: { at: new Date() } });
// @ts-expect-error times are milliseconds
await mq.send('q', '', { ttl: '1s' });
// @ts-expect-error an int is never a bigint
java.int(1n);
// @ts-expect-error only a string or a boxed primitive
java.object({});
// @ts-expect-error an object is no selector value
selector`a = ${{}}`;

// Consuming
expectTypeOf(
  mq.consume('q', (message) => expectTypeOf(message).toEqualTypeOf<Message>()),
).resolves.toEqualTypeOf<Consumer>();
await mq.consume('q', (_, tx) => expectTypeOf(tx).toEqualTypeOf<Transaction>(), { ack: 'transacted' });
// @ts-expect-error only a transacted handler gets a transaction
await mq.consume('q', (_: Message, tx: Transaction) => tx, { ack: 'auto' });
// @ts-expect-error receive has no handlers to run at once
await mq.receive('q', { concurrency: 2 });
expectTypeOf(mq.receive('q')).resolves.toEqualTypeOf<Message | undefined>();
expectTypeOf(mq.browse('q')).toEqualTypeOf<BrowseStream>();
for await (const each of mq.messages('q')) expectTypeOf(each).toEqualTypeOf<Message>();

// Messages
const message = await mq.request('q', 'body');
expectTypeOf(message.json()).toBeUnknown();
expectTypeOf(message.json(z.object({ at: z.string().transform(Number) }))).toEqualTypeOf<{ at: number }>();
expectTypeOf(message.map()).toEqualTypeOf<Map<string, Primitive>>();
expectTypeOf(message.map({ typed: true })).toEqualTypeOf<Map<string, TypedPrimitive>>();
expectTypeOf(message.object()).toEqualTypeOf<null | boolean | number | bigint | string | Buffer>();
expectTypeOf(message.ack()).resolves.toBeBoolean();
// @ts-expect-error a received message cannot be changed
message.priority = 1;

// Transactions
expectTypeOf(mq.transaction(async () => 7)).resolves.toBeNumber();
// @ts-expect-error only the commit is waited for
await mq.transaction((tx) => tx.send('q', '', { timeout: 1 }));
// @ts-expect-error neither a queue nor a topic
await mq.createTemporary('stream');

// Events and errors
mq.on('interrupted', ({ cause }) => expectTypeOf(cause.code).toEqualTypeOf<ErrorCode>());
// @ts-expect-error no such event
mq.on('disconnected', () => {});
mq.on('error', (error) => {
  if (error instanceof SendError) expectTypeOf(error.outcome).toEqualTypeOf<'not-sent' | 'refused' | 'unknown'>();
  if (error instanceof SendAllError) expectTypeOf(error.counts.confirmed).toBeNumber();
});
// @ts-expect-error no such code
new SteadywireError('OOPS', '');

// Layers
class Layer extends TransportFilter {
  override send(command: Command, onResponse?: OnResponse): void {
    this.next.send(command, onResponse);
  }

  protected override onResponse(command: Command, error: SteadywireError | undefined): void {
    if (command.kind === 'Message') expectTypeOf(command).toExtend<WireMessage>();
    super.onResponse(command, error);
  }
}
expectTypeOf<Layer>().toExtend<Transport>();
await connect('layer://a', { plugins: { layer: { createTransport: (_, build) => new Layer(build('vm://a')) } } });
// @ts-expect-error the event is called response
expectTypeOf((layer: Layer) => layer.on('answer', () => {}));

export async function typedDestinations(mq: Client): Promise<void> {
  const orders = mq.queue('orders', z.object({ sku: z.number() }));
  await orders.send({ sku: 7 });
  // @ts-expect-error: the body does not match the schema.
  await orders.send({ sku: '7' });
  await orders.consume((order) => order.sku.toFixed());
  // @ts-expect-error: the schema has no such field.
  await orders.consume((order) => order.price);
  await orders.consumeBatch((_, messages, tx) => tx.send('copies', messages.length), { ack: 'transacted' });
}
