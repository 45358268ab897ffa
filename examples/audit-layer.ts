// A layer of your own: an audit trail of each message that the broker confirms or delivers, whichever call it came by.
import { connect, type SteadywireError } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import {
  type BrokerTransaction,
  type Command,
  formatDestination,
  formatId,
  TransportFilter,
  type TransportPlugin,
  type WireMessage,
} from 'steadywire/transports';

function record(event: string, { messageId, destination }: WireMessage): void {
  console.log(`${event} ${formatDestination(destination)} ${formatId(messageId)}`);
}

class AuditLayer extends TransportFilter {
  protected override onResponse(command: Command, error: SteadywireError | undefined): void {
    if (command.kind === 'Message') record(error ? 'refused' : 'confirmed', command);
    super.onResponse(command, error);
  }

  protected override onCommand(command: Command): void {
    if (command.kind === 'MessageDispatch' && command.message) record('delivered', command.message);
    super.onCommand(command);
  }

  // A message in a transaction counts only once that has committed.
  override begin(): BrokerTransaction {
    const next = super.begin();
    const written: (readonly WireMessage[])[] = [];
    return {
      open: () => next.open(),
      checkSupport: (message) => next.checkSupport(message),
      rollback: () => next.rollback(),
      write(messages, mayBlock) {
        written.push(messages);
        return next.write(messages, mayBlock);
      },
      async commit(messages, mayBlock) {
        await next.commit(messages, mayBlock);
        for (const message of [...written, messages].flat()) record('committed', message);
      },
      get isInDoubt() {
        return next.isInDoubt;
      },
      get isRetryable() {
        return next.isRetryable;
      },
    };
  }
}

const audit: TransportPlugin = { createTransport: ({ target }, build) => new AuditLayer(build(`tcp://${target}`)) };

const broker = await startBroker();
const mq = await connect(`failover:(audit://${new URL(broker.uri).host})`, { plugins: { audit } });

await mq.send('orders', { sku: 7 });
await mq.transaction(async (tx) => {
  const order = await mq.receive('orders');
  if (order) await tx.ack(order);
  await tx.send('invoices', { sku: 7 });
});

// This one is rolled back, and so leaves no trace.
await mq
  .transaction(async (tx) => {
    await tx.send('invoices', { sku: 8 });
    throw new Error('out of stock');
  })
  .catch(() => {});

await mq.close();
await broker.stop();
