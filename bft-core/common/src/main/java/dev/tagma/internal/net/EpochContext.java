package dev.tagma.internal.net;

import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.tls.PeerDirectory;
import java.util.function.Consumer;

/**
 * What the handlers of rekey connections need from their transport in one epoch.
 *
 * @param onLaterEpochs is called with a longer chain of epochs, once its certificates have been
 *     verified
 */
record EpochContext(
    EpochChain epochs,
    PeerDirectory directory,
    Receiver receiver,
    Consumer<EpochChain> onLaterEpochs) {}
