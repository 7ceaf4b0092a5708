package dev.tagma.internal.net;

import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Receiver;
import java.util.function.Consumer;

/**
 * What a process knows in one epoch, and whom it tells what it learns.
 *
 * @param onLater takes later epochs, once they are proven
 */
record EpochContext(Epochs epochs, Roster roster, Receiver receiver, Consumer<Epochs> onLater) {}
