// ActiveMQ Classic's statisticsBrokerPlugin, which answers sends to names that begin with ActiveMQ.Statistics.
import { type Destination, decodeMap, type Message, type Primitive } from '@steadywire/openwire';
import type { Exchange, Replies } from './exchange.ts';
import { count, label } from './report.ts';
import type { DestinationStats } from './types.ts';

/** The plug-in replies before it confirms. Only a broker whose output is backed up can be this late. */
const REPLY_GRACE = 1000;

/**
 * The plug-in goes by the name alone. A broker without it would create a queue of that name and keep the request,
 * but it refuses a temporary destination that does not exist.
 */
const harmless = (subject: string): Destination => ({ kind: 'temp-topic', name: `ActiveMQ.Statistics.${subject}` });

export type Figures = ReadonlyMap<string, Primitive>;

const figuresOf = ({ content }: Message): Figures => decodeMap(content);

/** Asks a broker that is known to have the plug-in. */
export class StatisticsClient {
  readonly #exchange: Exchange;
  readonly #replies: Replies & { readonly name: string };

  private constructor(exchange: Exchange, replies: Replies & { readonly name: string }) {
    this.#exchange = exchange;
    this.#replies = replies;
  }

  /** Rejects if the broker has no such plug-in, or this user may not ask it. */
  static async open(exchange: Exchange): Promise<StatisticsClient> {
    const replies = await exchange.openReplies('temp-topic');
    await exchange.send(harmless('Broker'), '', { replyTo: replies.name });
    // With allowTempAutoCreationOnSend, a broker without the plug-in confirms the request too.
    if (replies.messages.length === 0) await replies.next(REPLY_GRACE);
    return new StatisticsClient(exchange, replies);
  }

  async destinations(patterns: readonly Destination[]): Promise<DestinationStats[]> {
    const requests = patterns.map(({ kind, name }) => ({ kind, name: `ActiveMQ.Statistics.Destination.${name}` }));
    return (await this.#ask(requests)).map((figures) => ({
      destination: String(figures.get('destinationName')),
      broker: label(figures.get('brokerName')) ?? '',
      source: 'plugin',
      depth: count(figures.get('size')),
      consumers: count(figures.get('consumerCount')) ?? 0,
      inFlight: count(figures.get('inflightCount')),
      enqueued: count(figures.get('enqueueCount')),
      dequeued: count(figures.get('dequeueCount')),
      expired: count(figures.get('expiredCount')),
    }));
  }

  /** ActiveMQ reads these from JMX, and so rejects under `useJmx="false"`. */
  subscriptions(): Promise<Figures[]> {
    return this.#ask([harmless('Subscription')]);
  }

  /** A last request, for the broker's own figures, marks the end: its reply alone names no destination. */
  async #ask(requests: readonly Destination[]): Promise<Figures[]> {
    const { messages, next, name: replyTo } = this.#replies;
    messages.length = 0;
    await Promise.all(requests.map((request) => this.#exchange.send(request, '', { replyTo })));
    await this.#exchange.send(harmless('Broker'), '', { replyTo });
    while (messages.length === 0 || figuresOf(messages.at(-1) as Message).has('destinationName')) await next();
    return messages.slice(0, -1).map(figuresOf);
  }
}
