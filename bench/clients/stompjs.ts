import type { Socket } from 'node:net';
import { Client, type IPublishParams } from '@stomp/stompjs';
import { TCPWrapper } from '@stomp/tcp-wrapper';
import type { Job } from '../job.ts';
import type { Connection } from './driver.ts';
import { type Headers, openSocket, overStomp } from './stomp.ts';

function frame({ destination, ...headers }: Headers, body: Buffer | string): IPublishParams {
  const content = typeof body === 'string' ? { body, skipContentLengthHeader: true } : { binaryBody: body };
  return { destination: destination as string, headers, ...content };
}

export default async function open(job: Job): Promise<Connection> {
  class Wrapper extends TCPWrapper {
    protected override getSocket(): Socket {
      return openSocket(job);
    }
  }
  const client = new Client({ webSocketFactory: () => new Wrapper('', 0), reconnectDelay: 0 });
  await new Promise((resolve) => {
    client.onConnect = resolve;
    client.activate();
  });
  let lastReceipt = 0;
  const send = (headers: Headers, body: Buffer | string, onReceipt?: () => void): void => {
    const receipt = String(++lastReceipt);
    if (onReceipt) client.watchForReceipt(receipt, onReceipt);
    client.publish(frame(onReceipt ? { ...headers, receipt } : headers, body));
  };
  return overStomp(job, {
    send,
    subscribe({ destination, ...headers }, onMessage) {
      const handle: Parameters<Client['subscribe']>[1] = (message) => {
        onMessage(message.headers, job.body === 'bytes' ? message.binaryBody : message.body);
        message.ack();
      };
      client.subscribe(destination as string, handle, headers);
    },
    transact(headers, body, count) {
      const transaction = client.begin();
      for (let index = 0; index < count; index++) send({ ...headers, transaction: transaction.id }, body);
      transaction.commit();
      // Its commit takes no receipt, so one on the next frame stands in.
      return new Promise((resolve) => send({ destination: '/topic/barrier' }, '', resolve));
    },
    close: () => client.deactivate(),
  });
}
