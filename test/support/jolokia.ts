import { fetchArtifacts } from './maven.ts';
import { claimPort } from './ports.ts';

const AGENT = 'org.jolokia:jolokia-agent-jvm:2.1.2:jar:javaagent';

/** The jar of Jolokia's JVM agent, fetched if need be. */
export function jolokiaAgent(): string {
  return fetchArtifacts('jolokia', [AGENT])[0] as string;
}

/** A real Jolokia agent on loopback, behind a login. Give `jvmFlags` to a broker, and the rest to a client. */
export async function planJolokia() {
  const port = await claimPort();
  const login = { username: 'console', password: 'console-secret' };
  const settings = `host=127.0.0.1,port=${port},discoveryEnabled=false,user=${login.username},password=${login.password}`;
  return {
    jvmFlags: [`-javaagent:${jolokiaAgent()}=${settings}`],
    options: { url: `http://127.0.0.1:${port}/jolokia`, ...login },
    /** What the agent logs once it listens, which may be after the broker does. */
    readyLine: /Agent started with URL/,
  };
}
