import { describe, expect, it } from 'vitest';
import { invalid, load } from './support.ts';

// These files are only read. No broker starts from them, so none of their hosts is dialled.
const broker = (inside, attributes = '') => `<broker ${attributes}>\n${inside}\n</broker>`;
const bridge = (uri) => broker(`<networkConnectors><networkConnector uri="${uri}"/></networkConnectors>`);
const LISTENER =
  '<transportConnectors><transportConnector uri="ssl://0.0.0.0:61617?needClientAuth=true"/></transportConnectors>';
const RIGHTS = `<authorizationPlugin><map><authorizationMap><authorizationEntries>
  <authorizationEntry queue=">" read="a" write="a" admin="a"/></authorizationEntries></authorizationMap></map></authorizationPlugin>`;

describe("production's activemq.xml", () => {
  it.each([
    'static:(tcp://prod.invalid:61616)',
    'masterslave:(tcp://127.0.0.1:1,tcp://prod.invalid:1)',
    'multicast://default',
  ])('bridges to %s only when asked', async (uri) => {
    const { config, notice } = await load(bridge(uri));
    expect([config.networkConnectors, notice]).toEqual([[], expect.stringMatching(/--allow-bridges \(line 2\)/)]);
    expect((await load(bridge(uri), { allowBridges: true })).config.networkConnectors).toMatchObject([{ uri }]);
  });

  it('keeps a bridge within this machine, and announces no listener beyond it', async () => {
    expect((await load(bridge('static:(tcp://localhost:1)'))).config.networkConnectors).toHaveLength(1);
    const announced = LISTENER.replace('/>', ' discoveryUri="multicast://default"/>');
    expect((await load(broker(announced))).config.listen[0].discoveryUri).toBeUndefined();
  });

  it.each([RIGHTS, `<jaasAuthenticationPlugin configuration="x"/>${RIGHTS}`, '<bean class="com.example.Plugin"/>'])(
    'starts without its security only when asked, and then on loopback: %#',
    async (plugins) => {
      const xml = broker(`<plugins>${plugins}</plugins>${LISTENER}`);
      await expect(load(xml)).rejects.toEqual(invalid(/line 2.*--without-security/));
      const { config, notice } = await load(xml, { withoutSecurity: true });
      expect([config.listen[0].uri, config.authorization, notice]).toEqual([
        'tcp://127.0.0.1:61617',
        undefined,
        expect.stringContaining('line 2'),
      ]);
    },
  );

  it('refuses a Spring expression and an unknown agent by name, with the line', async () => {
    await expect(load(broker('', 'dataDirectory="#{systemProperties.state}/amq"'))).rejects.toEqual(
      invalid(/config, line 1.*dataDirectory.*Spring expression/),
    );
    await expect(load(bridge('zeroconf://group'))).rejects.toEqual(invalid(/config, line 2.*zeroconf/));
  });
});
