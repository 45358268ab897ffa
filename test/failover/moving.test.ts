import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ConnectionControl } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import {
  claimPort,
  collectJson,
  createActiveMq,
  describeWithActiveMq,
  next,
  numbers,
  owned,
  scratchDirectory,
  sharedActiveMq,
  startActiveMq,
  startListener,
  testCertificates,
  until,
} from '../support/vitest.ts';
import { connected, cutOff, isOn, proxyTo, traffic, vacantUri, watched } from './clients.ts';
import { spareCases } from './moving-cases.ts';
import { dropAfterLogin, scriptedBroker } from './scripted-broker.ts';

describeWithActiveMq('spare links and preferred brokers', () => {
  const broker = sharedActiveMq({ persistent: false });

  spareCases(broker, CLASSIC);

  it('keeps backupPoolSize spares, and redials a missing one at a gentle pace', async () => {
    const [live, ...others] = await Promise.all(numbers(4).map(() => proxyTo(broker.uri)));
    await connected(
      `failover:(${[live, ...others].map(({ uri }) => uri)})?randomize=false&backup=true&backupPoolSize=2`,
    );
    await until(() => others[1].linkCount === 1);
    expect(others.map(({ linkCount }) => linkCount)).toEqual([1, 1, 0]);

    const startedAt = performance.now();
    for (const other of others) other.refuse();
    others[0].cut();
    await until(() => others[0].refusedCount >= 3);
    expect(performance.now() - startedAt).toBeGreaterThan(900);
  });

  it('is slow to return to a preferred broker that keeps dropping it', async () => {
    const preferred = await scriptedBroker({ script: dropAfterLogin });
    watched(`failover:(${preferred.uri},${broker.uri})?priorityBackup=true`);
    await until(() => preferred.peers.length === 3);
    expect(preferred.peers[2].at - preferred.peers[1].at).toBeGreaterThan(900);
  });

  it('closes at once in the middle of a move', async () => {
    const [preferred, other] = [await proxyTo(broker.uri), await proxyTo(broker.uri)];
    preferred.refuse();
    const mq = await connected(`failover:(${preferred.uri},${other.uri})?priorityBackup=true`);
    other.mute();
    preferred.heal();
    await next(mq, 'interrupted');
    await mq.close();
    expect(mq.seen.resumed).toEqual([]);
  });
});

describeWithActiveMq('a cluster', () => {
  it('is followed and rebalanced under traffic, with the configured address as the fallback', async () => {
    const connectorAttributes = { updateClusterClients: true, rebalanceClusterClients: true };
    const b = await owned(createActiveMq({ persistent: false, connectorAttributes }));
    // A broker announces the members that it has a bridge to. This one forwards nothing.
    const bridge = `uri="static:(${b.uri})?initialReconnectDelay=200&amp;useExponentialBackOff=false" staticBridge="true"`;
    const xml = `<networkConnectors><networkConnector ${bridge}/></networkConnectors>`;
    const a = await owned(startActiveMq({ persistent: false, connectorAttributes, xml }));
    // Claimed, since it is closed and bound again below.
    const door = await proxyTo(a.uri, { port: await claimPort() });
    const clients = await Promise.all(numbers(4).map(() => connected(`failover:(${door.uri})?randomize=false`)));
    const deaf = await connected(`failover:(${door.uri})?updateURIsSupported=false`);
    const loads = clients.map((mq, index) => traffic(mq, `work${index}`));

    await b.start();
    await until(() => clients.some((mq) => isOn(mq, b)));
    await Promise.all(loads.map((load) => load.flowing()));
    const sent = await Promise.all(loads.map((load) => load.stop()));
    const readers = [await connected(a.uri), await connected(b.uri)];
    for (const [index, mq] of clients.entries()) {
      const [onA, onB] = await Promise.all(readers.map((reader) => collectJson(reader, `work${index}`)));
      await until(() => onA.length + onB.length >= sent[index].length);
      expect([...onA, ...onB]).toEqual(sent[index]);
      expect(mq.seen.interrupted.length).toBeLessThanOrEqual(1);
    }
    expect([deaf.status.uri, deaf.seen.interrupted]).toEqual([door.uri, []]);

    await Promise.all(readers.map((reader) => reader.close()));
    await a.kill();
    await until(() => clients.every((mq) => isOn(mq, b)) && deaf.seen.retrying.length > 0);
    await door.close();
    await b.kill();
    const fallback = await scriptedBroker({ port: door.port });
    await until(() => clients.every((mq) => isOn(mq, fallback)));
  });
});

describe('addresses that a broker announces', () => {
  const announce = (uris, rebalanceConnection = true) =>
    ConnectionControl.create({ connectedBrokers: uris.join(), rebalanceConnection });

  it('do not cost a working link when they cannot be reached', async () => {
    const [home, reachable] = [await scriptedBroker(), await scriptedBroker()];
    const dead = await owned(startListener((socket) => socket.destroy()));
    const mq = await connected(`failover:(${home.uri})?randomize=false`);
    home.tell(announce([dead.uri, reachable.uri]));
    await until(() => dead.sockets.length > 0);
    await mq.send('still', 1);
    expect([mq.status.uri, mq.seen.interrupted]).toEqual([home.uri, []]);
    await home.close();
    await until(() => isOn(mq, reachable));
  });

  it('are dialled again when they do not listen yet', async () => {
    const [home, joining] = [await scriptedBroker(), await scriptedBroker()];
    const door = await proxyTo(joining.uri);
    door.onFrame(({ link }) => (link.number === 1 ? 'cut' : undefined));
    const mq = await connected(`failover:(${home.uri})`);
    home.tell(announce([door.uri, home.uri]));
    await until(() => isOn(mq, door));
    expect(joining.received('ConnectionInfo')).toHaveLength(1);
  });

  it('cause one move, not a bounce, when each broker points at the other', async () => {
    const pointAway = ({ kind }, peer) => {
      const order = a.peers.includes(peer) ? [b.uri, a.uri] : [a.uri, b.uri];
      if (kind === 'ConnectionInfo' || kind === 'Message') peer.link.write(announce(order));
    };
    const [a, b] = [await scriptedBroker({ script: pointAway }), await scriptedBroker({ script: pointAway })];
    const mq = watched(`failover:(${a.uri})`);
    await until(() => isOn(mq, b));
    await mq.sendAll('steady', numbers(3));
    await mq.send('steady', 3);
    expect([a.peers.length, b.peers.length, mq.status.uri]).toEqual([1, 1, b.uri]);
  });

  it('get the TLS and nested settings, and may not drop TLS', async () => {
    const { ca, server, client } = testCertificates();
    const tls = { key: server.key, cert: server.cert, ca: ca.cert, requestCert: true };
    const [home, other, plain] = [await scriptedBroker({ tls }), await scriptedBroker({ tls }), await scriptedBroker()];
    const mq = await connected(`failover:(${home.uri})?nested.wireFormat.maxInactivityDuration=7777`, {
      tls: { ca: ca.cert, key: client.key, cert: client.cert },
    });
    home.tell(announce([plain.uri, 'vm://local', other.uri]));
    await until(() => isOn(mq, other));
    expect([other.peers[0].socket.authorized, other.peers[0].link.format.maxInactivityDuration]).toEqual([true, 7777]);
    expect([plain.peers, mq.seen.warning.map(({ code }) => code)]).toEqual([[], ['INVALID_URI', 'INVALID_URI']]);
  });

  it.each([
    ['updateURIsSupported', (uri) => announce([uri])],
    ['updateURISupported', (uri) => announce([uri])],
    ['reconnectSupported', (uri) => ConnectionControl.create({ reconnectTo: uri })],
  ])('are obeyed unless %s=false', async (option, control) => {
    const [home, deafHome, other] = [await scriptedBroker(), await scriptedBroker(), await scriptedBroker()];
    const [mq, deaf] = [
      await connected(`failover:(${home.uri})`),
      await connected(`failover:(${deafHome.uri})?${option}=false`),
    ];
    for (const each of [deafHome, home]) each.tell(control(other.uri));
    await until(() => isOn(mq, other));
    await deafHome.close();
    await until(() => deaf.seen.retrying.length >= 2);
    expect(other.peers).toHaveLength(1);
  });
});

describe('updateURIsURL', () => {
  const listFile = (text) => {
    const file = join(scratchDirectory(), 'brokers.txt');
    writeFileSync(file, text);
    return file;
  };

  it('is read before each pass', async () => {
    const [broker, file] = [await scriptedBroker(), listFile('')];
    const mq = watched(`failover:(${await vacantUri()})?updateURIsURL=${pathToFileURL(file)}`);
    await until(() => mq.seen.retrying.length > 0);
    writeFileSync(file, `\ufeff${await vacantUri()},\r\n ${broker.uri}\r\n`);
    await until(() => isOn(mq, broker));
  });

  it('moves a working link when the list changes, unless rebalanceUpdateURIs=false', async () => {
    const [a, b] = [await scriptedBroker(), await scriptedBroker()];
    const file = listFile(a.uri);
    const uri = `failover:(${await vacantUri()})?updateURIsURL=${file}`;
    const [staying, moving] = [await connected(`${uri}&rebalanceUpdateURIs=false`), await connected(uri)];
    writeFileSync(file, b.uri);
    await until(() => isOn(moving, b));
    expect([staying.status.uri, b.peers.length]).toEqual([a.uri, 1]);
  });

  it('is fetched over HTTP with its login, which no warning shows', async () => {
    const broker = await scriptedBroker();
    const door = await proxyTo(broker.uri);
    const requests = [];
    const server = await owned(
      startListener((socket) =>
        socket.once('data', (request) => {
          const status = requests.push(String(request)) === 1 ? '200 OK' : '503 Busy';
          socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n${door.uri}`);
        }),
      ),
    );
    const list = `http://lister:hush@127.0.0.1:${server.port}/brokers`;
    const mq = await connected(`failover:(${await vacantUri()})?rebalanceUpdateURIs=false&updateURIsURL=${list}`);
    expect(requests[0]).toContain(`Basic ${btoa('lister:hush')}`);

    await cutOff(door, mq);
    await until(() => requests.length >= 3);
    door.heal();
    await until(() => isOn(mq, door));
    expect(mq.seen.warning.map(({ message }) => message)).toEqual([
      'Could not read updateURIsURL: the server answered 503',
    ]);
  });
});
