import type { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import type { SendQueue } from './sending/send-queue.ts';
import type { BrokerTransaction, OnResponse, Transport, TransportEvents, TransportStatus } from './transport.ts';
import type { TransportState } from './transport-state.ts';

/**
 * A layer that passes everything through, as ActiveMQ's class of this name does. Override `send` or `begin` for what
 * goes to the broker, and `onCommand` or `onResponse` for what comes back.
 */
export class TransportFilter extends EventEmitter<TransportEvents> implements Transport {
  /** The transport beneath this layer. */
  protected readonly next: Transport;

  constructor(next: Transport) {
    super();
    this.next = next;
    next
      .on('command', (command) => this.onCommand(command))
      .on('response', (command, error) => this.onResponse(command, error))
      .on('reset', () => this.emit('reset'))
      .on('interrupted', (event) => this.emit('interrupted', event))
      .on('resumed', (event) => this.emit('resumed', event))
      .on('retrying', (retry) => this.emit('retrying', retry))
      .on('warning', (warning) => this.emit('warning', warning))
      .on('closed', (cause) => this.emit('closed', cause));
  }

  get state(): TransportState {
    return this.next.state;
  }

  get status(): TransportStatus {
    return this.next.status;
  }

  get closed(): Promise<SteadywireError> {
    return this.next.closed;
  }

  dial(): Promise<void> {
    return this.next.dial();
  }

  connect(): Promise<void> {
    return this.next.connect();
  }

  takeFrom(queue: SendQueue): void {
    this.next.takeFrom(queue);
  }

  send(command: Command, onResponse?: OnResponse): void {
    this.next.send(command, onResponse);
  }

  cancel(command: Command): void {
    this.next.cancel(command);
  }

  begin(): BrokerTransaction {
    return this.next.begin();
  }

  close(): Promise<void> {
    return this.next.close();
  }

  destroy(cause: SteadywireError): void {
    this.next.destroy(cause);
  }

  /** Gets what the broker sends unasked, such as a `MessageDispatch`. Call `super` to pass it on. */
  protected onCommand(command: Command): void {
    this.emit('command', command);
  }

  /** Gets the broker's verdict on a request, or on a `Message` outside a transaction. Call `super` to pass it on. */
  protected onResponse(command: Command, error: SteadywireError | undefined): void {
    this.emit('response', command, error);
  }
}
