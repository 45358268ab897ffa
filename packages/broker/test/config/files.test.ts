// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the configuration's own placeholders.
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { loadConfig, parseConfig } from '../../src/config/index.ts';
import { invalid, load } from './support.ts';

const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

it('reads the same broker from activemq.xml and from JSON', async () => {
  const xml = await loadConfig(`xbean:file:${fixture('activemq.xml')}`, { env: { PORT: '1234' } });
  const json = await loadConfig(fixture('broker.json'), { env: { PORT: '1234' } });
  expect(xml).toEqual(json);
  expect(xml.config).toMatchObject({
    listen: [{ uri: 'tcp://127.0.0.1:1234?maximumConnections=10&wireFormat.maxFrameSize=1024' }],
    dataDir: fixture('data/kahadb'),
    networkConnectors: [{ password: 'a&b=é', messageTTL: 3, consumerTTL: 2 }],
  });
  expect(parseConfig(xml.config)).toEqual(xml.config);
});

describe('a file', () => {
  it.each([
    ['\ufeff{\r\n// the name\r\n"name": "é",\r\n}'],
    ['\ufeff<?xml version="1.0"?>\r\n<amq:broker xmlns:amq="urn:x" brokerName=\'&#233;\'/>'],
  ])('may be saved as %j', async (content) => {
    expect((await load(content)).config.name).toBe('é');
  });

  it('names its JSON paths from its own folder', async () => {
    const { config } = await load('{ "name": "${activemq.conf}", "dataDir": "data" }');
    expect(config.dataDir).toBe(`${config.name}/data`);
  });

  it.each([
    ['empty', '', /it is empty/],
    ['a repeated key', '{ "name": "a",\n"name": "b" }', /line 2: "name" is repeated/],
    ['a prototype', '{ "__proto__": { "name": "a" } }', /unknown key "__proto__"/],
    ['UTF-16', Buffer.from('\ufeff<broker/>', 'utf16le'), /save it as UTF-8/],
    ['Latin-1', Buffer.from('<broker brokerName="é"/>', 'latin1'), /save it as UTF-8/],
    ['too large', `<broker/>${' '.repeat(1024 ** 2)}`, /larger than 1 MiB/],
    ['deep JSON', '['.repeat(100_000), /nests more than 32/],
    ['deep XML', `${'<a>'.repeat(100_000)}${'</a>'.repeat(100_000)}`, /nests more than 32/],
    ['a bare ampersand', '<broker>\n<a uri="x?a=1&b=2"/></broker>', /line 2: not valid XML/],
    ['an entity', '<!DOCTYPE b [<!ENTITY e SYSTEM "other">]><broker>&e;</broker>', /entity isn't defined/],
    ['a DTD default', '<!DOCTYPE b [<!ATTLIST broker persistent CDATA "false">]><broker/>', /DOCTYPE/],
  ])('is refused if %s', async (_, content, message) => {
    await expect(load(content, { files: { other: 'text' } })).rejects.toEqual(invalid(message));
  });

  it.each([
    '{ "password": hunter2 }',
    '{ "authentication": { "users": [{ "password": "hunter2" }] } }',
    '<broker password="hunter2" </broker>',
    '<broker password="a&hunter2;"/>',
    '<broker><networkConnectors><networkConnector uri="x" remotePassword="hunter2"/></networkConnectors></broker>',
  ])('keeps the password in %j out of the error', async (content) => {
    const error = await load(content).catch((thrown) => thrown);
    expect(error.code).toBe('INVALID_CONFIG');
    expect(inspect(error)).not.toContain('hunter2');
  });
});

describe('placeholders', () => {
  const BEAN = '<bean class="a.PropertyPlaceholderConfigurer"><property name="location" value="classpath:p"/></bean>';
  const SHORTHAND = '<context:property-placeholder location="p"/>';
  const nameFrom = async (text, options, source = BEAN) => {
    const xml = `<beans>${source}<broker brokerName="${text}"/></beans>`;
    return (await load(xml, { files: { p: 'a=file\nb=${a}!\nkey=a' }, ...options })).config.name;
  };

  it.each([
    ['${b}-${${key}}', 'file!-file'],
    ['${none:tcp://x:1}', 'tcp://x:1'],
    ['${none:${a}}', 'file'],
    ['$a {b}', '$a {b}'],
  ])('turn %s into %s', async (text, expected) => {
    expect(await nameFrom(text)).toBe(expected);
  });

  it('take their sources in the order that Spring does', async () => {
    const env = { a: 'env' };
    expect(await nameFrom('${a}', { env })).toBe('file');
    expect(await nameFrom('${a}', { env }, SHORTHAND)).toBe('env');
    expect(await nameFrom('${a}', { env, properties: { a: 'given' } })).toBe('given');
  });

  it('stay text, whatever their values hold', async () => {
    expect(await nameFrom('${v}', { env: { v: '" persistent="false"><$&' } })).toBe('" persistent="false"><$&');
  });

  const doubling = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`v${n}`, `\${v${n + 1}}`.repeat(2)]));
  it.each([
    ['${constructor}', {}, /line 1: no property or environment variable defines \$\{constructor\}/],
    ['${a', {}, /closing brace/],
    ['${v}', { env: { v: '${v}' } }, /refers to itself/],
    ['${v0}', { env: { ...doubling, v30: '' } }, /expand too far/],
    ['${v}', { env: { v: 'ENC(abc=)' } }, /encrypted values/],
    ['${a:default}', { files: {} }, /\/p does not exist/],
  ])('refuse %s', async (text, options, message) => {
    await expect(nameFrom(text, options)).rejects.toEqual(invalid(message));
  });
});
