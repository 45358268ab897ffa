// The names that a code block in the docs may use without declaring them.
import type * as steadywire from 'steadywire';
import type * as broker from 'steadywire/broker';
import type * as testing from 'steadywire/testing';
import type * as z from 'zod';

type Order = { sku: number; customer: string };

declare global {
  const connect: typeof steadywire.connect;
  const envelope: typeof steadywire.envelope;
  const java: typeof steadywire.java;
  const selector: typeof steadywire.selector;
  const startBroker: typeof broker.startBroker;

  const mq: steadywire.Client;
  const message: steadywire.Message;
  const handler: steadywire.MessageHandler;
  const log: steadywire.Logger;
  const proxy: testing.FaultProxy;
  const url: string;
  const username: string;
  const password: string;
  const ca: string;

  // The imaginary shop.
  const order: Order;
  const orders: Order[];
  const OrderSchema: z.ZodType<Order>;
  function ship(order: Order): Promise<void>;
  function readSecret(name: string): Promise<steadywire.Credentials>;
}
