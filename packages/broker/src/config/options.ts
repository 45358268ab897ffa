/** How far to follow an activemq.xml, which may be production's. */
export interface XmlOptions {
  /** Whether its network connectors may reach other hosts, and its listeners be announced to them. Default false. */
  readonly allowBridges?: boolean | undefined;
  /** Leaves out its logins, rights, plugins and TLS, and listens on 127.0.0.1 alone. Default false. */
  readonly withoutSecurity?: boolean | undefined;
}
