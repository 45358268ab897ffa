import type { Command, Message, ProducerId } from '@steadywire/openwire';

/** Holds back the removal of each producer until its messages have left a member's backlog. */
export class OwedProducers {
  readonly #owed = new Map<ProducerId, { count: number; removal?: Command }>();

  add({ producerId }: Message): void {
    const owed = this.#owed.get(producerId);
    if (owed) owed.count++;
    else this.#owed.set(producerId, { count: 1 });
  }

  /** True if the command is a removal that has to wait. */
  holdBack(command: Command): boolean {
    if (command.kind !== 'RemoveInfo' || command.objectId.kind !== 'ProducerId') return false;
    const owed = this.#owed.get(command.objectId);
    if (owed) owed.removal = command;
    return owed !== undefined;
  }

  /** Returns the removal that was waiting for this message, if any. */
  remove({ producerId }: Message): Command | undefined {
    const owed = this.#owed.get(producerId);
    if (!owed || --owed.count > 0) return undefined;
    this.#owed.delete(producerId);
    return owed.removal;
  }
}
