import type { INestApplication } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Client } from 'steadywire';
import { AppModule } from './app.module';

jest.setTimeout(60_000);

describe('the shop', () => {
  let app: INestApplication;
  let url: string;

  beforeEach(async () => {
    process.env.MQ_URL = 'vm://test';
    const module = await Test.createTestingModule({ imports: [AppModule] }).compile();
    app = module.createNestApplication({ logger: false });
    await app.listen(0, '127.0.0.1');
    url = await app.getUrl();
  });

  afterEach(() => app.close());

  async function place(order: object): Promise<unknown> {
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(`${url}/orders`, { method: 'POST', headers, body: JSON.stringify(order) });
    return ((await response.json()) as { id: string }).id;
  }

  it('ships an order', async () => {
    const id = await place({ sku: 7 });
    const shipment = await app.get(Client).receive('shipments');
    expect(shipment?.json()).toEqual({ sku: 7, order: id });
  });

  it('dead-letters an order that does not fit the schema', async () => {
    await place({ sku: 'seven' });
    const letter = await app.get(Client).receive('ActiveMQ.DLQ');
    expect(letter?.json()).toEqual({ sku: 'seven' });
  });

  it('is healthy only while it has a broker', async () => {
    await app.get(Client).ready();
    expect((await fetch(`${url}/health`)).status).toBe(200);
    await app.get(Client).close();
    expect((await fetch(`${url}/health`)).status).toBe(503);
  });
});
