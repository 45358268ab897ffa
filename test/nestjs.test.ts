import 'reflect-metadata';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { NestFactory, REQUEST } from '@nestjs/core';
import { Client, connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { Consume, getClientToken, InjectClient, SteadywireHealthIndicator, SteadywireModule } from 'steadywire/nestjs';
import { expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { claimPort, eventually, failureOf, owned, shared, until } from './support/vitest.ts';

const broker = shared(() => startBroker());
const mq = shared(() => connect(broker.uri));
const forBroker = () => SteadywireModule.forRoot({ uri: broker.uri });

/** A provider whose method `handle` has these decorators. The example project has them as syntax. */
function provider(handle, ...decorators) {
  class Worker {
    constructor(injected) {
      this.injected = injected;
    }
  }
  Worker.prototype.handle = handle;
  for (const decorate of decorators) decorate(Worker.prototype, 'handle', { value: handle });
  return Worker;
}

async function boot(imports, providers = [], errors = []) {
  class App {}
  Module({ imports, providers })(App);
  const logger = { log() {}, warn() {}, error: (...words) => errors.push(words.join(' ')) };
  const app = await NestFactory.createApplicationContext(App, { logger, abortOnError: false });
  onTestFinished(() => app.close());
  return app;
}

const healthOf = (app, options) => app.get(SteadywireHealthIndicator).isHealthy('mq', options).mq;

it('boots while the broker is away, and handles what was sent once it is there', async () => {
  const port = await claimPort();
  const uri = `tcp://127.0.0.1:${port}`;
  const seen = [];
  const worker = provider((message) => seen.push(message.text()), Consume('early'));
  const app = await boot([SteadywireModule.forRoot({ uri: `failover:(${uri})?maxReconnectDelay=20` })], [worker]);
  const sent = app.get(Client).send('early', 'tea');
  await eventually(() => healthOf(app)).toMatchObject({
    ...{ status: 'down', state: 'connecting', unconfirmed: 1 },
    message: expect.stringContaining('ECONNREFUSED'),
  });
  await owned(startBroker({ listen: [uri] }));
  await sent;
  await eventually(() => seen).toEqual(['tea']);
  expect(healthOf(app)).toEqual({ status: 'up', state: 'connected', unconfirmed: 0 });
});

it('shuts down while the broker is away', async () => {
  const port = await claimPort();
  const uri = `failover:(tcp://127.0.0.1:${port})`;
  const errors = [];
  const app = await boot([SteadywireModule.forRoot({ uri })], [provider(() => {}, Consume('never'))], errors);
  await app.close();
  expect([app.get(Client).status.state, errors]).toEqual(['closed', []]);
});

it.each(['checked', '/topic/checked'])('gives a handler of %s the checked body, with its options', async (name) => {
  const seen = [];
  const options = { schema: z.object({ sku: z.coerce.number() }), selector: "kind = 'order'" };
  const worker = provider((order, message) => seen.push([order, message.properties.kind]), Consume(name, options));
  const client = (await boot([forBroker()], [worker])).get(Client);
  await client.send(name, { sku: 1 }, { properties: { kind: 'other' } });
  await client.send(name, { sku: 'none' }, { properties: { kind: 'order' } });
  await client.send(name, { sku: '7' }, { properties: { kind: 'order' } });
  await eventually(() => seen).toEqual([[{ sku: 7 }, 'order']]);
});

it('lets a running handler finish and send at shutdown, and starts no other', async () => {
  let finish = null;
  async function handle(message) {
    await new Promise((resolve) => {
      finish = resolve;
    });
    await this.injected.send('done', message.text());
  }
  const worker = provider(handle, Consume('slow'));
  InjectClient()(worker, undefined, 0);
  await mq.sendAll('slow', ['first', 'second']);
  const app = await boot([forBroker()], [worker]);
  await until(() => finish);
  const closed = app.close();
  await until(() => app.get(Client).status.consumers[0]?.state === 'closing');
  finish();
  await closed;
  expect(app.get(Client).status.state).toBe('closed');
  expect([(await mq.receive('done')).text(), (await mq.receive('slow')).text()]).toEqual(['first', 'second']);
});

it('keeps named clients apart, from each kind of asynchronous options', async () => {
  class Settings {
    createSteadywireOptions = async () => ({ uri: 'vm://by-class' });
  }
  class Shared {}
  Module({ providers: [Settings, { provide: 'URI', useValue: 'vm://by-factory' }], exports: [Settings, 'URI'] })(
    Shared,
  );
  const seen = [];
  const handle = (message) => seen.push(message.text());
  const worker = provider(handle, Consume('a', { client: 'factory' }), Consume('b', { client: 'class' }));
  const app = await boot(
    [
      SteadywireModule.forRootAsync({
        name: 'factory',
        imports: [Shared],
        inject: ['URI'],
        useFactory: (uri) => ({ uri }),
      }),
      SteadywireModule.forRootAsync({ name: 'class', useClass: Settings }),
      SteadywireModule.forRootAsync({ name: 'existing', imports: [Shared], useExisting: Settings }),
    ],
    [worker, { provide: 'ALIAS', useExisting: worker }],
  );
  const send = (name, queue) => app.get(getClientToken(name)).send(queue, `${queue} by ${name}`);
  await Promise.all([send('factory', 'b'), send('class', 'a')]);
  await Promise.all([send('factory', 'a'), send('existing', 'b')]);
  await eventually(() => seen.toSorted()).toEqual(['a by factory', 'b by existing']);
  expect(app.get(getClientToken('factory')).status.consumers).toHaveLength(1);
  expect(healthOf(app, { client: 'class' }).status).toBe('up');
});

it('makes a request-scoped provider for each message', async () => {
  const seen = [];
  const worker = provider(function (message) {
    seen.push([this, this.injected === message]);
  }, Consume('scoped'));
  Injectable({ scope: Scope.REQUEST })(worker);
  Inject(REQUEST)(worker, undefined, 0);
  await boot([forBroker()], [worker]);
  await mq.sendAll('scoped', [1, 2]);
  await eventually(() => seen.map(([, isRequest]) => isRequest)).toEqual([true, true]);
  expect(seen[0][0]).not.toBe(seen[1][0]);
});

it("logs a handler's error with its stack", async () => {
  const errors = [];
  function explode() {
    throw new Error('out of tea');
  }
  await boot([forBroker()], [provider(explode, Consume('failing'))], errors);
  await mq.send('failing', 1);
  await eventually(() => errors[0]).toMatch(/out of tea[\s\S]*explode/);
});

it('is down, with the cause, when the broker refuses a handler', async () => {
  const app = await boot([forBroker()], [provider(() => {}, Consume('picky', { selector: 'a = = 1' }))]);
  await eventually(() => healthOf(app)).toMatchObject({
    ...{ status: 'down', state: 'connected' },
    message: expect.stringContaining('Worker.handle'),
  });
});

it.each([
  [/Worker.handle.*concurency/, Consume('a', { concurency: 2 })],
  [/Worker.handle.*topic:\/\//, Consume('topic:prices')],
  [/client named "other"/, Consume('a', { client: 'other' })],
])('fails the boot for a mistake: %s', async (words, decorator) => {
  const root = SteadywireModule.forRoot({ uri: broker.uri });
  expect((await failureOf(boot([root], [provider(() => {}, decorator)]))).message).toMatch(words);
});
