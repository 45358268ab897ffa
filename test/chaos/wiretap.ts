import { decodeText, formatId, type Message } from '@steadywire/openwire';
import type { ProxyFrame, ProxyLink } from '@steadywire/testing';
import { isBrokerFailing } from '@steadywire/transports';
import { type History, sendOf } from './history.ts';

const BROKER_INFO = 2;
const CONNECTION_ERROR = 16;
const MESSAGE_DISPATCH = 21;
const TEXT_MESSAGE = 28;
const EXCEPTION_RESPONSE = 31;

const labelIn = ({ content }: Message): string => decodeText(content).split(/[" ]/, 2)[1] ?? '';

/** The copy that `message.retry` schedules is a new message, and neither a resend nor a second copy in a store. */
const isRetry = ({ marshalledProperties }: Message): boolean => marshalledProperties?.includes('steadywireRetries');

/** Writes down the messages that pass the proxies. */
export class Wiretap {
  readonly #history: History;
  readonly #brokerRuns = new WeakMap<ProxyLink, string>();

  constructor(history: History) {
    this.#history = history;
  }

  observe(site: string, { type, link, decode }: ProxyFrame): void {
    if (type === BROKER_INFO) this.#brokerRuns.set(link, decode().brokerId.value);
    if (type === TEXT_MESSAGE) this.#recordWrite(link, decode());
    if (type === MESSAGE_DISPATCH) this.#recordDispatch(site, link, decode().message);
    if ((type === EXCEPTION_RESPONSE || type === CONNECTION_ERROR) && isBrokerFailing(decode().exception))
      this.#history.failedLinks.push(link.number);
  }

  #recordWrite(link: ProxyLink, message: Message): void {
    // What a relay forwards is no resend.
    if (!message.content || isRetry(message) || this.#history.places[message.destination.name]?.isRelayed) return;
    sendOf(this.#history, labelIn(message))?.writes.push({
      at: Date.now(),
      id: formatId(message.messageId),
      link: link.number,
      isTransacted: message.transactionId !== null,
    });
  }

  #recordDispatch(site: string, link: ProxyLink, message: Message | null): void {
    const label = message?.content && labelIn(message);
    if (!label || isRetry(message) || !sendOf(this.#history, label)) return;
    this.#history.dispatches.push({
      site,
      place: message.destination.name,
      label,
      at: Date.now(),
      id: formatId(message.messageId),
      copy: `${message.brokerInTime}/${this.#history.broker.renumbers ? '' : message.messageId.brokerSequenceId}`,
      isTransacted: message.transactionId !== null,
      redeliveryCounter: message.redeliveryCounter,
      link: link.number,
      brokerRun: this.#brokerRuns.get(link),
    });
  }
}
